package engine

import (
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/informercache"
)

// lane is the work for one member, over one connection. While the member is not
// ready its workers drop what they get, and [Engine.revisit] queues it all anew.
type lane struct {
	name   string
	member atomic.Pointer[members.Member]
	cache  *informercache.Cache
	queue  queue.Queue[federate.Ref]
	// stop returns once the workers and watches have ended.
	stop func()
	// watched belongs to syncFleet.
	watched sets.Set[schema.GroupVersionResource]
}

func (e *Engine) startLane(ctx context.Context, member members.Member) *lane {
	log := logr.FromContextOrDiscard(ctx).WithValues("cluster", member.Name)
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, log))
	stopped := make(chan struct{})
	l := &lane{name: member.Name, queue: queue.New[federate.Ref](), stop: func() { cancel(); <-stopped }}
	l.member.Store(&member)
	l.cache = informercache.New(member.Client, informercache.Options{
		// Ours and KubeFed's copies both have this label.
		Selector: labels.SelectorFromSet(labels.Set{"kubefed.io/managed": "true"}),
		OnChange: l.queue.Add,
		Logger:   log,
	})
	e.running.Go(func() {
		defer close(stopped)
		defer l.cache.Close()
		l.queue.Run(ctx, e.opts.Workers, func(ctx context.Context, ref federate.Ref) error { return e.step(ctx, l, ref) })
	})
	return l
}

func (l *lane) serves(member members.Member) bool { return l.member.Load().Client == member.Client }

func (l *lane) ready() bool { return l.member.Load().Phase == members.Ready }

// watch has the cache follow these kinds and no others. It follows none during an
// outage, after which old watches would be stale and in a long backoff.
func (l *lane) watch(kinds []hub.Kind) {
	wanted := sets.New[schema.GroupVersionResource]()
	for _, kind := range kinds {
		if l.ready() {
			wanted.Insert(kind.Target.GroupVersionResource())
		}
	}
	for resource := range l.watched.Difference(wanted) {
		l.cache.Forget(resource)
	}
	for resource := range wanted {
		l.cache.Watch(resource)
	}
	l.watched = wanted
}

// cached returns the copy that the cache has, or nil if it has none or cannot tell.
func (l *lane) cached(ctx context.Context, typ federate.Type, ref federate.Ref) *unstructured.Unstructured {
	obj, _ := l.cache.Get(ctx, typ.GroupVersionResource(), ref.Namespace, ref.Name)
	return obj
}
