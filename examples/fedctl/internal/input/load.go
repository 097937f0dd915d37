package input

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// WithoutNamespace names an object that needs a namespace and has none, if there is one.
func (m Manifests) WithoutNamespace(mapper meta.RESTMapper) (_ string, isFound bool) {
	const standIn = "fedctl-no-namespace"
	// Loading the input in earnest reports any error.
	resources, _ := federate.Load(m.Objects(), federate.Options{Namespace: standIn, Mapper: mapper, IdentityOnly: true})
	for _, resource := range resources {
		if ref := resource.Ref(); ref.Namespace == standIn {
			ref.Namespace = ""
			return ref.String(), true
		}
	}
	return "", false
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
