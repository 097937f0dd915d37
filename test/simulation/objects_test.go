package simulation_test

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
)

const (
	ownerLabel  = "fedsync.io/owner"
	setLabel    = "fedsync.io/set"
	ignoreLabel = "fedsync.io/ignore"
	keepKey     = "fedsync.io/keep"
	helmKeepKey = "helm.sh/resource-policy"
)

// object is one name that the simulation uses in every member.
type object struct {
	typ       federate.Type
	namespace string
	name      string
	// payload is the path of the map that holds the revision. A Namespace has none.
	payload []string
	// immutable is the path of what the members refuse to change, if there is such a part.
	immutable []string
}

var (
	configMapType = federate.Type{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true}
	inPodSpec     = []string{"spec", "template", "spec", "nodeSelector"}

	// The Namespace shop is always there, and is not in the input.
	secret = &object{typ: federate.Type{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}, namespace: "shop", name: "it", payload: []string{"data"}}
	// An update of a missing Role creates it.
	role = &object{
		typ:       federate.Type{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role", Plural: "roles", Namespaced: true},
		namespace: "shop", name: "it", payload: []string{"payload"},
	}
	deployment = &object{
		typ:       federate.Type{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true},
		namespace: "shop", name: "it", payload: inPodSpec, immutable: []string{"spec", "selector"},
	}
	// The Job has a TTL of 0.
	job = &object{
		typ:       federate.Type{Group: "batch", Version: "v1", Kind: "Job", Plural: "jobs", Namespaced: true},
		namespace: "shop", name: "it", payload: inPodSpec, immutable: []string{"spec", "template"},
	}
	team     = &object{typ: federate.Type{Version: "v1", Kind: "Namespace", Plural: "namespaces"}, name: "team"}
	settings = &object{typ: configMapType, namespace: "team", name: "settings", payload: []string{"data"}}
	// Only others write the guest.
	guest = &object{typ: configMapType, namespace: "team", name: "guest", payload: []string{"data"}}

	inputObjects = []*object{secret, role, deployment, job, team, settings}
	allObjects   = append(slices.Clone(inputObjects), guest)
	teamContents = []*object{settings, guest}
)

func (o *object) ref() federate.Ref {
	return federate.Ref{Group: o.typ.Group, Kind: o.typ.Kind, Namespace: o.namespace, Name: o.name}
}

func (o *object) String() string { return o.ref().String() }

func objectAt(ref federate.Ref) *object {
	for _, o := range allObjects {
		if o.ref() == ref {
			return o
		}
	}
	return nil
}

// wish is what the input says of one object.
type wish struct {
	// revision names the content, which includes selector and keep.
	revision string
	// selector is the Deployment's immutable part.
	selector string
	keep     bool
	// clusters is nil for an object that is held.
	clusters []string
	// brokenIn is a cluster whose override cannot apply.
	brokenIn    string
	suspendedIn string
}

func (w wish) placedIn(m *member) bool { return slices.Contains(w.clusters, m.name) }

func (w wish) deselectedIn(m *member) bool { return w.clusters != nil && !w.placedIn(m) }

func (w wish) writableIn(m *member) bool {
	return w.placedIn(m) && w.brokenIn != m.name && w.suspendedIn != m.name
}

func (o *object) render(w wish) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(o.typ.GroupKind().WithVersion(o.typ.Version))
	obj.SetNamespace(o.namespace)
	obj.SetName(o.name)
	// Members never touch the first label, and make the second drift. The third must leave with its template.
	obj.SetLabels(map[string]string{"revision": w.revision, "value": w.revision, w.revision: "template"})
	if w.keep {
		obj.SetAnnotations(map[string]string{keepKey: "true"})
	}
	if o.payload != nil {
		tree.Set(obj.Object, map[string]any{"key": w.revision}, o.payload...)
	}
	switch o {
	case deployment:
		tree.Set(obj.Object, "web"+w.selector, "spec", "selector", "matchLabels", "app")
	case job:
		tree.Set(obj.Object, int64(0), "spec", "ttlSecondsAfterFinished")
	}
	return obj
}

func (o *object) resource(w wish) (*federate.Resource, error) {
	var spec federate.Spec
	if w.clusters != nil {
		spec.Placement = federate.OnClusters(w.clusters...)
	}
	if w.brokenIn != "" {
		spec.Overrides = []federate.Override{{ClusterName: w.brokenIn, Patches: []federate.Patch{{Op: "remove", Path: "/absent"}}}}
	}
	if w.suspendedIn != "" {
		spec.SuspendClusters = []string{w.suspendedIn}
	}
	return federate.New(o.render(w), spec, federate.Options{})
}

// differsImmutably reports whether no update can turn one into the other.
func (o *object) differsImmutably(one, other *unstructured.Unstructured) bool {
	return o.immutable != nil && !tree.Equal(tree.Get(one.Object, o.immutable...), tree.Get(other.Object, o.immutable...))
}

func allTypes() []federate.Type {
	var types []federate.Type
	for _, o := range inputObjects {
		types = append(types, o.typ)
	}
	return types
}
