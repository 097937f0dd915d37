package plan

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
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
	hasConfig, hasAnyWaves bool
	found                  map[variant][]*object
}

type variant struct {
	*object
	name string
}

func (p *Planner) newRestartFinder() restartFinder {
	input := p.objects[:len(p.Resources)]
	return restartFinder{
		Planner:     p,
		hasConfig:   slices.ContainsFunc(input, func(o *object) bool { return kinds.IsConfiguration(o.GroupKind()) }),
		hasAnyWaves: slices.ContainsFunc(input, p.hasWaves),
		found:       map[variant][]*object{},
	}
}

// hasWaves is also true in a plan, which follows none and still shows the restarts.
func (p *Planner) hasWaves(o *object) bool {
	return len(p.Revision.Rollout.Waves) > 0 || len(o.Input.Waves()) > 0
}

func (f restartFinder) link(c *cluster) {
	if !f.hasConfig {
		return
	}
	for _, t := range c.tasks {
		if t.purpose != toPlace || t.Stage < kinds.Workloads {
			continue
		}
		for _, o := range f.configOf(t) {
			if config := c.task(o); config != nil && config.purpose == toPlace {
				c.restarts.add(t, config)
			}
		}
	}
}

func (f restartFinder) configOf(t *task) []*object {
	key := variant{t.object, t.target.Variant}
	config, isKnown := f.found[key]
	if isKnown {
		return config
	}
	refs, isAskedFor := t.Input.RestartsFor(t.cluster.Cluster, f.hasAnyWaves)
	for _, ref := range refs {
		o := f.object(ref)
		if o == nil || o.Input == nil {
			continue
		}
		if isAskedFor || f.hasWaves(o) || f.hasWaves(t.object) {
			config = append(config, o)
		}
	}
	f.found[key] = config
	return config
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

// addWitnesses has a rollout of configuration alone go by the workloads that try it. One that has a
// rollout of its own does not count, since the two could wait for each other.
func (c *cluster) addWitnesses() {
	for _, config := range c.tasks {
		for _, workload := range c.restarts.usersOf[config] {
			if config.participant != nil && workload.rollout == nil {
				config.participant.tasks = append(config.participant.tasks, workload)
			}
		}
	}
}

// changesFor returns the latest known change to each object that a workload restarts for.
func (t *task) changesFor() (changes map[federate.Ref]string) {
	for _, config := range t.cluster.restarts.configOf[t] {
		if config.change == "" {
			continue
		}
		if changes == nil {
			changes = map[federate.Ref]string{}
		}
		changes[config.Ref] = config.change
	}
	return changes
}

// awaitsConfig reports whether a workload may yet have to restart.
func (t *task) awaitsConfig() bool {
	return slices.ContainsFunc(t.cluster.restarts.configOf[t], func(config *task) bool {
		return config.phase == unseen || config.evidence.marks.has(outdated)
	})
}

// followChanges has the workloads placed again whose configuration a step has found changed.
func (c *cluster) followChanges(ended step, report *work.Report) {
	if c.restarts.usersOf == nil {
		return
	}
	for i, config := range ended.tasks {
		if len(c.restarts.usersOf[config]) == 0 {
			continue
		}
		change := report.Observations[i].Change
		if change == "" || change == config.change {
			continue
		}
		config.change = change
		for _, workload := range c.restarts.usersOf[config] {
			workload.reopen()
		}
	}
}

// reopen has a workload start again as if it had not been seen. It keeps what it takes to revert it.
func (t *task) reopen() {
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
