package mishaps_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

const (
	// latency is that of each write and save, so that mishaps come in the middle of work.
	latency = 10 * time.Millisecond
	// startup is how long a Deployment takes to become healthy, or to fail.
	startup = 2 * time.Second
)

var (
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

// site is a cluster, and the entry in the list of members that leads to it.
type site struct {
	*fakecluster.Cluster
	world *world
	// ring is the one that it is meant to be in. Bad revisions fail only where isFragile is set.
	ring      string
	isFragile bool

	name   string
	labels map[string]string
	// droppedAt is zero while it is listed.
	droppedAt time.Time

	isSlow, isBusy, losesReply bool
	// had has the revisions that were ever written here, and unwantedAt when each object was last not wanted.
	had        sets.Set[string]
	unwantedAt map[string]time.Time
}

func (w *world) newSite(index int, ring string) *site {
	s := &site{
		Cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}, MaxRequests: -1}),
		world:   w, ring: ring, isFragile: index == 0, name: fmt.Sprint(ring, "-", index),
		had: sets.New[string](), unwantedAt: map[string]time.Time{},
	}
	s.mend()
	s.Intercept(s.intercept)
	return s
}

func (s *site) isListed() bool { return s.droppedAt.IsZero() }

func (s *site) intercept(ctx context.Context, request fakecluster.Request, serve func() error) error {
	w := s.world
	var delay time.Duration
	var isBusy bool
	w.locked(func() {
		isBusy = s.isBusy
		if request.Verb == "delete" && ctx.Err() == nil {
			w.auditDelete(s, request.Name)
		}
		if s.isSlow {
			delay = 6 * time.Second
		} else if request.Writes() {
			delay = latency
		}
	})
	if isBusy {
		return apierrors.NewTooManyRequests("busy", 1)
	}
	if delay > 0 {
		if err := sleep(ctx, delay); err != nil {
			return err
		}
	}
	if !request.Writes() {
		return serve()
	}
	return s.write(request, serve)
}

func (s *site) write(request fakecluster.Request, serve func() error) error {
	w := s.world
	before := s.get(request.Resource, request.Name)
	if err := serve(); err != nil {
		return err
	}
	after := s.get(request.Resource, request.Name)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes++
	w.tell("    %s: %s %s %s", s.name, request.Verb, request.Name, revisionOf(after))
	if before != nil && after != nil && before.GetLabels()[propagate.LabelSet] != after.GetLabels()[propagate.LabelSet] {
		w.reached[handedOver]++
	}
	if request.Resource == deployments && after != nil {
		w.auditRevision(s, request.Name, revisionOf(after))
		time.AfterFunc(startup, func() { s.runDeployment(request.Name) })
	}
	if s.losesReply {
		s.losesReply = false
		return errors.New("connection reset")
	}
	return nil
}

// runDeployment does nothing if the Deployment has gone.
func (s *site) runDeployment(name string) {
	ref := federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: name}
	if s.isFragile && isBad(revisionOf(s.get(deployments, name))) {
		_ = s.MarkFailed(ref, "it crashes")
	} else {
		_ = s.MarkHealthy(ref)
	}
}

// get returns nil for an object that is not there.
func (s *site) get(resource schema.GroupVersionResource, name string) *unstructured.Unstructured {
	obj, _ := s.DirectClient().Resource(resource).Namespace("shop").Get(context.Background(), name, metav1.GetOptions{})
	return obj
}

// contents returns the revision of each object, by name.
func (s *site) contents() map[string]string {
	all := map[string]string{}
	for _, resource := range []schema.GroupVersionResource{deployments, configMaps} {
		list, err := s.DirectClient().Resource(resource).Namespace("shop").List(context.Background(), metav1.ListOptions{})
		require.NoError(s.world.t, err)
		for _, obj := range list.Items {
			all[obj.GetName()] = revisionOf(&obj)
		}
	}
	return all
}

func revisionOf(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	value, _, _ := unstructured.NestedString(obj.Object, "data", "value")
	node, _, _ := unstructured.NestedString(obj.Object, "spec", "template", "spec", "nodeName")
	return value + node
}

