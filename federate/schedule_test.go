package federate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/pick"
	"github.com/fedsync/fedsync/test/fixture"
)

func withSpec(kind, spec string) string {
	return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated" + kind + ", metadata: {name: shop, namespace: shop}, spec: {" + spec + "}}\n"
}

func TestPickAndPacingSurviveARoundTrip(t *testing.T) {
	written, err := fixture.Resources(t, withSpec("ConfigMap", `placement: {clusterSelector: {}, pick: {count: 2, spreadBy: [region], group: shop}},
  rollout: {waves: [{clusterSelector: {}}], maxInFlight: 25%, soak: 90s, maxFailures: 1, stopAfterWave: 2}`))[0].Federated()
	require.NoError(t, err)
	read, err := federate.Load(written, federate.Options{})
	require.NoError(t, err)
	assert.Equal(t, federate.Pick{Count: 2, SpreadBy: []string{"region"}, Group: "shop"}, read[0].Pick())
	assert.Equal(t, federate.Pacing{MaxInFlight: intstr.FromString("25%"), Soak: 90 * time.Second, MaxFailures: intstr.FromInt32(1), StopAfterWave: 2}, read[0].Pacing())
}

func TestBadPicksAndPacingAreRefused(t *testing.T) {
	const waves = "rollout: {waves: [{clusterSelector: {}}], "
	for spec, want := range map[string]string{
		"placement: {pick: {count: 1}}":                                         "needs clusters or a clusterSelector",
		"placement: {clusterSelector: {}, pick: {}}":                            "count must be at least 1",
		"placement: {clusterSelector: {}, pick: {count: 1, spreadBy: ['a=b']}}": "is not the key of a label",
		"placement: {clusterSelector: {}, pick: {count: 1, spreadBy: region}}":  "spec.placement.pick.spreadBy has the wrong type: want a list",
		"rollout: {maxInFlight: 0}":                                             "at least 1",
		"rollout: {maxInFlight: '2'}":                                           "maxInFlight must be a whole number without quotes",
		"rollout: {maxInFlight: 1.5}":                                           "spec.rollout.maxInFlight",
		"rollout: {maxFailures: 101%}":                                          "maxFailures must be",
		"rollout: {soak: 5m}":                                                   "need rollout.waves",
		waves + "soak: 1d}":                                                     "a duration with its unit",
		waves + "soak: 300}":                                                    "spec.rollout.soak",
		waves + "soak: -1s}":                                                    "negative",
		waves + "stopAfterWave: 0}":                                             "counts from 1",
	} {
		_, err := federate.Load(fixture.Objects(t, withSpec("ConfigMap", spec)), federate.Options{})
		assert.ErrorContains(t, err, want, spec)
	}
	_, err := federate.Load(fixture.Objects(t, withSpec("Namespace", "placement: {clusterSelector: {}, pick: {count: 1}}")), federate.Options{})
	assert.ErrorContains(t, err, "a FederatedNamespace cannot have a pick")
}

func TestReplicasAreSplitAmongThePicks(t *testing.T) {
	resource := fixture.Resources(t, withSpec("Deployment", "template: {spec: {paused: true}}, placement: {clusterSelector: {}, pick: {count: 2}}")+`---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: shop, namespace: shop}, spec: {targetKind: FederatedDeployment, totalReplicas: 6}}`)[0]
	fleet := []federate.Cluster{{Name: "a"}, {Name: "b"}, {Name: "c"}}
	assert.Equal(t, federate.Hold, resource.Target(fleet[0]).Decision, "the pick has not been made")

	schedule := inside.Of(resource).Reschedule(fleet, pick.Present{Holders: []string{"b", "c"}, Limits: map[string]int32{"b": 1}})
	assert.Equal(t, map[string]int32{"b": 3, "c": 3}, schedule, "only a rebalance heeds limits")
	assert.Equal(t, "this cluster is not among the 2 that are picked", inside.Of(resource).WithSchedule(schedule).WhyDeselected(fleet[0]))
}

func TestThePicksOfAPolicyAreAGroupUnlessItSaysOtherwise(t *testing.T) {
	groups := func(pick string) (names []string) {
		for _, resource := range fixture.Resources(t, `{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: two}, spec: {placement: {clusterSelector: {}, pick: {`+pick+`}}}}`) {
			names = append(names, resource.Pick().Group)
		}
		return names
	}
	assert.Equal(t, []string{"shop/two", "shop/two"}, groups("count: 2"))
	assert.Equal(t, []string{"own", "own"}, groups("count: 2, group: own"))
	assert.Equal(t, []string{"", ""}, groups("count: 2, separately: true"))
}
