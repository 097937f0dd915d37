package input

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
)

var (
	typeConfigKind = schema.GroupKind{Group: "core.kubefed.io", Kind: "FederatedTypeConfig"}
	policyKind     = schema.GroupKind{Group: "fedsync.io", Kind: "FleetPolicy"}
)

// HasPolicy reports whether there is a FleetPolicy.
func (m Manifests) HasPolicy() bool {
	return slices.ContainsFunc(m, func(manifest Manifest) bool { return manifest.Object.GroupVersionKind().GroupKind() == policyKind })
}

// Load is federate.Load, with the file and position in each error.
func (m Manifests) Load(opts federate.Options) ([]*federate.Resource, error) {
	resources, err := federate.Load(m.Objects(), opts)
	if err != nil {
		return nil, m.locate(err)
	}
	if len(resources) == 0 {
		return nil, errors.New("no objects to propagate: the input only configures types, or has only what clusters make")
	}
	return resources, nil
}

// Types is federate.Types, with the file and position in each error.
func (m Manifests) Types(opts federate.Options) ([]federate.Type, error) {
	types, err := federate.Types(m.Objects(), opts)
	return types, m.locate(err)
}

// UseDefaultNamespace reports whether a resource is in "default" only because its manifest names no namespace.
func (m Manifests) UseDefaultNamespace(resources []*federate.Resource) bool {
	// Match by name, because a federated object and its resource have different kinds.
	unplaced := sets.New[string]()
	for _, obj := range m.Objects() {
		if obj.GetNamespace() == "" && obj.GroupVersionKind().GroupKind() != policyKind {
			unplaced.Insert(obj.GetName())
		}
	}
	return slices.ContainsFunc(resources, func(r *federate.Resource) bool {
		return r.Ref().Namespace == metav1.NamespaceDefault && unplaced.Has(r.Ref().Name)
	})
}

// TypeConfigs returns the input's FederatedTypeConfigs, without what a hub added to them.
func (m Manifests) TypeConfigs() []*unstructured.Unstructured {
	var configs []*unstructured.Unstructured
	for _, obj := range m.Objects() {
		if obj.GroupVersionKind().GroupKind() != typeConfigKind {
			continue
		}
		config := &unstructured.Unstructured{Object: map[string]any{"spec": obj.Object["spec"]}}
		config.SetGroupVersionKind(obj.GroupVersionKind())
		config.SetNamespace(obj.GetNamespace())
		config.SetName(obj.GetName())
		configs = append(configs, config)
	}
	return configs
}

func (m Manifests) locate(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var located []error
		for _, each := range joined.Unwrap() {
			located = append(located, m.locate(each))
		}
		return errors.Join(located...)
	}
	if fault := new(federate.Error); errors.As(err, &fault) {
		// The error for a repeated object wraps an error that locates the first one.
		if twin := new(federate.Error); errors.As(fault.Err, &twin) {
			err = fmt.Errorf("%s is in the input twice, and differs from the one at %s: %s", twin.Object, m[twin.Index].File, m[twin.Index].Position)
		}
		return m[fault.Index].wrap(err)
	}
	return err
}

func (m Manifest) wrap(err error) error {
	return fmt.Errorf("%s: %s: %w", m.File, m.Position, err)
}
