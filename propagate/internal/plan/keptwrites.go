package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// This file finds out which earlier revision a cluster has, and what of it is missing or has drifted.
// It goes by the copies alone, so a history that has missed a revision never takes a cluster back.

// keptWrite is zero for the repair of a copy that has had this version.
type keptWrite uint8

const (
	// toFill is a copy that is missing.
	toFill keptWrite = iota + 1
	// toMakeWhole is a copy of an overtaken revision, in a cluster that got only part of that.
	toMakeWhole
)

// keptLook is what a look has shown of the versions of one copy.
type keptLook struct {
	ref federate.Ref
	// versions are by revision. had has those that the copy has, or had before it drifted.
	versions map[int]keptCopy
	had      sets.Set[int]
	// isIntact is set if it is exactly one of them.
	isIntact, isAbsent, isHealthy bool
	// isMuteSecret is a Secret of ours that differs. Without a record, it does not show which version it had.
	isMuteSecret bool
}

// chooseKeptWrites follows a look.
func (p *Planner) chooseKeptWrites(c *cluster, copies []keptCopy, observations []work.Observation, now time.Time) {
	u := c.upkeep
	isUnread := func(seen work.Observation) bool { return member.IsTransient(seen.Fault) }
	if slices.ContainsFunc(observations, isUnread) {
		if p.opts.Retries {
			u.retry.later(now)
		}
		return
	}
	looks := gatherLooks(copies, observations)
	waiting := slices.DeleteFunc(slices.Clone(looks), func(look *keptLook) bool { return p.careOf(c, look.ref) == nothing })
	hasCopy := func(look *keptLook) bool { return !look.isAbsent || len(look.had) > 0 }
	hasWorkload := c.has(func(t *task) bool { return t.Stage >= kinds.Workloads && t.revision != member.Revision{} })
	if !slices.ContainsFunc(waiting, hasCopy) && !hasWorkload {
		u.isFilling = true
	}

	revision, isKnown := p.revisionShownBy(waiting)
	var writes []keptCopy
	for _, look := range waiting {
		kept, isWanted := look.repair()
		version, isInRevision := look.versions[revision]
		lacksVersion := isKnown && isInRevision && !look.had.Has(revision)
		if lacksVersion && p.careOf(c, look.ref) == repairsAndFills {
			awaitsPrerequisite := u.isFilling && !areHealthy(version.after, looks)
			kept, isWanted = p.restore(c, look, version)
			isWanted = isWanted && !awaitsPrerequisite
		}
		if isWanted && !u.written.Has(look.ref) {
			writes = append(writes, kept)
		}
		if isKnown && !isInRevision && !hasCopy(look) {
			u.noteNeverCame(c.task(p.object(look.ref)))
		}
	}
	u.isFilling = u.isFilling && slices.ContainsFunc(waiting, func(look *keptLook) bool { return !hasCopy(look) && look.versions[revision].Object != nil })

	switch next := u.retry.repairs.Next(); {
	case len(writes) == 0:
		if p.opts.Retries {
			p.noteUpkeepFailure(u, "")
		}
	case !p.opts.Retries:
		u.writes = writes
	case u.retry.at.After(now):
	case next.After(now):
		u.retry.at = next
	default:
		u.writes = writes
	}
}

// noteNeverCame ends the wait of a removal whose copy will not be restored.
func (u *upkeep) noteNeverCame(t *task) {
	if t.purpose == toRemove && !u.neverCame.Has(t.Ref) {
		u.neverCame = u.neverCame.Union(sets.New(t.Ref))
		t.need = max(t.need, due)
	}
}

