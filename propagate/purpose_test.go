package propagate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
)

// These tests have the options that remove on purpose what would be spared.

func TestDeleteDataDeletesAllButWhatIsMarked(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		kept := strings.Replace(volume, "name: disk", `name: disk, annotations: {fedsync.io/keep: "true"}`, 1)
		s.sync(named("stays")+claim+claimingSet+kept, pruning)
		s.sync(named("stays"), propagate.SyncOptions{Prune: true, DeleteData: true})
		assert.Equal(s, "stays=Unchanged disk=Released data=Deleted db=Deleted", s.actions())
	})
}

func TestDeleteDataFinishesWhatADeletionHasReleased(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		const ours = databaseCRD + teamNamespace
		s.sync(ours, propagate.SyncOptions{})
		s.create(database("team"))
		require.Equal(s, "databases.example.com=Released team=Released", s.delete(ours, propagate.DeleteOptions{}))
		assert.Equal(s, "databases.example.com=Skipped team=Skipped", s.delete(ours, propagate.DeleteOptions{}))
		assert.Equal(s, "databases.example.com=Deleted team=Deleted", s.delete(ours, propagate.DeleteOptions{DeleteData: true}))
	})
}

func TestAKeptClaimKeepsItsNamespaceFromDeleteData(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(teamNamespace, propagate.SyncOptions{})
		s.create(strings.Replace(claim, "namespace: shop", `namespace: team, annotations: {fedsync.io/keep: "true"}`, 1))
		assert.Equal(s, "team=Released", s.delete(teamNamespace, propagate.DeleteOptions{DeleteData: true}))
	})
}

func TestStrictLabelsHoldsAClusterThatLacksAKey(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(placedBy("clusterSelector: {}"))
		s.members[0].Labels["tier"] = "prod"
		s.restart(propagate.Options{OptionNames: map[string]string{"Cluster.Labels": "--cluster"}})
		onProd, strict := placedBy("clusterSelector: {matchLabels: {tier: prod}}"), propagate.SyncOptions{StrictLabels: true}
		assert.Equal(s, "a=Unchanged b=RemovalLimit", s.sync(onProd, strict))
		assert.Contains(s, s.lastDetail(), `no label "tier"; if it is to go, give the cluster a value for that label, in --cluster`)

		s.members[1].Labels["tier"] = "lab"
		s.restart(propagate.Options{})
		assert.Equal(s, "a=Unchanged b=Deselected", s.sync(onProd, strict))
	})
}
