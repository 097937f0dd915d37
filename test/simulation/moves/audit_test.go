package moves_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

const (
	longestStartup = 20 * time.Second
	// noticeTime is how long nobody can be blamed for counting on a cluster that has just been lost.
	noticeTime = 30 * time.Second
)

// The situations that the runs have to come to.
const (
	shrank           = "a cluster that gave up ready replicas"
	leftCluster      = "a split that left a cluster"
	groupMoved       = "a group that left a cluster"
	grewBesideOutage = "growth while a member was down"
)

var situationOfDeleting = map[string]string{web.Name: leftCluster, settings.Name: groupMoved}

func (s *site) api(ref federate.Ref) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: ref.Group, Version: "v1", Resource: strings.ToLower(ref.Kind) + "s"}
	return s.DirectClient().Resource(resource).Namespace(ref.Namespace)
}

// get returns nil if there is no copy.
func (s *site) get(ref federate.Ref) *unstructured.Unstructured {
	obj, err := s.api(ref).Get(context.Background(), ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return obj
}

func (s *site) wanted(ref federate.Ref) (replicas int64) {
	if obj := s.get(ref); obj != nil {
		replicas, _ = tree.Int(obj.Object, "spec", "replicas")
	}
	return replicas
}

// audit checks each write, and plays the Deployments' controller. Pods go at once, and take some time to come.
func (w *world) audit(s *site) fakecluster.Interceptor {
	return func(_ context.Context, request fakecluster.Request, serve func() error) error {
		if !request.Writes() {
			return serve()
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if err := serve(); err != nil {
			return err
		}
		switch request.Name {
		case web.Name:
			w.scaleLocked(s, web, w.leastTotal)
		case api.Name:
			w.scaleLocked(s, api, picks)
		}
		if situation := situationOfDeleting[request.Name]; request.Verb == "delete" && situation != "" {
			w.reached[situation]++
		}
		w.checkWholeLocked(s)
		return nil
	}
}

func (w *world) checkWholeLocked(s *site) {
	if s.get(api) != nil {
		assert.NotNil(w.t, s.get(settings), "%s has the workload without its ConfigMap", s.name)
	}
}

func (w *world) scaleLocked(s *site, ref federate.Ref, least int64) {
	wanted := s.wanted(ref)
	if wanted < s.ready[ref] {
		s.ready[ref] = wanted
		w.reached[shrank]++
		assert.GreaterOrEqual(w.t, w.readyLocked(ref), least, "%s has dipped by a write to %s: %s", ref.Name, s.name, w.describeLocked())
	}
	w.reportLocked(s, ref)
	if wanted == s.ready[ref] {
		return
	}
	if slices.ContainsFunc(w.sites, func(other *site) bool { return other.isMember && !other.lostAt.IsZero() }) {
		w.reached[grewBesideOutage]++
	}
	time.AfterFunc(s.startup, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		s.ready[ref] = max(s.ready[ref], min(wanted, s.wanted(ref)))
		w.reportLocked(s, ref)
	})
}

func (w *world) readyLocked(ref federate.Ref) (sum int64) {
	for _, s := range w.sites {
		if s.lostAt.IsZero() || time.Since(s.lostAt) < noticeTime {
			sum += s.ready[ref]
		}
	}
	return sum
}

func (w *world) reportLocked(s *site, ref federate.Ref) {
	obj := s.get(ref)
	if obj == nil {
		return
	}
	status := fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%d,"availableReplicas":%[3]d,
		"conditions":[{"type":"Available","status":"True"}]}}`, obj.GetGeneration(), s.wanted(ref), s.ready[ref])
	_, err := s.api(ref).Patch(context.Background(), ref.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	assert.NoError(w.t, err)
}

// awaitRest waits until the members have the split and the picks that the pure functions give.
func (w *world) awaitRest() {
	for deadline := time.Now().Add(10 * time.Minute); ; w.pass(5 * time.Second) {
		want, got := w.compare()
		if maps.Equal(want, got) {
			break
		}
		if time.Now().After(deadline) {
			require.Equal(w.t, want, got)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leastTotal = w.total
}

// compare returns the ready replicas of each copy, as they should be and as they are.
func (w *world) compare() (want, got map[string]int64) {
	resources, members := w.input()
	w.mu.Lock()
	defer w.mu.Unlock()
	want = map[string]int64{}
	got = map[string]int64{}
	var clusters []federate.Cluster
	var holders []string
	for _, s := range members {
		clusters = append(clusters, federate.Cluster{Name: s.name, Labels: s.labels()})
		if s.get(api) != nil {
			holders = append(holders, s.name)
		}
		for _, ref := range []federate.Ref{web, api, settings} {
			if s.get(ref) != nil {
				got[ref.Name+" in "+s.name] = s.ready[ref]
			}
		}
	}
	for _, resource := range resources {
		for name, replicas := range resource.Schedule(clusters, federate.ScheduleOptions{Holders: holders}) {
			if resource.Ref() == api {
				replicas = 1
			}
			want[resource.Ref().Name+" in "+name] = int64(replicas)
		}
	}
	return want, got
}
