package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const failoverAfter = 6 * time.Second

// outage is a controller whose members can be cut off, with a split Deployment and a ConfigMap that picks two.
type outage struct {
	*scene
	*process
	relays []*fleet.Relay
	// picks is where the ConfigMap is at first, and lost is one of those members.
	picks []string
	lost  int
}

func newOutage(t *testing.T, flags ...string) *outage {
	t.Parallel()
	o := &outage{scene: newScene(t)}
	contexts := []*fleet.Server{hub}
	for _, member := range members {
		o.relays = append(o.relays, o.relay(member))
		contexts = append(contexts, o.relays[len(o.relays)-1].Server)
	}
	o.connect(contexts...)
	o.federate("Deployment", "web", web("1")+everywhere)
	o.applyTo(hub, o.parse(`{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: %s},
		spec: {targetKind: FederatedDeployment, totalReplicas: 6}}`, o.namespace)...)
	o.federate("ConfigMap", "settings", data("a")+"placement: {clusterSelector: {}, pick: {count: 2}}")
	o.process = o.start(flags...)
	o.awaitReplicas("2", "2", "2")
	await(o.scene, "the picks", "aa", func() string { return strings.Join(o.values(), "") })
	o.picks = o.values()
	o.lost = slices.Index(o.picks, "a")
	return o
}

func (o *outage) values() (values []string) {
	for _, member := range members {
		values = append(values, field(o.get(member, configMaps, "settings"), "data", "value"))
	}
	return values
}

func (o *outage) awaitReplicas(want ...string) {
	o.Helper()
	await(o.scene, "the replicas", want, func() []string { return o.inEach("spec", "replicas") })
}

// assertStill checks, for longer than a failover takes, that nothing has moved.
func (o *outage) assertStill() {
	o.Helper()
	for end := time.Now().Add(failoverAfter + 2*time.Second); time.Now().Before(end); <-time.After(500 * time.Millisecond) {
		assert.Equal(o.scene, o.picks, o.values())
		assert.Equal(o.scene, []string{"1", "1", "1"}, o.inEach("metadata", "generation"))
	}
}

// watchTotal fails the test if the members ever want fewer than six replicas together, until stop is called.
func (o *outage) watchTotal() (stop func()) {
	var mu sync.Mutex
	var watching sync.WaitGroup
	var stops []func()
	replicas := []int64{2, 2, 2}
	for i, member := range members {
		events, err := o.api(member, deployments).Watch(o.Context(), metav1.ListOptions{})
		assert.NoError(o.scene, err)
		stops = append(stops, events.Stop)
		watching.Go(func() {
			for event := range events.ResultChan() {
				if obj, ok := event.Object.(*unstructured.Unstructured); ok {
					mu.Lock()
					replicas[i], _, _ = unstructured.NestedInt64(obj.Object, "spec", "replicas")
					assert.GreaterOrEqual(o.scene, replicas[0]+replicas[1]+replicas[2], int64(6))
					mu.Unlock()
				}
			}
		})
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
		watching.Wait()
	}
}

func TestALostMembersShareGoesToTheOthersAndComesBack(t *testing.T) {
	flag := fmt.Sprint("--failover-after=", failoverAfter)
	o := newOutage(t, flag)
	defer o.watchTotal()()
	o.relays[o.lost].Cut()
	handedOver := []string{"3", "3", "3"}
	handedOver[o.lost] = "2"
	o.awaitReplicas(handedOver...)
	o.awaitValue("settings", "a", members...)
	for i, member := range members {
		if i != o.lost {
			o.becomeHealthy(member)
		}
	}

	o.kill()
	o.process = o.start(flag)
	o.relays[o.lost].Restore()
	await(o.scene, "the stand-in to go", o.picks, o.values)
	assert.Equal(t, handedOver, o.inEach("spec", "replicas"), "the member's own replicas are not healthy yet")
	o.becomeHealthy(members[o.lost])
	o.awaitReplicas("2", "2", "2")
}

func TestFlappingAndTheLossOfHalfTheFleetMoveNothing(t *testing.T) {
	o := newOutage(t, fmt.Sprint("--failover-after=", failoverAfter))
	for end := time.Now().Add(failoverAfter + 2*time.Second); time.Now().Before(end); {
		o.relays[o.lost].Cut()
		o.awaitMetric(2, "fedsync_cluster_ready")
		o.relays[o.lost].Restore()
		o.awaitMetric(3, "fedsync_cluster_ready")
	}
	o.relays[0].Cut()
	o.relays[1].Cut()
	o.awaitMetric(1, "fedsync_cluster_ready")
	o.assertStill()
}

func TestWithoutFailoverALostMemberKeepsItsShare(t *testing.T) {
	o := newOutage(t)
	o.relays[o.lost].Cut()
	o.awaitMetric(2, "fedsync_cluster_ready")
	o.assertStill()
}
