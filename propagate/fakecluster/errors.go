package fakecluster

import (
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func statusError(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

// unsupported is for what a real server could do, and for mistakes in a test. It is
// a status, since callers take any other error to mean that the server is unreachable.
func unsupported(why string) error {
	return apierrors.NewBadRequest("fakecluster: " + why)
}

// notServed is the 404 for a path that leads nowhere. Unlike the 404 for a missing
// object, it names no object.
func notServed() error {
	return apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
}

func notAllowed() error {
	return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
}

func expired(revision int64) *apierrors.StatusError {
	return apierrors.NewResourceExpired(fmt.Sprintf("resourceVersion %d is too old", revision))
}

func (k kind) notFound(name string) error { return apierrors.NewNotFound(k.resource, name) }

func (k kind) conflict(name, what, want, have string) error {
	return apierrors.NewConflict(k.resource, name, fmt.Errorf("the request is for %s %q, but the object has %q", what, want, have))
}

// invalid returns nil if there are no problems.
func (k kind) invalid(name string, problems ...*field.Error) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(k.GroupKind(), name, problems)
}
