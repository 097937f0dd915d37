package workload_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
)

// Every ratio in the benchmarks rests on this.
func TestBareClientSendsOnlyTheWrites(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{})
	members := fleet.Fleet{{Name: "m1", Client: cluster.Client()}}
	require.NoError(t, workload.Create(t.Context(), members, workload.Deployments("default", 20, 1)))
	require.NoError(t, workload.Update(t.Context(), members, workload.Deployments("default", 20, 2)))

	verbs := map[string]int{}
	for _, request := range cluster.TakeRequests() {
		verbs[request.Verb]++
	}
	assert.Equal(t, map[string]int{"create": 20, "update": 20}, verbs)
}
