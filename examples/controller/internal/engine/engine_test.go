package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

func TestAStatusWaitsForASlowMemberForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var obj object
		assert.Equal(t, patience, obj.leftOfPatience(true))
		<-time.After(patience)
		assert.Zero(t, obj.leftOfPatience(true))

		assert.Zero(t, obj.leftOfPatience(false))
		assert.Equal(t, patience, obj.leftOfPatience(true), "the next wait starts anew")
	})
}

func TestManyClustersNewsIsReportedTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		obj := object{key: hub.Key{Name: "shop"}}
		f := wideFleet(t, obj.key.String(), 100)
		reached := milestone{revision: "1", isDone: true}
		reports := 0
		for i := range 100 {
			if obj.awaitsTurn(reached) <= 0 && obj.turnToReport(f, reached, fmt.Append(nil, i)) == 0 {
				reports++
			}
			<-time.After(25 * time.Millisecond)
		}
		assert.Equal(t, 3, reports)
		assert.Equal(t, time.Second/2, obj.awaitsTurn(reached))
		reached.isHealthy = true
		assert.Zero(t, obj.awaitsTurn(reached))
		assert.Zero(t, obj.turnToReport(f, reached, []byte("healthy")), "the end does not wait")
		reached.revision = "2"
		assert.Zero(t, obj.turnToReport(f, reached, []byte("new")))
	})
}

// wideFleet returns a running Fleet with one bundle in many members.
func wideFleet(t *testing.T, key string, width int) *fleet.Fleet {
	f, err := fleet.New(fleet.Options{})
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- f.Start(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	members := make([]fleet.Member, width)
	for i := range members {
		members[i] = fleet.Member{Name: fmt.Sprint("member-", i), Client: fakecluster.New(fakecluster.Options{}).Client()}
	}
	require.NoError(t, f.SetMembers(members))
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": "shop"}}}
	resource, err := federate.New(namespace, federate.Spec{Placement: federate.Everywhere()}, federate.Options{})
	require.NoError(t, err)
	require.NoError(t, f.Put(fleet.Bundle{Key: key, Resources: []*federate.Resource{resource}}))
	synctest.Wait()
	return f
}

func TestReportsYieldToWritesForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b bursts
		waited := func() time.Duration {
			began := time.Now()
			b.awaitLull(t.Context())
			return time.Since(began)
		}
		assert.Zero(t, waited())
		b.noteWrite()
		assert.Equal(t, lull, waited())
		b.noteAllReported()

		b.noteWrite()
		go wait.UntilWithContext(t.Context(), func(context.Context) { b.noteWrite() }, lull/3)
		assert.Equal(t, maxYield, waited())
		assert.Zero(t, waited(), "the reports behind the first have waited too")
		b.noteAllReported()
		assert.Equal(t, maxYield, waited())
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

func TestReportsThatWaitTogetherShareOneDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b bursts
		b.noteWrite()
		go wait.UntilWithContext(t.Context(), func(context.Context) { b.noteWrite() }, lull/3)
		began := time.Now()
		var workers sync.WaitGroup
		for range 6 {
			workers.Go(func() {
				b.awaitLull(t.Context())
				b.noteAllReported()
			})
		}
		workers.Wait()
		assert.Equal(t, maxYield, time.Since(began))
	})
}
