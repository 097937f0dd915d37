package federate

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
)

const howToRegister = "add its CustomResourceDefinition or a FederatedTypeConfig to the input"

// checkCase refuses a built-in kind in the wrong case, which a mapper would accept and no server does.
func checkCase(gk schema.GroupKind) error {
	for _, kind := range kinds.All() {
		if kind.Group == gk.Group && strings.EqualFold(kind.Kind, gk.Kind) {
			return fmt.Errorf("unknown kind %s: write it as %s", gk, kind.Kind)
		}
	}
	return nil
}

// unknownKind gives the likeliest cause of a kind that nothing knows.
func unknownKind(gk schema.GroupKind) error {
	// No CRD can have a group without a dot.
	isKubernetes := !strings.Contains(gk.Group, ".")
	switch moved := kinds.Named(gk.Kind); {
	case gk.Group == "kustomize.config.k8s.io":
		return fmt.Errorf("a %s is input for kustomize, and no Kubernetes object: give what `kubectl kustomize` prints instead", gk.Kind)
	case isKubernetes && len(moved) > 0:
		return fmt.Errorf("%s is not served, or no longer: convert it to apiVersion %s", gk, moved[0].GroupVersion())
	case isKubernetes && gk.Kind == "PodSecurityPolicy":
		return fmt.Errorf("%s was removed in Kubernetes 1.25: use Pod Security Admission", gk.Kind)
	case strings.HasSuffix(gk.Kind, "List"):
		return fmt.Errorf("unknown kind %s: if it is a list, flatten it first; else %s", gk, howToRegister)
	}
	return unregistered{gk}
}

// unregistered is a kind that is likely custom.
type unregistered struct{ schema.GroupKind }

func (u unregistered) Error() string {
	return fmt.Sprintf("unknown kind %s: %s", u.GroupKind, howToRegister)
}

// withoutInput rewords an error for a caller who has no manifests.
func withoutInput(err error) error {
	if kind := (unregistered{}); errors.As(err, &kind) {
		return fmt.Errorf("unknown kind %s: add it to Options.Types, or give an Options.Mapper that knows it", kind.GroupKind)
	}
	return err
}
