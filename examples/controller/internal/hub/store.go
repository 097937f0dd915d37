// Package hub caches the hub's objects, and makes the controller's writes to them.
package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/examples/controller/internal/queue"
)

const typeConfigFinalizer = "core.kubefed.io/federated-type-config"

var (
	typeConfigs = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1beta1", Resource: "federatedtypeconfigs"}
	preferences = schema.GroupVersionResource{Group: "scheduling.kubefed.io", Version: "v1alpha1", Resource: "replicaschedulingpreferences"}
	// Namespaces is where every cluster serves them.
	Namespaces = corev1.SchemeGroupVersion.WithResource("namespaces")
)

// Options configures a [Store].
type Options struct {
	// Namespace is the system namespace.
	Namespace string
	// Shard selects the federated objects that are this controller's.
	Shard labels.Selector
	// Metadata makes the writes, whose answers then need hardly any decoding.
	Metadata metadata.Interface
	// ReadOnly stops the store's own writes.
	ReadOnly bool
}

// Listener hears of changes. Its functions must not block.
type Listener struct {
	// ObjectChanged is also called when an object's other [Inputs] change.
	ObjectChanged                        func(Key)
	KindsChanged, SystemNamespaceChanged func()
}

// Store follows the FederatedTypeConfigs, and caches the objects that they enable.
type Store struct {
	client   dynamic.Interface
	opts     Options
	listener Listener

	configs, preferences, system *watcher
	configsChanged               queue.Trigger
	running                      sync.WaitGroup

	mu sync.RWMutex
	// kinds is nil until the configs have been read. It is replaced, never edited.
	kinds map[schema.GroupKind]*watchedKind
}

type watchedKind struct {
	Kind
	// objects is nil for a kind that is not watched.
	objects *watcher
	stop    context.CancelFunc
}

// New returns a store, which is empty until Run.
func New(client dynamic.Interface, opts Options, listener Listener) *Store {
	s := &Store{client: client, opts: opts, listener: listener, configsChanged: queue.NewTrigger()}
	s.configs = newWatcher(client.Resource(typeConfigs).Namespace(opts.Namespace), metav1.ListOptions{},
		func(_, _ *cached) { s.configsChanged.Pull() })
	s.preferences = newWatcher(client.Resource(preferences), metav1.ListOptions{}, s.preferenceChanged)
	s.system = newWatcher(client.Resource(Namespaces),
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", opts.Namespace).String()},
		func(_, _ *cached) { listener.SystemNamespaceChanged() })
	return s
}

// Run keeps the store current until ctx ends. It can still be read afterwards.
func (s *Store) Run(ctx context.Context) {
	defer s.running.Wait()
	for _, w := range []*watcher{s.configs, s.preferences, s.system} {
		w.Start(ctx, &s.running)
	}
	// An object loaded without its preference would get the wrong placement.
	cache.WaitForCacheSync(ctx.Done(), s.configs.Synced, s.preferences.Complete)
	s.configsChanged.Pull()
	s.configsChanged.Run(ctx, s.syncKinds)
}

// Kinds returns the enabled kinds.
func (s *Store) Kinds() []Kind {
	var kinds []Kind
	for _, kind := range s.snapshot() {
		if kind.Enabled {
			kinds = append(kinds, kind.Kind)
		}
	}
	return kinds
}

// Keys returns the keys of the cached objects.
func (s *Store) Keys() []Key {
	var keys []Key
	for _, kind := range s.snapshot() {
		if kind.Enabled {
			for _, obj := range kind.objects.List() {
				keys = append(keys, kind.keyOf(obj))
			}
		}
	}
	return keys
}

// SystemNamespace returns the system namespace, or nil.
func (s *Store) SystemNamespace() *unstructured.Unstructured {
	return s.system.Get("", s.opts.Namespace).whole()
}

func (s *Store) snapshot() map[schema.GroupKind]*watchedKind {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.kinds
}

