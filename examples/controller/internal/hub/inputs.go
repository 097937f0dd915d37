package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
)

var (
	// ErrNamespaceNotFederated holds an object's copies where they are.
	ErrNamespaceNotFederated = errors.New("its namespace has no FederatedNamespace, so its copies are left as they are")

	errFilling = fmt.Errorf("the hub's caches are filling: %w", queue.ErrAgain)
)

// Inputs is a federated object, with all else on the hub that shapes its copies.
type Inputs struct {
	Kind   Kind
	Object *unstructured.Unstructured

	namespace, preference *unstructured.Unstructured
	namespaceType         federate.Type
	systemNamespace       string
}

// Inputs returns the inputs of one object, or nil if it is gone, disabled or
// another shard's. It fails while it cannot know them.
func (s *Store) Inputs(key Key) (*Inputs, error) {
	kinds := s.snapshot()
	kind := kinds[key.Target]
	if kind == nil || !kind.Enabled {
		return nil, nil
	}
	obj := kind.objects.Get(key.Namespace, key.Name)
	if obj == nil || !s.owns(obj) {
		return nil, nil
	}
	gates := kinds[NamespaceKind]
	if kind.Target.Namespaced && gates != nil && !gates.objects.Complete() {
		return nil, errFilling
	}
	return s.inputsOf(kind.Kind, obj, gates, gates.gateOf(key.Namespace)), nil
}

// All returns the inputs of every object of this shard. The objects of a
// namespace all see one version of its FederatedNamespace.
func (s *Store) All() ([]*Inputs, error) {
	kinds := s.snapshot()
	if kinds == nil {
		return nil, errFilling
	}
	for _, kind := range kinds {
		if kind.objects != nil && !kind.objects.Complete() && !kind.objects.forbidden.Load() {
			return nil, errFilling
		}
	}
	var all []*Inputs
	gates, seen := kinds[NamespaceKind], map[string]*unstructured.Unstructured{}
	for _, kind := range kinds {
		if !kind.Enabled {
			continue
		}
		for _, obj := range kind.objects.List() {
			namespace := obj.GetNamespace()
			if _, ok := seen[namespace]; !ok {
				seen[namespace] = gates.gateOf(namespace)
			}
			if s.owns(obj) {
				all = append(all, s.inputsOf(kind.Kind, obj, gates, seen[namespace]))
			}
		}
	}
	return all, nil
}

func (s *Store) owns(obj *unstructured.Unstructured) bool {
	return s.opts.Shard.Empty() || s.opts.Shard.Matches(labels.Set(obj.GetLabels()))
}

// gateOf returns a namespace's FederatedNamespace. One that is being deleted counts as missing.
func (k *watchedKind) gateOf(namespace string) *unstructured.Unstructured {
	if k == nil {
		return nil
	}
	if gate := k.objects.Get(namespace, namespace); gate != nil && gate.GetDeletionTimestamp() == nil {
		return gate
	}
	return nil
}

func (s *Store) inputsOf(kind Kind, obj *unstructured.Unstructured, gates *watchedKind, gate *unstructured.Unstructured) *Inputs {
	in := &Inputs{Kind: kind, Object: obj, systemNamespace: s.opts.Namespace}
	if !kind.Target.Namespaced {
		return in
	}
	if gate != nil {
		in.namespace, in.namespaceType = gate, gates.Target
	}
	if preference := s.preferences.Get(obj.GetNamespace(), obj.GetName()); preference != nil && specString(preference, "targetKind") == obj.GetKind() {
		in.preference = preference
	}
	return in
}

// Key returns the object's key.
func (in *Inputs) Key() Key { return in.Kind.keyOf(in.Object) }

// Deleting reports whether the object has been deleted, and waits for finalizers.
func (in *Inputs) Deleting() bool { return in.Object.GetDeletionTimestamp() != nil }

