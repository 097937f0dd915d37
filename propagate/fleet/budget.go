package fleet

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/propagate/internal/holding"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

const (
	// quietPeriod without a new removal ends one change, whose removals are counted
	// together. Without a new key, it also ends the start.
	quietPeriod = 3 * time.Second
	// longestStart ends the start although new keys keep coming.
	longestStart = 5 * time.Minute
)

// review is what the budget knows of the removals that no author asked for.
type review struct {
	// bundles are those that have uncleared removals. isDue is set when those have changed.
	bundles sets.Set[*bundle]
	isDue   bool
	// clearances are by key. They outlive their bundle, since they count for the cluster.
	clearances map[string][]holding.Clearance

	startedAt, lastNewKey, lastNewRemoval time.Time
	// hasAllBundles is set once the bundles that existed at the start have been planned.
	hasAllBundles bool
}

// setUncleared replaces a bundle's uncleared removals.
func (f *Fleet) setUncleared(b *bundle, uncleared []holding.Removal) {
	before, after := sets.New(b.uncleared...), sets.New(uncleared...)
	if before.Equal(after) {
		return
	}
	b.uncleared, f.review.isDue = uncleared, true
	for removal := range after.Difference(before) {
		if removal.Phase == holding.Placed {
			f.review.lastNewRemoval = time.Now()
		}
	}
	f.review.bundles.Insert(b)
	if len(uncleared) == 0 {
		f.review.bundles.Delete(b)
	}
}

// dropUsedVerdicts forgets the verdicts that a saved state has taken in, or has no use for.
func (b *bundle) dropUsedVerdicts(used map[holding.Copy]holding.Phase) {
	phases := map[holding.Copy]holding.Phase{}
	for _, removal := range b.uncleared {
		phases[removal.Copy] = removal.Phase
	}
	maps.DeleteFunc(b.verdicts, func(at holding.Copy, verdict holding.Phase) bool {
		return phases[at] == 0 || verdict != holding.Placed && used[at] == verdict
	})
}

func (f *Fleet) isSynced() bool { return f.opts.Synced == nil || f.opts.Synced() }

// reviewIfComplete judges the removals, once all of one change are known.
func (f *Fleet) reviewIfComplete() {
	r, now := &f.review, time.Now()
	if !f.admitted || len(f.unplanned) > 0 {
		return
	}
	if !r.hasAllBundles && (f.opts.Synced != nil || now.Sub(r.lastNewKey) >= quietPeriod || now.Sub(r.startedAt) >= longestStart) {
		r.hasAllBundles = true
		for _, b := range f.bundles {
			for _, a := range b.assignments {
				a.enqueue(0)
			}
		}
	}
	if r.hasAllBundles && r.isDue && now.Sub(r.lastNewRemoval) >= quietPeriod {
		r.isDue = false
		f.judge(now)
	}
}

func (f *Fleet) judge(now time.Time) {
	var removals []holding.Removal
	var owners []*bundle
	for b := range f.review.bundles {
		for _, removal := range b.uncleared {
			switch b.verdicts[removal.Copy] {
			case holding.Leaving:
				continue
			case holding.Held:
				removal.Phase = holding.Held
			}
			removals, owners = append(removals, removal), append(owners, b)
		}
	}
	newlyHeld := map[string]int{}
	for i, verdict := range f.budget.Judge(removals, f.spent(now)) {
		removal, b := removals[i], owners[i]
		if removal.Phase != holding.Placed || b.verdicts[removal.Copy] == verdict {
			continue
		}
		b.verdicts[removal.Copy] = verdict
		f.requestPlan(b)
		if verdict == holding.Leaving {
			f.spend(b, removal.Cluster, now)
		} else {
			newlyHeld[removal.Cluster]++
		}
	}
	for cluster, count := range newlyHeld {
		f.log.Info("Holding removals until they are confirmed", "cluster", cluster, "copies", count)
	}
}

// spent returns each cluster's removals within the window, and forgets the earlier ones.
func (f *Fleet) spent(now time.Time) map[string]int {
	maps.DeleteFunc(f.review.clearances, func(_ string, clearances []holding.Clearance) bool {
		return len(f.budget.Recent(clearances, now)) == 0
	})
	return f.budget.Spent(slices.Concat(slices.Collect(maps.Values(f.review.clearances))...), now)
}

func (f *Fleet) spend(b *bundle, cluster string, now time.Time) {
	clearances := f.budget.Recent(f.review.clearances[b.key], now)
	i := slices.IndexFunc(clearances, func(c holding.Clearance) bool { return c.Cluster == cluster && c.At == now.Unix() })
	if i < 0 {
		i, clearances = len(clearances), append(clearances, holding.Clearance{Cluster: cluster, At: now.Unix()})
	}
	clearances[i].Count++
	f.review.clearances[b.key] = clearances
}

// ConfirmRemovals clears every removal from a member that is held now, or is about to
// be counted. It covers no later one, and none of them counts against the limit.
//
// It reports true once there is nothing left to confirm: all bundles are known, and their
// states are saved or have failed to be. If the confirmation comes from an annotation, call
// it again until then, and only then remove the annotation.
func (f *Fleet) ConfirmRemovals(member string) (done bool) {
	isSynced := f.isSynced()
	f.mu.Lock()
	defer f.mu.Unlock()
	done = isSynced && f.review.hasAllBundles && len(f.unplanned) == 0
	for _, b := range f.bundles {
		done = f.confirm(b, member) && done
	}
	return done
}

// confirmFor is ConfirmRemovals for one bundle.
func (f *Fleet) confirmFor(key string, members []string) (done bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	if b == nil {
		return false
	}
	done = !f.unplanned.Has(key)
	for _, member := range members {
		done = f.confirm(b, member) && done
	}
	return done
}

// confirm clears a bundle's removals from a member, and reports whether that is saved or
// has failed to be. A confirmation that waited for a Save to work would cover the next accident.
func (f *Fleet) confirm(b *bundle, member string) (done bool) {
	for _, removal := range b.uncleared {
		if removal.Cluster == member && b.verdicts[removal.Copy] != holding.Leaving {
			b.verdicts[removal.Copy] = holding.Leaving
			f.requestPlan(b)
		}
	}
	for at, verdict := range b.verdicts {
		if at.Cluster == member && verdict == holding.Leaving {
			return b.saveErr != nil
		}
	}
	return true
}

// countHeld returns, by member, the removals whose hold has been saved and published.
func (f *Fleet) countHeld() map[string]int {
	held := map[string]int{}
	for b := range f.review.bundles {
		for name, a := range b.assignments {
			for _, t := range a.ordered {
				if t.isHeld() {
					held[name]++
				}
			}
		}
	}
	return held
}

func (t *task) isHeld() bool {
	return t.purpose == remove && t.wait.Reason == outcome.RemovalLimit && !t.hasGone()
}