func (s *Store) syncKinds(ctx context.Context) error {
	before, after := s.snapshot(), map[schema.GroupKind]*watchedKind{}
	var starts []func()
	for target, kind := range s.configuredKinds(ctx) {
		if old := before[target]; old != nil && old.Kind == kind {
			after[target] = old
			continue
		}
		watchCtx, stop := context.WithCancel(ctx)
		next := &watchedKind{Kind: kind, stop: stop}
		if kind.watched() {
			next.objects = s.newObjectWatch(kind)
			starts = append(starts, func() { next.objects.Start(watchCtx, &s.running) })
		}
		after[target] = next
	}
	s.mu.Lock()
	s.kinds = after
	s.mu.Unlock()
	s.listener.KindsChanged()
	for _, start := range starts {
		start()
	}
	for target, old := range before {
		if after[target] == old {
			continue
		}
		old.stop()
		if old.objects != nil {
			for _, obj := range old.objects.List() {
				s.objectChanged(old.Kind, obj, nil)
			}
		}
	}
	return s.releaseDeletedConfigs(ctx)
}

// configuredKinds lets the oldest config win where two have one target or one federated resource.
func (s *Store) configuredKinds(ctx context.Context) map[schema.GroupKind]Kind {
	kinds := map[schema.GroupKind]Kind{}
	for _, config := range slices.SortedFunc(slices.Values(s.typeConfigs()), oldestFirst) {
		if config.GetDeletionTimestamp() != nil {
			continue
		}
		kind, err := kindOf(config)
		for target, older := range kinds {
			if target == kind.Target.GroupKind() || older.Federated.GroupResource() == kind.Federated.GroupResource() {
				err = errors.New("an older one has the same target or federated type")
			}
		}
		if err != nil {
			logr.FromContextOrDiscard(ctx).Error(err, "Ignoring a FederatedTypeConfig", "name", config.GetName())
			continue
		}
		kinds[kind.Target.GroupKind()] = kind
	}
	return kinds
}

func (s *Store) typeConfigs() (configs []*unstructured.Unstructured) {
	for _, config := range s.configs.List() {
		configs = append(configs, config.whole())
	}
	return configs
}

func oldestFirst(a, b *unstructured.Unstructured) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}

// releaseDeletedConfigs removes KubeFed's finalizer, which nobody else would.
func (s *Store) releaseDeletedConfigs(ctx context.Context) error {
	var errs []error
	for _, config := range s.typeConfigs() {
		if !s.opts.ReadOnly && config.GetDeletionTimestamp() != nil && slices.Contains(config.GetFinalizers(), typeConfigFinalizer) {
			_, err := patchMetadata(ctx, s.opts.Metadata.Resource(typeConfigs), config, metadataPatch{Finalizers: finalizersWithout(config, typeConfigFinalizer)})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *Store) newObjectWatch(kind Kind) *watcher {
	var scope metav1.ListOptions
	// Every shard needs every FederatedNamespace, as the gate of its own objects.
	if kind.Target.GroupKind() != NamespaceKind {
		scope.LabelSelector = s.opts.Shard.String()
	}
	return newWatcher(s.client.Resource(kind.Federated), scope,
		func(before, after *cached) { s.objectChanged(kind, before, after) })
}

func (s *Store) objectChanged(kind Kind, before, after *cached) {
	key := kind.keyOf(cmp.Or(after, before))
	s.listener.ObjectChanged(key)
	if key.Target != NamespaceKind || revisionOf(before) == revisionOf(after) {
		return
	}
	for _, inner := range s.snapshot() {
		if !inner.Enabled || !inner.Target.Namespaced {
			continue
		}
		for _, obj := range inner.objects.listIn(key.Namespace) {
			s.listener.ObjectChanged(inner.keyOf(obj))
		}
	}
}

func (s *Store) preferenceChanged(before, after *cached) {
	preference := cmp.Or(after, before)
	for _, kind := range s.snapshot() {
		if kind.Enabled && kind.objects.Get(preference.GetNamespace(), preference.GetName()) != nil {
			s.listener.ObjectChanged(kind.keyOf(preference))
		}
	}
}
