package federate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref is the identity of an object. It has no version, and is comparable.
type Ref struct {
	// Group is empty for the core group.
	Group string
	Kind  string
	// Namespace is empty for a cluster-scoped object.
	Namespace string
	Name      string
}

// RefOf returns the identity of obj itself, also if it is a federated object.
func RefOf(obj *unstructured.Unstructured) Ref {
	gvk := obj.GroupVersionKind()
	return Ref{Group: gvk.Group, Kind: gvk.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind returns the group and the kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// String returns Kind[.group]/[namespace/]name.
func (r Ref) String() string {
	text := append(make([]byte, 0, 128), r.Kind...)
	if r.Group != "" {
		text = append(append(text, '.'), r.Group...)
	}
	if r.Namespace != "" {
		text = append(append(text, '/'), r.Namespace...)
	}
	if r.Name != "" {
		text = append(append(text, '/'), r.Name...)
	}
	return string(text)
}

// Cluster is what placements and overrides know of a cluster.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Values are free-form strings for ${cluster.values.KEY}. They select nothing.
	Values map[string]string
}
