package federate

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Options configures [Load], [New] and [Types].
type Options struct {
	// Placement applies to objects that cannot state one: plain objects, federated
	// ones with no spec at all, and v1alpha1 ones without a Placement object. With
	// the zero value, they are neither written nor removed.
	Placement Placement

	// Policies add to the FleetPolicies in the input. Only [Load] refuses one that selects nothing.
	Policies []Policy
	// Expand expands the variables in every object, but for those annotated
	// fedsync.io/expand: "false". By default an object opts in with "true".
	Expand bool

	// Namespace is for namespaced objects that have none. It defaults to "default".
	Namespace string
	// Labels are set on every object, over its own. Selectors and pod templates
	// are left alone.
	Labels map[string]string
	// InheritMetadata copies a federated object's own labels and annotations to its
	// copies. The template's values win. Keys of kubectl, KubeFed and fedsync are not
	// copied.
	InheritMetadata bool
	// Keep lists, by kind, JSON pointers to what a live object must not lose,
	// such as a Pod's /spec/nodeName.
	Keep map[schema.GroupKind][]string

	// OnLeftOut, if not nil, is told of each object that Load leaves out because
	// something else makes or governs it, or because it is a hook that does not run.
	OnLeftOut func(ref Ref, why string)

	// Types registers kinds. They win over built-in kinds and those defined in the input.
	Types []Type
	// Mapper is asked about kinds that are known in no other way.
	Mapper meta.RESTMapper
	// Scheme gives [New] the kind of a typed object whose TypeMeta is empty.
	Scheme runtime.ObjectTyper

	// SystemNamespace defaults to "kube-federation-system". Its
	// FederatedNamespace, like those of default, kube-system and kube-public,
	// gates its contents but is never propagated itself.
	SystemNamespace string
	// IdentityOnly reads only identities, suspensions and keep markers, and gives
	// resources that hold everywhere. It lets a caller delete the copies of an invalid object.
	IdentityOnly bool
}
