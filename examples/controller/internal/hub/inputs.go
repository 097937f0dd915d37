package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

var (
	// ErrNamespaceNotFederated holds an object's copies where they are.
	ErrNamespaceNotFederated = errors.New("its namespace has no FederatedNamespace, so its copies are left as they are")

	errFilling = fmt.Errorf("the hub's caches are filling: %w", queue.ErrAgain)
)

// Inputs is a federated object, with all else on the hub that shapes its copies. Do not change it, or share it between goroutines.
type Inputs struct {
	Kind Kind
	// Object lacks its spec.
	Object *unstructured.Unstructured

	spec                  []byte
	namespace, preference *cached
	namespaceType         federate.Type
	systemNamespace       string
	// digest is empty until Revision is first called.
	digest string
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
	if obj == nil {
		return nil, nil
	}
	in := &Inputs{Kind: kind.Kind, Object: obj.withoutSpec(), spec: obj.spec, systemNamespace: s.opts.Namespace}
	if !s.opts.Shard.Matches(labels.Set(in.Object.GetLabels())) {
		return nil, nil
	}
	gates := kinds[NamespaceKind]
	if kind.Target.Namespaced && gates != nil && !gates.objects.Complete() {
		return nil, errFilling
	}
	if !kind.Target.Namespaced {
		return in, nil
	}
	if gate := gates.gateOf(key.Namespace); gate != nil {
		in.namespace, in.namespaceType = gate, gates.Target
	}
	if preference := s.preferences.Get(key.Namespace, key.Name); preference != nil && specString(preference.whole(), "targetKind") == obj.Kind {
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

// MayHave is false if the cache shows that a copy's federated object is not in this shard.
func (s *Store) MayHave(ref federate.Ref) bool {
	kind := s.snapshot()[ref.GroupKind()]
	if kind == nil || !kind.Enabled || ref.GroupKind() == NamespaceKind || !kind.objects.Synced() {
		return true
	}
	// A copy whose name no custom resource can have is under another name on the hub.
	return kind.objects.Get(ref.Namespace, ref.Name) != nil || len(validation.IsDNS1123Subdomain(ref.Name)) > 0
}

// Has reports whether the cache has a lasting federated object of a copy's kind, namespace and name.
func (s *Store) Has(ref federate.Ref) bool {
	kind := s.snapshot()[ref.GroupKind()]
	if kind == nil || !kind.Enabled {
		return false
	}
	obj := kind.objects.Get(ref.Namespace, ref.Name)
	return obj != nil && obj.DeletionTimestamp == nil
}

// gateOf returns a namespace's FederatedNamespace. One that is being deleted counts as missing.
func (k *watchedKind) gateOf(namespace string) *cached {
	if k == nil {
		return nil
	}
	if gate := k.objects.Get(namespace, namespace); gate != nil && gate.GetDeletionTimestamp() == nil {
		return gate
	}
	return nil
}

// SpecSize returns the length of the spec's JSON.
func (in *Inputs) SpecSize() int { return len(in.spec) }

// Key returns the object's key.
func (in *Inputs) Key() Key { return in.Kind.keyOf(in.Object) }

// Deleting reports whether the object has been deleted, and waits for finalizers.
func (in *Inputs) Deleting() bool { return in.Object.GetDeletionTimestamp() != nil }

// DeletesData reports whether the object allows the deletion of copies that hold data.
func (in *Inputs) DeletesData() bool {
	return in.Object.GetAnnotations()[annotation.DeleteData] == "true"
}

type revision struct {
	uid        types.UID
	generation int64
	deleting   bool
}

func revisionOf(obj *cached) revision {
	if obj == nil {
		return revision{}
	}
	return revision{obj.UID, obj.Generation, obj.DeletionTimestamp != nil}
}

// Revision returns a digest that is equal for inputs that give equal copies.
func (in *Inputs) Revision() string {
	if in.digest == "" {
		in.digest = in.newDigest()
	}
	return in.digest
}

func (in *Inputs) newDigest() string {
	annotations := in.Object.GetAnnotations()
	text := fmt.Append(nil, in.Kind, revision{in.Object.GetUID(), in.Object.GetGeneration(), in.Deleting()}, revisionOf(in.namespace), revisionOf(in.preference))
	// keep is refused on the object itself, and the status should say so at once.
	for _, key := range []string{annotation.Name, annotation.Orphan, annotation.DeleteOption, annotation.ConfirmDeletion, annotation.Abandon, annotation.DeleteData, fleet.AnnotationRetry, federate.AnnotationKeep} {
		text = strconv.AppendQuote(text, annotations[key])
	}
	digest := sha256.New()
	digest.Write(text)
	// A hub that was restored gives a generation out twice.
	digest.Write(in.spec)
	for _, other := range []*cached{in.namespace, in.preference} {
		if other != nil {
			digest.Write(other.spec)
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}

// Load returns the object's resource, gated by its namespace and split by its preference.
func (in *Inputs) Load() (*federate.Resource, error) {
	objs, opts := []*unstructured.Unstructured{withSpec(in.Object, in.spec)}, in.options()
	if in.Kind.Target.Namespaced {
		if in.namespace == nil {
			return nil, ErrNamespaceNotFederated
		}
		objs, opts.Types = append(objs, in.namespace.whole()), append(opts.Types, in.namespaceType)
	}
	if in.preference != nil {
		objs = append(objs, in.preference.whole())
	}
	return loadFirst(objs, opts)
}

// Identify returns a resource that is good for deleting the object's copies,
// whatever is wrong with its inputs. It is nil if the object cannot have any.
func (in *Inputs) Identify() *federate.Resource {
	obj, opts := withSpec(in.Object, in.spec), in.options()
	// The full resource comes first, because it knows where it is suspended.
	for _, opts.IdentityOnly = range []bool{false, true} {
		if resource, err := loadFirst([]*unstructured.Unstructured{obj}, opts); err == nil {
			return resource
		}
	}
	// A bad name annotation must not strand the copies that were made before it.
	bare := obj.DeepCopy()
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

// User returns who an object's copies are written as: a ServiceAccount of some name in its namespace.
// It is empty without a name, and for an object that is cluster-scoped on the hub.
func (in *Inputs) User(serviceAccount string) string {
	if serviceAccount == "" || in.Object.GetNamespace() == "" {
		return ""
	}
	return propagate.ServiceAccount(in.Object.GetNamespace(), serviceAccount)
}
