package federate_test

import (
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestSplitProperties(t *testing.T) {
	number := rapid.OneOf(rapid.Int32Range(0, 12), rapid.Int32Range(0, 12), rapid.Int32Range(0, math.MaxInt32-1))
	for seed := range uint64(20) {
		fixture.Check(t, 1+seed*1_000_003, func(t *rapid.T) {
			split := federate.Split{Total: number.Draw(t, "total"), Clusters: map[string]federate.Share{}}
			var names []string
			var room, minimums int64
			for i := range rapid.IntRange(1, 6).Draw(t, "clusters") {
				share := federate.Share{Weight: number.Draw(t, "weight"), Min: rapid.Int32Range(0, 4).Draw(t, "min")}
				limit := int32(math.MaxInt32)
				if rapid.Bool().Draw(t, "capped") {
					limit = max(share.Min, number.Draw(t, "max"))
					share.Max = &limit
				}
				room, minimums = room+int64(limit), minimums+int64(share.Min)
				names = append(names, strconv.Itoa(i))
				split.Clusters[names[i]] = share
			}
			got := split.Divide("seed", names)
			require.Equal(t, got, split.Divide("seed", rapid.Permutation(names).Draw(t, "order")))
			more := federate.Split{Total: split.Total + 1, Clusters: split.Clusters}.Divide("seed", names)

			var sum int64
			for name, share := range split.Clusters {
				sum += int64(got[name])
				require.GreaterOrEqual(t, more[name], got[name])
				if share.Max != nil {
					require.LessOrEqual(t, got[name], *share.Max)
				}
				if minimums <= int64(split.Total) {
					require.GreaterOrEqual(t, got[name], share.Min)
				} else {
					require.LessOrEqual(t, got[name], share.Min)
				}
			}
			require.Equal(t, min(int64(split.Total), room), sum)
		})
	}
}

func TestSplitFollowsTheWeights(t *testing.T) {
	split := federate.Split{Total: 61, Clusters: map[string]federate.Share{"a": {Weight: 300}, "b": {Weight: 200}, "c": {Min: 1}, "*": {Weight: 100}}}
	assert.Equal(t, map[string]int32{"a": 30, "b": 20, "c": 1, "d": 10}, split.Divide("", []string{"a", "b", "c", "d"}))
}

func TestRemaindersSpreadEvenly(t *testing.T) {
	totals := map[string]int32{}
	for i := range 3000 {
		for name, replicas := range (federate.Split{Total: 4}).Divide("web-"+strconv.Itoa(i), []string{"a", "b", "c"}) {
			totals[name] += replicas
		}
	}
	require.Len(t, totals, 3)
	for _, total := range totals {
		assert.InDelta(t, 4000, total, 100)
	}
}

func TestReplicaSchedulingPreference(t *testing.T) {
	// As KubeFed's scheduler left it.
	scheduled := federated("Deployment", `spec: {retainReplicas: true, template: {spec: {replicas: 1}},
  placement: {clusters: [{name: us}], clusterSelector: {matchLabels: {tier: prod}}},
  overrides: [{clusterName: eu, clusterOverrides: [{path: /spec/replicas, value: 99}]}]}`)
	for spec, want := range map[string]map[string]int64{
		"": {"eu": 3, "us": 3},
		"clusters: {eu: {weight: 2}, '*': {weight: 1}}": {"eu": 4, "us": 2},
		"clusters: {eu: {maxReplicas: 5}}":              {"eu": 5},
		"intersectWithClusterSelector: true":            {"eu": 6},
	} {
		loaded := last(t, scheduled+`---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: it, namespace: shop},
  spec: {targetKind: FederatedDeployment, totalReplicas: 6, `+spec+`}}`)
		_, err := loaded.Render(eu)
		require.ErrorContains(t, err, "call Among")
		assert.Contains(t, loaded.Notes()[0], "follow the weights alone")

		_, reloaded := roundTrip(t, loaded)
		for _, resource := range []*federate.Resource{loaded, reloaded[0]} {
			fleet := []federate.Cluster{eu, us}
			got := map[string]int64{}
			for _, cluster := range fleet {
				if target := resource.Among(fleet).Target(cluster); target.Decision == federate.Place {
					got[cluster.Name], _ = tree.Int(render(t, resource.Among(fleet), cluster).Object, "spec", "replicas")
					assert.False(t, target.RetainReplicas)
				}
			}
			assert.Equal(t, want, got, spec)
		}
	}
}

// docs/from-kubefed.md lists these.
func TestSplitsThatKubeFedMadeDifferently(t *testing.T) {
	four := int32(4)
	capped := federate.Split{Total: 10, Clusters: map[string]federate.Share{"a": {Weight: 1, Max: &four}, "b": {}}}
	assert.Equal(t, map[string]int32{"a": 4, "b": 6}, capped.Divide("shop/web", []string{"a", "b"}))

	skewed := federate.Split{Total: 6, Clusters: map[string]federate.Share{"a": {Weight: 8}, "*": {Weight: 1}}}
	assert.Equal(t, map[string]int32{"a": 4, "b": 1, "c": 1}, skewed.Divide("shop/web", []string{"a", "b", "c"}))
}
