package decide_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

var waves = decide.Waves{labels.Set{"ring": "canary"}.AsSelector(), labels.Set{"ring": "early"}.AsSelector()}

// fleetOf returns clusters that are each named after their ring.
func fleetOf(rings string) (fleet []federate.Cluster) {
	for ring := range strings.FieldsSeq(rings) {
		fleet = append(fleet, federate.Cluster{Name: ring, Labels: map[string]string{"ring": ring}})
	}
	return fleet
}

func TestEmptyWaves(t *testing.T) {
	for _, c := range []struct {
		rings            string
		allowed, blocked bool
		warnings         []string
	}{
		{rings: "canary early"},
		{rings: "canary rest", warnings: []string{"wave 2 (ring=early) has no cluster"}},
		{rings: "early rest", blocked: true, warnings: []string{"wave 1 (ring=canary) has no cluster"}},
		{rings: "early rest", allowed: true, warnings: []string{"wave 1 (ring=canary) has no cluster"}},
	} {
		obstacle, warnings := waves.CheckEmpty(fleetOf(c.rings), c.allowed)
		assert.Equal(t, c.blocked, obstacle != "", c)
		assert.Equal(t, c.warnings, warnings, c)
	}
}

func TestPlacementAcrossWaves(t *testing.T) {
	for _, c := range []struct {
		rings, placed                string
		placesAfterFirst, skipsFirst bool
	}{
		{"canary rest", "canary rest", true, false},
		{"canary rest", "canary", false, false},
		{"canary rest", "rest", true, true},
		{"canary rest", "", false, false},
		{"rest", "rest", true, false},
	} {
		resource, err := federate.New(fixture.Object(t, configMap), federate.Spec{Placement: federate.OnClusters(strings.Fields(c.placed)...)}, federate.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.placesAfterFirst, waves.PlacesAfter(0, resource, fleetOf(c.rings)), c)
		assert.Equal(t, c.skipsFirst, waves.SkipsFirst(resource, fleetOf(c.rings)), c)
	}
}

func TestWhatKeepsAGateShut(t *testing.T) {
	updated, healthy := outcome.Outcome{Action: outcome.Updated}, health.Result{Status: health.Healthy}
	for name, c := range map[string]struct {
		result outcome.Outcome
		state  health.Result
		want   string
	}{
		"current and healthy": {updated, healthy, ""},
		"a Job that has run":  {outcome.Skip(outcome.Expired, ""), healthy, ""},
		"progressing":         {updated, health.Result{Status: health.Progressing, Message: "0 of 1"}, "is Progressing: 0 of 1"},
		"failed":              {updated, health.Result{Status: health.Failed}, "is Failed"},
		"healthy, but old":    {failed(outcome.Invalid), healthy, "is Failed (Invalid): no"},
		"ignored":             {outcome.Skip(outcome.Ignored, ""), healthy, "is Skipped (Ignored)"},
		"unreachable":         {failed(outcome.Unreachable), healthy, "is Failed (Unreachable)"},
	} {
		assert.Equal(t, c.want, decide.WhyPlacementBlocks(c.result, c.state), name)
	}
}

func TestOnlyARepairNeedsNoOpenGate(t *testing.T) {
	failedRepair := failed(outcome.Forbidden)
	failedRepair.Repair = true
	for name, c := range map[string]struct {
		tried outcome.Outcome
		want  bool
	}{
		"unchanged":       {outcome.Outcome{Action: outcome.Unchanged}, false},
		"repaired":        {outcome.Outcome{Action: outcome.Updated, Repair: true}, false},
		"a failed repair": {failedRepair, false},
		"a new revision":  {outcome.Skip(outcome.WaveWaiting, ""), true},
		"no CRD yet":      {failed(outcome.KindNotServed), true},
	} {
		assert.Equal(t, c.want, decide.NeedsOpenGate(c.tried), name)
	}
}
