package plan_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/test/fixture"
)

// Each cluster's copy is one letter. Small ones have an earlier revision, and capitals this one.
const (
	oldHealthy, oldProgressing, oldFailed = 'h', 'p', 'f'
	newProgressing                        = 'P'
	unreachable                           = 'x'
)

var healthOf = map[byte]health.Status{
	oldHealthy: health.Healthy, oldProgressing: health.Progressing, oldFailed: health.Failed,
	'H': health.Healthy, newProgressing: health.Progressing, 'F': health.Failed,
}

// rollout plays the engine for one object. Its first two clusters are the canaries.
type rollout struct {
	*plan.Planner
	copies []byte
	now    time.Time
	random *rand.Rand
}

func nameOf(index int) string { return fmt.Sprint(index) }

func newRollout(t *testing.T, copies string, pacing federate.Pacing, seed uint64) *rollout {
	members := make([]federate.Cluster, len(copies))
	for i := range members {
		members[i] = federate.Cluster{Name: nameOf(i), Labels: map[string]string{"canary": fmt.Sprint(i < 2)}}
	}
	rules := decide.Rollout{Waves: decide.Waves{labels.Set{"canary": "true"}.AsSelector()}, Pacing: pacing}
	revision := plan.NewRevision(fixture.Resources(t, fixture.ConfigMaps(1, "a")), rules, decide.Policy{})
	planner, err := plan.New(plan.Situation{Revision: revision, Members: members, Scope: members}, plan.Options{Watched: true, Retries: true})
	require.NoError(t, err)
	r := &rollout{Planner: planner, copies: []byte(copies), now: time.Unix(1000, 0), random: rand.New(rand.NewPCG(seed, 0))}
	r.Start(nil, nil, r.now)
	for i, letter := range r.copies {
		if letter == unreachable {
			r.SetOutage(nameOf(i), assert.AnError, r.now)
		}
	}
	return r
}

// settle does the steps of the clusters that are woken, in a random order, and returns the copies.
func (r *rollout) settle() string {
	for ready := r.TakeNews().Ready; len(ready) > 0; ready = r.TakeNews().Ready {
		r.random.Shuffle(len(ready), func(i, j int) { ready[i], ready[j] = ready[j], ready[i] })
		for _, name := range ready {
			if w, _ := r.Next(name, r.now); w != nil {
				seen := r.carryOut(&r.copies[name[0]-'0'], w.Tasks[0].Gate)
				r.Observe(name, &work.Report{Observations: []work.Observation{seen}}, r.now)
			}
		}
	}
	return string(r.copies)
}

func (r *rollout) carryOut(letter *byte, gate decide.Wait) work.Observation {
	seen := work.Observation{Outcome: outcome.Outcome{Action: outcome.Unchanged}, Details: &work.Details{Content: 1}}
	isOld := *letter >= 'a'
	switch {
	case isOld && gate.Reason != "":
		seen.Outcome = outcome.Skip(gate.Reason, gate.Message)
		seen.IsOutdated = true
	case isOld:
		*letter = newProgressing
		seen.Action = outcome.Updated
	}
	seen.Object = &unstructured.Unstructured{}
	seen.Health.Status = healthOf[*letter]
	return seen
}

func TestWhoMayGoNext(t *testing.T) {
	one := intstr.FromInt32(1)
	two := intstr.FromInt32(2)
	for name, c := range map[string]struct {
		pacing        federate.Pacing
		before, after string
	}{
		"the canaries go first":                    {federate.Pacing{}, "hhhhh", "PPhhh"},
		"all canaries have to be healthy":          {federate.Pacing{}, "HPhhh", "HPhhh"},
		"and then the rest goes at once":           {federate.Pacing{}, "HHhhh", "HHPPP"},
		"a dead canary shuts the gate":             {federate.Pacing{MaxFailures: one}, "Hxhhh", "Hxhhh"},
		"a fix waits for the earlier waves":        {federate.Pacing{}, "HPfhh", "HPfhh"},
		"a stop":                                   {federate.Pacing{StopAfterWave: 1}, "HHhhh", "HHhhh"},
		"a soak":                                   {federate.Pacing{Soak: time.Hour}, "HHhhh", "HHhhh"},
		"turns go by name":                         {federate.Pacing{MaxInFlight: two}, "HHhhh", "HHPPh"},
		"one that is under way takes room":         {federate.Pacing{MaxInFlight: two}, "HHhhP", "HHPhP"},
		"an unhealthy one goes first":              {federate.Pacing{MaxInFlight: one}, "HHhhp", "HHhhP"},
		"a broken one needs no turn":               {federate.Pacing{MaxInFlight: one}, "HHPhf", "HHPhP"},
		"a dead one takes room":                    {federate.Pacing{MaxInFlight: one}, "HHxhh", "HHxhh"},
		"unless it is tolerated":                   {federate.Pacing{MaxInFlight: one, MaxFailures: one}, "HHxhh", "HHxPh"},
		"too many failures spare the healthy ones": {federate.Pacing{MaxInFlight: two}, "HHFhh", "HHFhh"},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				require.Equal(t, c.after, newRollout(t, c.before, c.pacing, seed).settle(), "seed %d", seed)
			}
		})
	}
}

func TestTheSameCauseIsNamedInAnyOrder(t *testing.T) {
	for seed := range uint64(20) {
		r := newRollout(t, "PFhh", federate.Pacing{}, seed)
		r.settle()
		assert.Contains(t, r.Progress()[0].WaitsFor, " in 1 is Failed")
	}
}

func TestARelapseStartsASoakAgain(t *testing.T) {
	r := newRollout(t, "HHh", federate.Pacing{Soak: time.Hour}, 0)
	r.settle()
	r.now = r.now.Add(time.Minute)
	for _, letter := range []byte{newProgressing, 'H'} {
		r.copies[1] = letter
		r.Doubt(nameOf(1), r.now)
		r.settle()
	}
	require.Equal(t, r.now.Add(time.Hour), r.Alarm())
	r.now = r.Alarm()
	r.Tick(r.now)
	assert.Equal(t, "HHP", r.settle())
}
