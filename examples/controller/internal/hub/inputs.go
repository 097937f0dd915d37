package hub

import (
	"crypto/sha256"
	"errors"
	"fmt"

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
	if obj == nil || !s.opts.Shard.Matches(labels.Set(obj.GetLabels())) {
		return nil, nil
	}
	gates := kinds[NamespaceKind]
	if kind.Target.Namespaced && gates != nil && !gates.objects.Complete() {
		return nil, errFilling
	}
	in := &Inputs{Kind: kind.Kind, Object: obj, systemNamespace: s.opts.Namespace}
	if !kind.Target.Namespaced {
		return in, nil
	}
	if gate := gates.gateOf(key.Namespace); gate != nil {
		in.namespace, in.namespaceType = gate, gates.Target
	}
	if preference := s.preferences.Get(key.Namespace, key.Name); preference != nil && specString(preference, "targetKind") == obj.GetKind() {
		in.preference = preference
	}
	return in, nil
}

// IsFilled reports whether the caches have all the objects that they may read.
func (s *Store) IsFilled() bool {
	kinds := s.snapshot()
	for _, kind := range kinds {
		if kind.objects != nil && !kind.objects.Complete() && !kind.objects.forbidden.Load() {
			return false
		}
	}
	return kinds != nil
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

// Key returns the object's key.
func (in *Inputs) Key() Key { return in.Kind.keyOf(in.Object) }

// Deleting reports whether the object has been deleted, and waits for finalizers.
func (in *Inputs) Deleting() bool { return in.Object.GetDeletionTimestamp() != nil }

// Revision is equal for inputs that give equal copies.
type Revision struct {
	kind                                                 Kind
	object, namespace, preference                        revision
	name, orphan, deleteOption, confirmDeletion, abandon string
	// keep is refused on the object itself, and the status should say so at once.
	keep string
}

// String returns a digest.
func (r Revision) String() string {
	type fields Revision // It has no String method, which would call itself.
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", fields(r))))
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
		annotations[annotation.Abandon], annotations["fedsync.io/keep"],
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