func (s *site) mend() {
	s.labels = map[string]string{"tier": "prod", "ring": s.ring}
	s.droppedAt = time.Time{}
	s.isSlow = false
	s.isBusy = false
	s.losesReply = false
	s.Resume()
}

func (s *site) drop() {
	if s.isListed() {
		s.droppedAt = time.Now()
	}
}

func (w *world) mendOne() {
	s := pick(w, w.sites...)
	w.change(s.name+" is mended", s.mend)
}

func (w *world) mendAll() {
	w.stopReplicas(1)
	w.change("all is mended", func() {
		for _, s := range w.sites {
			s.mend()
		}
		for _, a := range w.apps {
			a.err = nil
		}
	})
}

func (w *world) mistypeLabel() {
	s := pick(w, w.sites...)
	key := pick(w, "tier", "ring")
	w.change(s.name+" has a mistyped "+key, func() { s.labels[key] = "typo" })
}

func (w *world) dropMember() {
	s := pick(w, w.sites...)
	w.change(s.name+" drops out of the list", s.drop)
}

func (w *world) dropAllMembers() {
	listed := slices.DeleteFunc(slices.Clone(w.sites), func(s *site) bool { return !s.isListed() })
	w.change("the list is empty", func() {
		for _, s := range listed {
			s.drop()
		}
	})
	w.deleteApp()
	w.pass(time.Second)
	w.change("the list is back", func() {
		for _, s := range listed {
			s.droppedAt = time.Time{}
		}
	})
}

func (w *world) renameMember() {
	s := pick(w, w.sites...)
	w.hasChangedName = true
	w.serial++
	name := fmt.Sprint(s.ring, "-", w.serial)
	w.change(s.name+" is renamed to "+name, func() { s.name = name })
}

func (w *world) swapMembers() {
	w.hasChangedName = true
	first := pick(w, 0, 2)
	a := w.sites[first]
	b := w.sites[first+1]
	w.change(a.name+" and "+b.name+" swap their addresses", func() {
		a.name, b.name = b.name, a.name
		a.labels, b.labels = b.labels, a.labels
	})
}

// replaceCluster spares the fragile site, whose replacement could be healthy with any revision.
func (w *world) replaceCluster() {
	s := pick(w, w.sites[1:]...)
	w.hasHiddenIdentity = true
	w.change(s.name+" is replaced", s.Rebuild)
}

// retireCluster has a cluster go for good, and a new one come.
func (w *world) retireCluster() {
	s := pick(w, w.sites[1:]...)
	w.serial++
	name := fmt.Sprint(s.ring, "-", w.serial)
	w.change(s.name+" is retired, and "+name+" joins", func() {
		s.Rebuild()
		s.name = name
	})
}

func (w *world) breakNetwork() {
	s := pick(w, w.sites...)
	w.hasHiddenIdentity = true
	faults := map[string]func(){"is down": s.TakeDown, "is frozen": s.Freeze, "loses a reply": func() { s.losesReply = true }}
	fault := pick(w, slices.Sorted(maps.Keys(faults))...)
	w.change(s.name+" "+fault, faults[fault])
}

func (w *world) overload() {
	s := pick(w, w.sites...)
	if pick(w, true, false) {
		w.hasHiddenIdentity = true
		w.change(s.name+" answers 429", func() { s.isBusy = true })
	} else {
		w.change(s.name+" is slow", func() { s.isSlow = true })
	}
}

// loseFailedCanary has a revision fail, and then takes the evidence away.
func (w *world) loseFailedCanary() {
	w.releaseBadly()
	w.pass(15 * time.Second)
	w.pass(time.Second)
	s := w.sites[0]
	slips := map[string]func(){"list": s.drop, "wave": func() { s.labels["ring"] = "typo" }, "placement": func() { s.labels["tier"] = "typo" }}
	slip := pick(w, slices.Sorted(maps.Keys(slips))...)
	w.change(s.name+" slips out of its "+slip, slips[slip])
	w.pass(90 * time.Second)
}
