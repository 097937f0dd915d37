package decide

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Contains reports whether deleting a Namespace or CRD deletes an object that matters.
func Contains(container *Removal, ref federate.Ref) bool {
	if container.Ref.GroupKind() == kinds.CRD {
		return ref.GroupKind() == DefinedKind(container.Live)
	}
	return ref.Namespace == container.Ref.Name && !Shareable(ref)
}

// Contents sorts a call's objects by the Namespace and the kind that they are in.
type Contents map[enclosure]*enclosed

// enclosure has either a namespace or a kind.
type enclosure struct {
	namespace string
	kind      schema.GroupKind
}

type enclosed struct {
	staying  []federate.Ref
	removals []*Removal
}

// AddStaying adds an object that is not removed.
func (c Contents) AddStaying(ref federate.Ref) {
	for _, in := range c.around(ref) {
		in.staying = append(in.staying, ref)
	}
}

// AddRemoval adds a removal that has been dealt with.
func (c Contents) AddRemoval(r *Removal) {
	for _, in := range c.around(r.Ref) {
		in.removals = append(in.removals, r)
	}
}

func (c Contents) around(ref federate.Ref) (all [2]*enclosed) {
	for i, at := range [...]enclosure{{namespace: ref.Namespace}, {kind: ref.GroupKind()}} {
		if c[at] == nil {
			c[at] = &enclosed{}
		}
		all[i] = c[at]
	}
	return all
}

// Of returns the objects that are in a Namespace, or of a CRD.
func (c Contents) Of(container *Removal) (staying []federate.Ref, removals []*Removal) {
	in := c[enclosure{namespace: container.Ref.Name}]
	if container.Ref.GroupKind() == kinds.CRD {
		in = c[enclosure{kind: DefinedKind(container.Live)}]
	}
	if in == nil {
		return nil, nil
	}
	return in.staying, in.removals
}

// NoteContentsInCall notes what the call's other objects mean for a Namespace or CRD that
// is to be deleted. If one of them stays in it, that is its Dependent. If one is
// still to be removed, the container waits or fails too, and its Result says so.
func NoteContentsInCall(container *Removal, staying []federate.Ref, earlier []*Removal) {
	if i := slices.IndexFunc(staying, func(ref federate.Ref) bool { return Contains(container, ref) }); i >= 0 {
		container.Dependent = staying[i]
		return
	}
	var left *Removal
	for _, r := range earlier {
		switch reason := r.Result.Reason; {
		case !Contains(container, r.Ref):
		case r.Result.Fault != nil:
			fault := *r.Result.Fault
			fault.Err = fmt.Errorf("waits for %s: %w", r.Ref, fault.Err)
			container.Result = outcome.Fail(&fault)
			return
		case isWaiting(reason), reason == outcome.RemovalLimit:
			container.Result = Wait{reason, fmt.Sprintf("waits for %s", r.Ref)}.Outcome(container)
			return
		case r.Cause == Pruning && reason == outcome.NotOwned && !r.Recorded:
			// It only inherited the set's labels, as Endpoints do.
		case r.Result.Action == outcome.Released || reason == outcome.Ignored || reason == outcome.NotOwned || r.Decision.Reason == outcome.NotOwned:
			// Name one that no option would let go, if there is any.
			if left == nil || left.Decision.SparesData {
				left = r
			}
		}
	}
	if left != nil {
		container.Dependent = left.Ref
		container.DependentIsData = left.Decision.SparesData
	}
}

// Protects reports whether obj, which the call does not remove, keeps its
// Namespace or CRD from being deleted. It does if someone has said that it should
// stay: it is a copy outside the container's set, or is ignored, kept or released.
// See [Policy.IsOthersData] for what has no such marker.
func (p Policy) Protects(obj, container *unstructured.Unstructured, cause Cause) bool {
	ref := federate.RefOf(obj)
	marked := ignored(obj) != "" || p.whyKept(obj, cause) != ""
	owner := marker.Label(obj.Object, marker.Owner)
	switch {
	case terminating(obj) || Shareable(ref):
		return false
	case p.AwaitEmptyNamespaces && federate.RefOf(container).GroupKind() == kinds.Namespace:
		return len(obj.GetOwnerReferences()) == 0 && !isInEveryNamespace(obj, container)
	case owner != "" && marker.Annotation(obj.Object, marker.Object) == ref.String():
		set := cmp.Or(p.Set, marker.Label(container.Object, marker.Set))
		return marked || owner != p.Owner || set == "" || marker.Label(obj.Object, marker.Set) != set
	case ref.GroupKind() == kinds.Claim && marked:
		return true
	case p.DeleteData && p.releasedByUs(ref, obj):
		return marked
	case len(obj.GetOwnerReferences()) > 0 || ref.GroupKind() == kinds.Endpoints:
		// Controllers pass an object's labels and annotations on to what they make of it.
		return false
	}
	isKubeFeds := owner == "" && marker.Label(obj.Object, marker.KubeFed) == "true"
	return marked || isKubeFeds || managed.Of(obj.Object).Written()
}

// isInEveryNamespace knows what Kubernetes, Istio and OpenShift put in each namespace.
func isInEveryNamespace(obj, namespace *unstructured.Unstructured) bool {
	accounts := []string{"default"}
	if marker.Annotation(namespace.Object, "openshift.io/sa.scc.uid-range") != "" {
		accounts = append(accounts, "builder", "deployer")
	}
	switch obj.GetKind() {
	case "ServiceAccount":
		return slices.Contains(accounts, obj.GetName())
	case "Secret":
		return slices.Contains(accounts, marker.Annotation(obj.Object, "kubernetes.io/service-account.name"))
	case "ConfigMap":
		return slices.Contains([]string{"kube-root-ca.crt", "istio-ca-root-cert", "istio-ca-crl", "openshift-service-ca.crt"}, obj.GetName())
	}
	return false
}

// WaitForContents keeps a Namespace that is not empty, if the policy asks for that.
// Otherwise a container with a dependent is released.
func (p Policy) WaitForContents(container *Removal) Wait {
	if !p.AwaitEmptyNamespaces || container.Ref.GroupKind() != kinds.Namespace || container.Dependent.Name == "" {
		return Wait{}
	}
	return Wait{outcome.RemovalWaiting, fmt.Sprintf("deleting the namespace would delete %s; remove what is in it", container.Dependent)}
}

// FaultOfSearch is that of a deletion where nobody could see what would go with it.
func (p Policy) FaultOfSearch(what string, cause *outcome.Fault) *outcome.Fault {
	return outcome.Faultf(cause.Reason, "is not deleted, since %s cannot be listed; mend that%s: %w", what, p.advice(", or release it with %s", "Release"), cause.Err)
}