// Revision is equal for inputs that give equal copies.
type Revision struct {
	kind                                        Kind
	object, namespace, preference               revision
	name, orphan, deleteOption, confirmDeletion string
	// keep is refused on the object itself, and the status should say so at once.
	keep string
}

type revision struct {
	uid        types.UID
	generation int64
	deleting   bool
}

func revisionOf(obj *unstructured.Unstructured) revision {
	if obj == nil {
		return revision{}
	}
	return revision{obj.GetUID(), obj.GetGeneration(), obj.GetDeletionTimestamp() != nil}
}

// Revision returns the revision of the inputs.
func (in *Inputs) Revision() Revision {
	annotations := in.Object.GetAnnotations()
	return Revision{
		in.Kind, revisionOf(in.Object), revisionOf(in.namespace), revisionOf(in.preference),
		annotations[annotation.Name], annotations[annotation.Orphan], annotations[annotation.DeleteOption], annotations[annotation.ConfirmDeletion],
		annotations["fedsync.io/keep"],
	}
}

// Load returns the object's resource, gated by its namespace and split by its preference.
func (in *Inputs) Load() (*federate.Resource, error) {
	objs, opts := []*unstructured.Unstructured{in.Object}, in.options()
	if in.Kind.Target.Namespaced {
		if in.namespace == nil {
			return nil, ErrNamespaceNotFederated
		}
		objs, opts.Types = append(objs, in.namespace), append(opts.Types, in.namespaceType)
	}
	if in.preference != nil {
		objs = append(objs, in.preference)
	}
	return loadFirst(objs, opts)
}

// Identify returns a resource that is good for deleting the object's copies,
// whatever is wrong with its inputs. It is nil if the object cannot have any.
func (in *Inputs) Identify() *federate.Resource {
	opts := in.options()
	// The full resource comes first, because it knows where it is suspended.
	for _, opts.IdentityOnly = range []bool{false, true} {
		if resource, err := loadFirst([]*unstructured.Unstructured{in.Object}, opts); err == nil {
			return resource
		}
	}
	// A bad name annotation must not strand the copies that were made before it.
	bare := in.Object.DeepCopy()
	unstructured.RemoveNestedField(bare.Object, "metadata", "annotations", annotation.Name)
	resource, _ := loadFirst([]*unstructured.Unstructured{bare}, opts)
	return resource
}

func (in *Inputs) options() federate.Options {
	return federate.Options{Placement: federate.Everywhere(), Types: []federate.Type{in.Kind.Target}, SystemNamespace: in.systemNamespace}
}

func loadFirst(objs []*unstructured.Unstructured, opts federate.Options) (*federate.Resource, error) {
	resources, err := federate.Load(objs, opts)
	if err != nil {
		return nil, err
	}
	if len(resources) == 0 {
		return nil, fmt.Errorf("a %s describes no object", objs[0].GetKind())
	}
	return resources[0], nil
}

// Facts returns what resource, loaded from these inputs, asks of a fleet.
func (in *Inputs) Facts(resource *federate.Resource, fleet []federate.Cluster) annotation.Facts {
	decisions := make(map[string]federate.Decision, len(fleet))
	for _, cluster := range fleet {
		decisions[cluster.Name] = resource.Target(cluster).Decision
	}
	return annotation.Facts{Decisions: decisions, Placement: in.placementDigest()}
}

// placementDigest covers what the object's author controls of its placement.
// It is part of a stored format.
func (in *Inputs) placementDigest() string {
	placement, _, _ := unstructured.NestedFieldNoCopy(in.Object.Object, "spec", "placement")
	parts := []any{placement}
	if in.preference != nil {
		intersect, _, _ := unstructured.NestedBool(in.preference.Object, "spec", "intersectWithClusterSelector")
		shares, _, _ := unstructured.NestedMap(in.preference.Object, "spec", "clusters")
		parts = append(parts, intersect, slices.Sorted(maps.Keys(shares)))
	}
	encoded, _ := json.Marshal(parts) // It was decoded from JSON.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