func gatherLooks(copies []keptCopy, observations []work.Observation) (looks []*keptLook) {
	byRef := map[federate.Ref]*keptLook{}
	for i, kept := range copies {
		look := byRef[kept.Ref]
		if look == nil {
			look = &keptLook{ref: kept.Ref, versions: map[int]keptCopy{}, had: sets.New[int]()}
			byRef[kept.Ref] = look
			looks = append(looks, look)
		}
		seen := &observations[i]
		look.versions[kept.revision] = kept
		isIntact := decide.IsCurrent(seen.Outcome)
		if isIntact || seen.Repair {
			look.had.Insert(kept.revision)
		}
		look.isIntact = look.isIntact || isIntact
		look.isAbsent = look.isAbsent || seen.IsAbsent
		look.isMuteSecret = kept.GroupKind() == kinds.Secret && seen.IsOutdated && !seen.IsAbsent && seen.Fault == nil
		if seen.Details != nil && seen.Health.Status == health.Healthy {
			look.isHealthy = true
		}
	}
	return looks
}

// revisionShownBy returns the oldest revision that all of a cluster's copies have. If they have
// several, or there are none, that is the stable one. It is not known if any copy has another.
func (p *Planner) revisionShownBy(looks []*keptLook) (revision int, isKnown bool) {
	var common sets.Set[int]
	for _, look := range looks {
		switch {
		case len(look.had) == 0 && !look.isAbsent && !look.isMuteSecret:
			return 0, false
		case len(look.had) == 0:
		case common == nil:
			common = look.fits(len(p.earlier.Revisions))
		default:
			common = common.Intersection(look.fits(len(p.earlier.Revisions)))
		}
	}
	if len(common) == 0 {
		return 0, p.hasStable()
	}
	return slices.Min(common.UnsortedList()), true
}

// fits returns the revisions that a cluster with this copy may have. A later one that drops it may have yet to remove it.
func (look *keptLook) fits(revisions int) sets.Set[int] {
	fitting := look.had.Clone()
	for later := slices.Min(look.had.UnsortedList()); later < revisions; later++ {
		if _, isPlaced := look.versions[later]; !isPlaced {
			fitting.Insert(later)
		}
	}
	return fitting
}

// repair returns the latest version that a copy has had, if it has drifted from that.
func (look *keptLook) repair() (_ keptCopy, isWanted bool) {
	if look.isIntact || len(look.had) == 0 {
		return keptCopy{}, false
	}
	return look.versions[slices.Max(look.had.UnsortedList())], true
}

// restore returns the write that gives a copy a version which it has not had.
func (p *Planner) restore(c *cluster, look *keptLook, version keptCopy) (_ keptCopy, isWanted bool) {
	version.write = toMakeWhole
	if look.isAbsent {
		version.write = toFill
	}
	// A Job that has gone has most likely run, and a pick may never have fallen on this cluster.
	mayHaveRun := decide.RunsOnce(version.Input) && !c.upkeep.isFilling
	mayBeUnpicked := version.Input.Pick().Count > 0 && look.isAbsent && !c.task(p.object(look.ref)).isListed
	mayBeLater := look.isMuteSecret && len(look.had) == 0 && !p.isSurelyBehind(c, version.revision)
	return version, !mayHaveRun && !mayBeUnpicked && !mayBeLater
}

// isSurelyBehind reports whether a cluster has nothing that has changed since an earlier revision, and can have none that is unknown.
func (p *Planner) isSurelyBehind(c *cluster, revision int) bool {
	if !p.opts.TrustsState || len(p.earlier.Revisions) == 0 {
		return p.opts.TrustsState
	}
	return !c.has(func(t *task) bool {
		if t.purpose != toPlace || !t.evidence.isCurrent {
			return false
		}
		before := p.earlier.Revisions[revision].Resource(t.Ref)
		return before == nil || inside.Of(before).Origin() != inside.Of(t.Input).Origin()
	})
}

func areHealthy(refs []federate.Ref, looks []*keptLook) bool {
	for _, ref := range refs {
		if !slices.ContainsFunc(looks, func(look *keptLook) bool { return look.ref == ref && look.isHealthy }) {
			return false
		}
	}
	return true
}
