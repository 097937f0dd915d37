package federate

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// nameAnnotation carries a name that a custom resource cannot have.
const nameAnnotation = "fedsync.io/name"

// Federated returns the resource as a types.kubefed.io/v1beta1 object, followed
// by a ReplicaSchedulingPreference if it has a replica split. [Load] reads them
// back, given the resource's type.
func (r *Resource) Federated() ([]*unstructured.Unstructured, error) {
	format, err := r.spec.format()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.ref, err)
	}
	spec, err := encode(format)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.ref, err)
	}
	spec["template"] = tree.CopyMap(r.template())
	obj := &unstructured.Unstructured{Object: map[string]any{"metadata": tree.CopyMap(r.outer), "spec": spec}}
	obj.SetGroupVersionKind(r.typ.Federated.WithVersion(r.typ.federatedType().Version))
	obj.SetName(federatedName(r.ref.Name))
	if obj.GetName() != r.ref.Name {
		tree.Set(obj.Object, r.ref.Name, "metadata", "annotations", nameAnnotation)
	}
	obj.SetNamespace(r.ref.Namespace)
	if r.ref.GroupKind() == kinds.Namespace {
		obj.SetNamespace(r.ref.Name)
	}
	if r.spec.Split == nil {
		return []*unstructured.Unstructured{obj}, nil
	}
	preference, err := r.spec.Split.preferenceFor(obj)
	return []*unstructured.Unstructured{obj, preference}, err
}

// template returns the body without its identity, and does not copy the rest. The
// apiVersion stays, because two groups may have the same kind.
func (r *Resource) template() map[string]any {
	template := tree.Without(r.body, "kind")
	template = tree.Without(tree.Without(template, "metadata", "name"), "metadata", "namespace")
	tree.DeleteIfEmpty(template, "metadata")
	return template
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// federatedName is a stored format: it must give the same name in every release.
func federatedName(name string) string {
	if len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	readable := notInLabel.ReplaceAllString(strings.ToLower(name), "-")
	hash := sha256.Sum256([]byte(name))
	return strings.TrimLeft(fmt.Sprintf("%s-%x", strings.Trim(readable[:min(len(readable), 200)], "-"), hash[:8]), "-")
}

// targetName returns the name of a federated object's copies. The name annotation is
// accepted only if the object's own name derives from it, so that it cannot point
// the object at another one's copies.
func targetName(obj *unstructured.Unstructured) (string, error) {
	name := marker.Annotation(obj.Object, nameAnnotation)
	if name == "" {
		return obj.GetName(), nil
	}
	if want := federatedName(name); want != obj.GetName() {
		return "", fmt.Errorf("annotation %s=%q belongs on an object named %q", nameAnnotation, name, want)
	}
	return name, nil
}
