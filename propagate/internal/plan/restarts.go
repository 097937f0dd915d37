package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file has workloads follow the changes to their configuration. Package decide has what is written for that.

// restarts links the workloads of one cluster to the ConfigMaps and Secrets that they restart for. The zero value has no link.
type restarts struct {
	configOf, usersOf map[*task][]*task
}

func (r *restarts) add(workload, config *task) {
	if r.configOf == nil {
		r.configOf = map[*task][]*task{}
		r.usersOf = map[*task][]*task{}
	}
	r.configOf[workload] = append(r.configOf[workload], config)
	r.usersOf[config] = append(r.usersOf[config], workload)
}

func (r *restarts) involves(t *task) bool { return len(r.configOf[t])+len(r.usersOf[t]) > 0 }

// restartFinder links all clusters. It renders a workload once for those that get the same object.
type restartFinder struct {
	*Planner
	// mayFind is set if there can be any configuration, and byDefault if any may have waves.
	mayFind, byDefault bool
	found              map[variant]usedConfig
}

type variant struct {
	*object
	name string
}

// usedConfig is what a workload restarts for: in its own revision, and perhaps in others.
type usedConfig struct {
	own     []*object
	outside *outsideConfig
}

func (p *Planner) newRestartFinder() restartFinder {
	hasConfig := slices.ContainsFunc(p.Resources, func(r *federate.Resource) bool { return kinds.IsConfiguration(r.Ref().GroupKind()) })
	return restartFinder{
		Planner:   p,
		mayFind:   hasConfig || p.opts.HasNeighbours,
		byDefault: p.opts.HasNeighbours || slices.ContainsFunc(p.Resources, p.Revision.hasWaves),
		found:     map[variant]usedConfig{},
	}
}

func (f restartFinder) link(c *cluster) {
	if !f.mayFind {
		return
	}
	for _, t := range c.tasks {
		if t.purpose != toPlace || t.Stage < kinds.Workloads {
			continue
		}
		used := f.configOf(t)
		t.outside = used.outside
		for _, o := range used.own {
			if config := c.task(o); config != nil && config.purpose == toPlace {
				c.restarts.add(t, config)
			}
		}
	}
}

func (f restartFinder) configOf(t *task) usedConfig {
	key := variant{t.object, t.target.Variant}
	used, isKnown := f.found[key]
	if isKnown {
		return used
	}
	refs, isAskedFor := inside.Of(t.Input).RestartsFor(t.cluster.Cluster, f.byDefault)
	isWanted := isAskedFor || f.Revision.hasWaves(t.Input)
	for _, ref := range refs {
		switch o := f.object(ref); {
		case o != nil && o.Input != nil:
			if isWanted || f.Revision.hasWaves(o.Input) {
				used.own = append(used.own, o)
			}
		case f.opts.HasNeighbours:
			used.outside = cmp.Or(used.outside, &outsideConfig{isWanted: isWanted})
			used.outside.refs = append(used.outside.refs, ref)
		}
	}
	f.found[key] = used
	return used
}

// orderRestarts has a workload wait for configuration that comes after something else, so that it restarts only once.
func (c *cluster) orderRestarts() {
	if len(c.order.After) == 0 {
		return
	}
	for _, workload := range c.tasks {
		for _, config := range c.restarts.configOf[workload] {
			c.order.Follow(workload.Ref, config.Ref)
		}
	}
}

// addWitnesses has a rollout of configuration go by the workloads that try it, too.
func (c *cluster) addWitnesses() {
	for _, config := range c.tasks {
		for _, workload := range c.restarts.usersOf[config] {
			if config.participant == nil || workload.rollout == config.rollout {
				continue
			}
			// Two rollouts that only take turns could wait for each other.
			if workload.rollout == nil || len(config.rollout.Waves) > 0 {
				config.participant.tasks = append(config.participant.tasks, workload)
			}
		}
	}
}

// awaitsOwnWave reports whether a workload's own waves keep it from trying its configuration.
// It is no witness then, since the two rollouts could wait for each other.
func (t *task) awaitsOwnWave() bool {
	s := t.participant
	return s != nil && t.phase == gated && s.wave.index > s.rollout.open
}

// changesFor returns the latest known change to each object that a workload restarts for.
func (p *Planner) changesFor(t *task) (changes map[federate.Ref]string) {
	add := func(config *task) {
		if config == nil || config.change == "" {
			return
		}
		if changes == nil {
			changes = map[federate.Ref]string{}
		}
		changes[config.Ref] = config.change
	}
	for _, config := range t.cluster.restarts.configOf[t] {
		add(config)
	}
	for _, config := range p.outsideConfigOf(t) {
		add(config)
	}
	return changes
}

// hasUnwrittenConfig reports whether a workload's health says nothing yet about configuration that follows another rollout.
func (p *Planner) hasUnwrittenConfig(t *task) bool {
	hasFailedApart := func(config *task) bool { return config.rollout != t.rollout && config.hasFailedWrite() }
	if slices.ContainsFunc(t.cluster.restarts.configOf[t], hasFailedApart) {
		return true
	}
	_, isPending := p.pendingConfig(t)
	return isPending
}

// awaitsConfig reports whether a workload may yet have to restart.
func (t *task) awaitsConfig() bool {
	return slices.ContainsFunc(t.cluster.restarts.configOf[t], func(config *task) bool {
		return config.phase == unseen || config.evidence.marks.has(outdated)
	})
}

// followChanges has the workloads placed again whose configuration a step has found changed.
func (p *Planner) followChanges(ended step, report *work.Report) {
	if ended.op != work.Place && ended.op != work.Look {
		return
	}
	for i, config := range ended.tasks {
		seen := report.Observations[i].Details
		if config == nil || seen == nil || seen.Change == "" || seen.Change == config.change {
			continue
		}
		config.change = seen.Change
		for _, workload := range config.cluster.restarts.usersOf[config] {
			workload.reopen()
		}
		for _, workload := range p.outsideUsersOf(config) {
			workload.reopen()
		}
	}
}

// reopen has a placement start again as if it had not been seen. It keeps what it takes to revert it.
func (t *task) reopen() {
	if t.isRunning {
		// Only a neighbour's news comes during a step.
		t.isSuperseded = true
		return
	}
	if t.phase == unseen || t.phase == gated {
		return
	}
	t.phase = unseen
	t.wasDone = false
	t.isReported = false
	t.deadline = time.Time{}
	if t.cluster.isPassive {
		t.need = max(t.need, due)
	}
}
