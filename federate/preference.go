package federate

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

const preferenceVersion = "v1alpha1"

var preferenceKind = schema.GroupKind{Group: "scheduling.kubefed.io", Kind: "ReplicaSchedulingPreference"}

type preferenceFormat struct {
	TargetKind    string           `json:"targetKind"`
	TotalReplicas *int32           `json:"totalReplicas"`
	Rebalance     bool             `json:"rebalance,omitempty"`
	Intersect     bool             `json:"intersectWithClusterSelector,omitempty"`
	Clusters      map[string]Share `json:"clusters,omitempty"`
}

// applyPreference gives a ReplicaSchedulingPreference's split to the resource that it governs.
func (l *loader) applyPreference(obj *unstructured.Unstructured) error {
	if l.opts.IdentityOnly {
		return nil
	}
	var format preferenceFormat
	if err := decodeStrictly(tree.Map(obj.Object, "spec"), &format); err != nil {
		return err
	}
	if format.TotalReplicas == nil {
		return errors.New("has no spec.totalReplicas")
	}
	resource, err := l.governed(format.TargetKind, cmp.Or(obj.GetNamespace(), l.opts.Namespace), obj.GetName())
	if err != nil {
		return err
	}
	// KubeFed's scheduler wrote its result to placement.clusters. So ignore that list
	// if the preference or a selector says where the object goes.
	switch {
	case !format.Intersect:
		pick := resource.spec.Placement.pick
		resource.spec.Placement = Everywhere()
		resource.spec.Placement.pick = pick
	case resource.spec.Placement.matcher != nil:
		resource.spec.Placement.names = nil
	}
	if format.Rebalance {
		resource.notes = append(resource.notes, policy.RebalanceNote)
	} else {
		resource.notes = append(resource.notes, "rebalance is off, but running replicas are not kept where they are; they follow the weights alone")
	}
	return resource.setSplit(Split{Total: *format.TotalReplicas, Clusters: format.Clusters, Rebalance: format.Rebalance})
}

func (l *loader) governed(targetKind, namespace, name string) (*Resource, error) {
	var found []*Resource
	for _, resource := range l.resources {
		if resource.ref.Name == name && resource.ref.Namespace == namespace && resource.typ.Federated.Kind == targetKind {
			found = append(found, resource)
		}
	}
	switch {
	case len(found) == 0:
		return nil, fmt.Errorf("spec.targetKind is %q, and there is none of this namespace and name in the input", targetKind)
	case len(found) > 1:
		return nil, fmt.Errorf("could govern both %s and %s", found[0].ref, found[1].ref)
	case found[0].spec.Split != nil:
		return nil, errors.New("is in the input twice")
	}
	return found[0], nil
}

func (s Split) preferenceFor(federated *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	spec, err := encode(preferenceFormat{
		TargetKind: federated.GetKind(), TotalReplicas: &s.Total, Rebalance: true, Intersect: true, Clusters: s.Clusters,
	})
	preference := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	preference.SetGroupVersionKind(preferenceKind.WithVersion(preferenceVersion))
	preference.SetNamespace(federated.GetNamespace())
	preference.SetName(federated.GetName())
	return preference, err
}
