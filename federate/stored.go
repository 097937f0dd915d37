package federate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

// ErrFunction is matched, with errors.Is, by the error for a resource that cannot be stored.
var ErrFunction = errors.New("its placement is a function, which cannot be stored")

// storedResource is a stored format, which later releases must keep reading.
type storedResource struct {
	Type   storedType     `json:"type"`
	Object map[string]any `json:"object"`
	Spec   specFormat     `json:"spec"`
	Split  *storedSplit   `json:"split,omitempty"`
	// Policies has their overrides, in the order in which they apply.
	Policies []storedOverride `json:"policies,omitempty"`
	// Namespace is the FederatedNamespace.
	Namespace *storedResource `json:"namespace,omitempty"`
	Origin    storedOrigin    `json:"origin"`

	StatesPlacement bool   `json:"statesPlacement,omitempty"`
	Expand          bool   `json:"expand,omitempty"`
	NoSpec          bool   `json:"noSpec,omitempty"`
	Held            string `json:"held,omitempty"`
	// HasFunction stands for the placement that is lost.
	HasFunction bool `json:"hasFunction,omitempty"`
}

type storedType struct {
	Plural           string `json:"plural"`
	Federated        string `json:"federated"`
	FederatedVersion string `json:"federatedVersion,omitempty"`
}

type storedSplit struct {
	Total     int32            `json:"total"`
	Clusters  map[string]Share `json:"clusters"`
	Rebalance bool             `json:"rebalance,omitempty"`
}

type storedOverride struct {
	Override
	Policy string `json:"policy"`
	Index  int    `json:"index"`
}

type storedOrigin struct {
	TemplateVersion  string                `json:"templateVersion,omitempty"`
	OverridesVersion string                `json:"overridesVersion,omitempty"`
	Object           metav1.OwnerReference `json:"object,omitzero"`
	Namespace        string                `json:"namespace,omitempty"`
}

// MarshalBinary returns all that shapes the resource's copies, a Secret's values included. Equal resources give equal
// bytes, which every later release can read. With [DecidedBy] it returns the rest, which none can, and [ErrFunction].
func (r *Resource) MarshalBinary() ([]byte, error) {
	stored := r.stored()
	data, err := json.Marshal(stored)
	if err == nil && stored.hasFunction() {
		err = fmt.Errorf("%s: %w", r.ref, ErrFunction)
	}
	return data, err
}

// UnmarshalBinary makes a zero Resource place and render as the one that [Resource.MarshalBinary] was given.
func (r *Resource) UnmarshalBinary(data []byte) error {
	var stored storedResource
	// This decoder keeps whole numbers whole.
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &stored); err != nil {
		return errors.New("a stored resource is damaged")
	}
	if stored.hasFunction() {
		return ErrFunction
	}
	return r.restore(&stored)
}

func (s *storedResource) hasFunction() bool {
	return s != nil && (s.HasFunction || s.Namespace.hasFunction())
}

func (r *Resource) stored() *storedResource {
	spec := r.spec
	if spec.Placement.custom != nil {
		spec.Placement = OnClusters()
		spec.Placement.pick = r.spec.Placement.pick
	}
	// Only a function has no format.
	format, _ := spec.format()
	stored := &storedResource{
		Type:            storedType{Plural: r.typ.Plural, Federated: r.typ.Federated.String(), FederatedVersion: r.typ.FederatedVersion},
		Object:          r.body.Unpack(),
		Spec:            format,
		Split:           (*storedSplit)(spec.Split),
		Origin:          storedOrigin(r.origin),
		StatesPlacement: r.statesPlacement,
		Expand:          r.expandsByDefault,
		NoSpec:          r.noSpec,
		Held:            r.held,
		HasFunction:     r.spec.Placement.custom != nil,
	}
	for _, o := range r.overrides {
		if o.policy != "" {
			stored.Policies = append(stored.Policies, storedOverride{o.Override, o.policy, o.index})
		}
	}
	if r.namespace != nil {
		stored.Namespace = r.namespace.stored()
	}
	return stored
}

func (r *Resource) restore(stored *storedResource) error {
	obj := &unstructured.Unstructured{Object: stored.Object}
	gvk := obj.GroupVersionKind()
	*r = Resource{
		ref: RefOf(obj),
		typ: Type{
			Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Plural: stored.Type.Plural, Namespaced: obj.GetNamespace() != "",
			Federated: schema.ParseGroupKind(stored.Type.Federated), FederatedVersion: stored.Type.FederatedVersion,
		},
		origin:           origin(stored.Origin),
		statesPlacement:  stored.StatesPlacement,
		expandsByDefault: stored.Expand,
		noSpec:           stored.NoSpec,
		held:             stored.Held,
	}
	if err := cmp.Or(r.typ.check(), checkIdentity(stored.Object, r.ref)); err != nil {
		return err
	}
	if err := r.setBody(stored.Object); err != nil {
		return err
	}
	for _, from := range stored.Policies {
		o, err := compileOverride(from.Override, from.Index)
		if err := cmp.Or(err, o.findPatchVariables()); err != nil {
			return err
		}
		o.policy = from.Policy
		r.overrides = append(r.overrides, o)
	}
	spec, err := stored.Spec.parse()
	spec.Split = (*Split)(stored.Split)
	if err := cmp.Or(err, r.setSpec(spec), r.findVariables()); err != nil {
		return err
	}
	if stored.Namespace == nil {
		return nil
	}
	r.namespace = &Resource{}
	return r.namespace.restore(stored.Namespace)
}
