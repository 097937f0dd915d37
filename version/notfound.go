package version

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// namesMissing reports whether err is a server's answer that this object does not
// exist. A 404 without details means only that the path is not served.
func namesMissing(err error, resource, name string) bool {
	var status apierrors.APIStatus
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) || !errors.As(err, &status) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Kind == resource && details.Name == name
}

func (a address) isAbsent(err error) bool { return namesMissing(err, pluralOf(a.kind()), a.name) }

// explain adds the remedy to a 404 that is not about the record itself.
func (a address) explain(err error) error {
	switch {
	case !apierrors.IsNotFound(err) || a.isAbsent(err):
		return err
	case namesMissing(err, "namespaces", a.namespace):
		return fmt.Errorf("the hub has no namespace %q: create it, or keep all records in one namespace that exists (CROptions.Namespace): %w", a.namespace, err)
	}
	return fmt.Errorf("%w: %w", ErrCRDs, err)
}
