package member

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// BuiltIn returns the address of an object of a built-in kind. Without a name it is for a list.
func BuiltIn(gk schema.GroupKind, namespace, name string) Address {
	kind, _ := kinds.Lookup(gk)
	return Address{
		Ref:      federate.Ref{Group: gk.Group, Kind: gk.Kind, Namespace: namespace, Name: name},
		Resource: kind.GroupVersion().WithResource(kind.Plural),
	}
}

// GetIfAllowed is Get for an object that our credentials need not cover. A refusal gives nil.
func (c *Client) GetIfAllowed(ctx context.Context, at Address) (*unstructured.Unstructured, *outcome.Fault) {
	obj, fault := c.Get(ctx, at)
	if fault != nil && (apierrors.IsForbidden(fault.Err) || errors.Is(fault.Err, ErrOutside)) {
		return nil, nil
	}
	return obj, fault
}

// Identity returns the UID of the kube-system Namespace, which tells a cluster
// from another under the same name. It is empty if that may not be read.
func (c *Client) Identity(ctx context.Context) (types.UID, *outcome.Fault) {
	return c.identity.Get(metav1.NamespaceSystem, func() (types.UID, *outcome.Fault) {
		system, fault := c.GetIfAllowed(ctx, BuiltIn(kinds.Namespace, "", metav1.NamespaceSystem))
		if system == nil {
			return "", fault
		}
		return system.GetUID(), nil
	})
}

// Definition says where a cluster may serve a kind.
type Definition struct {
	Resources []schema.GroupVersionResource
	// Known is set for a built-in kind, and for one with a CRD. Its objects may
	// exist even if no version is served.
	Known bool
	// Unsure is why the aggregated APIs could not be searched, if they could not.
	Unsure *outcome.Fault
}

// Definition finds the versions at which the kind of an address may be served.
func (c *Client) Definition(ctx context.Context, at Address) (Definition, *outcome.Fault) {
	if _, builtIn := kinds.Lookup(at.GroupKind()); builtIn {
		return Definition{Resources: []schema.GroupVersionResource{BuiltIn(at.GroupKind(), "", "").Resource}, Known: true}, nil
	}
	resource := at.Resource.GroupResource()
	return c.definitions.Get(resource, func() (Definition, *outcome.Fault) {
		crd, fault := c.Get(ctx, BuiltIn(kinds.CRD, "", resource.String()))
		switch {
		case fault != nil:
			return Definition{}, fault
		case crd != nil:
			return Definition{Resources: ServedResources(crd), Known: true}, nil
		}
		found, fault := c.aggregatedVersions(ctx, resource)
		if fault.Is(outcome.Forbidden) {
			return Definition{Unsure: fault}, nil
		}
		return Definition{Resources: found}, fault
	})
}

// aggregatedVersions returns resource at every version of its group.
func (c *Client) aggregatedVersions(ctx context.Context, resource schema.GroupResource) ([]schema.GroupVersionResource, *outcome.Fault) {
	// Every real server has this one. A fake lacks it, and would panic on the list.
	core, fault := c.Get(ctx, BuiltIn(kinds.APIService, "", "v1."))
	if core == nil {
		return nil, fault
	}
	services, fault := c.List(ctx, BuiltIn(kinds.APIService, "", ""), "")
	var found []schema.GroupVersionResource
	for _, service := range services {
		if tree.String(service.Object, "spec", "group") == resource.Group {
			found = append(found, resource.WithVersion(tree.String(service.Object, "spec", "version")))
		}
	}
	return found, fault
}

// ServedResources returns where a CRD's objects are served. The storage version
// comes first, since it needs no conversion webhook.
func ServedResources(crd *unstructured.Unstructured) []schema.GroupVersionResource {
	resource := schema.ParseGroupResource(crd.GetName())
	var served []schema.GroupVersionResource
	for _, version := range tree.Maps(crd.Object, "spec", "versions") {
		at := len(served)
		if tree.Bool(version, "storage") {
			at = 0
		}
		if tree.Bool(version, "served") {
			served = slices.Insert(served, at, resource.WithVersion(tree.String(version, "name")))
		}
	}
	return served
}

// ReplicasPath returns the field that a custom kind's scale subresource writes, or nil if it has none.
// If the CRD may not be read, it returns the usual one.
func (c *Client) ReplicasPath(ctx context.Context, at Address) ([]string, *outcome.Fault) {
	return c.scales.Get(at.Resource, func() ([]string, *outcome.Fault) {
		crd, fault := c.Get(ctx, BuiltIn(kinds.CRD, "", at.Resource.GroupResource().String()))
		if fault.Is(outcome.Forbidden) {
			return []string{"spec", "replicas"}, nil
		}
		if crd == nil {
			return nil, fault
		}
		version := tree.Find(tree.Maps(crd.Object, "spec", "versions"), "name", at.Resource.Version)
		if path := tree.String(version, "subresources", "scale", "specReplicasPath"); path != "" {
			return strings.Split(strings.TrimPrefix(path, "."), "."), nil
		}
		return nil, nil
	})
}

// AddressOf returns where a resource's copies are served.
func AddressOf(resource *federate.Resource) Address {
	return Address{Ref: resource.Ref(), Resource: resource.Type().GroupVersionResource()}
}
