package plan

import (
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// A run without watches stops reading a copy once that is healthy. It may fail again while
// the others are awaited, so this file has it looked at before a rollout goes further.

// recheck is how a rollout stands with those looks.
type recheck struct {
	// at is when they were last asked for before a turn.
	at time.Time
	// hasHeldTurn is set until a turn has been given since, so that slow looks cannot hold all turns.
	hasHeldTurn bool
}

// recheckIfAdvancing follows the choice of a rollout's open wave.
func (p *Planner) recheckIfAdvancing(r *rollout, wasOpen int, now time.Time) {
	if p.opts.Watched || p.opts.Wait == 0 || p.willRollBack || p.interruption != nil {
		return
	}
	// The end of a soak has had its own looks.
	opensWave := r.open > wasOpen && r.Soak == 0 && r.waitingAfter(wasOpen) > 0
	if opensWave {
		p.recheckWorkloads(r.waves[:r.open], now)
	}

	open := r.waves[r.open]
	isTurnDue := r.IsPaced() && open.inLine.count > 0 && r.hasRoom(open)
	if isTurnDue && !r.recheck.hasHeldTurn && now.Sub(r.recheck.at) >= freshFor/2 {
		r.recheck = recheck{at: now, hasHeldTurn: true}
		p.recheckWorkloads(r.waves[:r.open+1], now.Add(-freshFor/2))
	}
}

// recheckWorkloads asks for a look at the healthy workloads that were last seen before some time.
func (p *Planner) recheckWorkloads(waves []*wave, before time.Time) {
	isStale := func(t *task) bool {
		isHealthy := t.phase == settled && !t.isRunning && t.evidence.why == ""
		mayRelapse := t.Stage >= kinds.Workloads && !decide.RunsOnce(t.Input)
		return isHealthy && mayRelapse && t.evidence.seenAt.Before(before)
	}
	for _, w := range waves {
		for _, s := range w.participants {
			if s.cluster == nil || s.isPassedOver() {
				continue
			}
			p.lookAgain(s, due, func(t *task) bool {
				if !isStale(t) {
					return false
				}
				t.isRechecked = true
				return true
			})
		}
	}
}

// followRecheck has a copy that has relapsed placed and awaited again. It does so once, since a flapping copy must not keep a run for ever.
func (t *task) followRecheck() {
	hasRelapsed := t.isRechecked && t.evidence.why != ""
	t.isRechecked = false
	if hasRelapsed && !t.hasHadSecondWait && !t.cluster.isPassive {
		t.hasHadSecondWait = true
		t.reopen()
	}
}
