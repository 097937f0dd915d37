package engine

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

func TestAStatusWaitsForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var obj object
		assert.True(t, obj.keepsWaiting(maxYield))
		<-time.After(maxYield)
		assert.False(t, obj.keepsWaiting(maxYield))
		assert.True(t, obj.keepsWaiting(patience))

		assert.False(t, obj.keepsWaiting(0))
		assert.True(t, obj.keepsWaiting(maxYield), "the next wait starts anew")
	})
}

func TestObserveGivesEachClusterItsCode(t *testing.T) {
	e := &Engine{opts: Options{Confirmation: "confirm", Hub: hub.Options{Namespace: "system"}, Fleet: fleet.Options{MaxRemovals: new(5)}}}
	placed := health.Summary{Selected: 1}
	seen := e.observe(&hub.Inputs{Object: &unstructured.Unstructured{}}, loaded{}, fleet.Status{
		Clusters: []fleet.ClusterStatus{{Name: "down", Summary: placed}, {Name: "gone"}, {Name: "it's held"}, {Name: "slow", Pending: true, Summary: placed}},
		Results: []propagate.Result{
			{Cluster: "down", Action: propagate.Failed, Reason: propagate.ReasonUnreachable, Err: errors.New("words that vary")},
			{Cluster: "gone", Action: propagate.Deleted},
			{Cluster: "it's held", Action: propagate.Skipped, Reason: propagate.ReasonRemovalLimit},
		},
	})
	var codes []status.Code
	for _, c := range seen.Copies {
		codes = append(codes, c.Status)
	}
	assert.Equal(t, []status.Code{status.ClusterNotReady, status.RemovalHeld, status.Pending}, codes)
	assert.Equal(t, "the cluster is not ready", seen.Copies[0].Message)
	assert.Contains(t, seen.Copies[1].Message, `kubectl annotate --overwrite namespace system 'confirm=it'\''s held'`)
}
