package fleet

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/propagate/internal/state"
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
	// clearances are by key. They outlive their bundle, since they count for the fleet.
	clearances map[string][]state.Clearance

	startedAt, lastNewKey, lastNewRemoval time.Time
	// hasAllBundles is set once the bundles that existed at the start have been planned.
	hasAllBundles bool
}

// setUnclearedLocked replaces a bundle's uncleared removals.
func (f *Fleet) setUnclearedLocked(b *bundle, uncleared []state.Removal) {
	before := sets.New(b.uncleared...)
	after := sets.New(uncleared...)
	if before.Equal(after) {
		return
	}
	b.uncleared = uncleared
	f.review.isDue = true
	for removal := range after.Difference(before) {
		if removal.Phase == state.Placed {
			f.review.lastNewRemoval = time.Now()
		}
	}
	f.review.bundles.Insert(b)
	if len(uncleared) == 0 {
		f.review.bundles.Delete(b)
	}
}

// dropUsedVerdicts forgets the verdicts that a saved state has taken in, or has no use for.
func (b *bundle) dropUsedVerdicts(used map[state.Copy]state.Phase) {
	phases := map[state.Copy]state.Phase{}
	for _, removal := range b.uncleared {
		phases[removal.Copy] = removal.Phase
	}
	maps.DeleteFunc(b.verdicts, func(at state.Copy, verdict state.Phase) bool {
		return phases[at] == 0 || used[at] == verdict
	})
}

func (f *Fleet) isSynced() bool { return f.opts.Synced == nil || f.opts.Synced() }

// reviewRemovalsLocked judges the removals, once all of one change are known.
func (f *Fleet) reviewRemovalsLocked(now time.Time) {
	r := &f.review
	if !f.admitted || len(f.unplanned) > 0 {
		return
	}
	// The quiet begins with the first bundle, however late that comes.
	isQuiet := !r.lastNewKey.IsZero() && now.Sub(r.lastNewKey) >= quietPeriod && now.Sub(r.startedAt) >= quietPeriod
	isStartOver := f.opts.Synced != nil || isQuiet || now.Sub(r.startedAt) >= longestStart
	if isStartOver && !r.hasAllBundles {
		r.hasAllBundles = true
		for _, neighbours := range f.neighbourhoods {
			neighbours.Complete(now)
			f.followNeighboursLocked(neighbours)
		}
	}
	if r.hasAllBundles && r.isDue && now.Sub(r.lastNewRemoval) >= quietPeriod {
		r.isDue = false
		f.judgeLocked(now)
	}
}

func (f *Fleet) judgeLocked(now time.Time) {
	var removals []state.Removal
	var owners []*bundle
	for b := range f.review.bundles {
		for _, removal := range b.uncleared {
			switch b.verdicts[removal.Copy] {
			case state.Leaving:
				continue
			case state.Held:
				removal.Phase = state.Held
			}
			removals = append(removals, removal)
			owners = append(owners, b)
		}
	}
	newlyHeld := map[string]int{}
	for i, verdict := range f.budget.Judge(removals, f.spentLocked(now)) {
		removal := removals[i]
		b := owners[i]
		if verdict == removal.Phase {
			continue
		}
		b.verdicts[removal.Copy] = verdict
		f.requestLayoutLocked(b)
		if verdict == state.Leaving {
			f.spendLocked(b, removal.Cluster, now)
		} else {
			newlyHeld[removal.Cluster]++
		}
	}
	for cluster, count := range newlyHeld {
		f.logLocked("Holding removals until they are confirmed", "cluster", cluster, "copies", count)
	}
}

// spentLocked returns the removals within the window, and forgets the earlier ones.
func (f *Fleet) spentLocked(now time.Time) int {
	maps.DeleteFunc(f.review.clearances, func(_ string, clearances []state.Clearance) bool {
		return len(f.budget.Recent(clearances, now)) == 0
	})
	return f.budget.Spent(slices.Concat(slices.Collect(maps.Values(f.review.clearances))...), now)
}

func (f *Fleet) spendLocked(b *bundle, cluster string, now time.Time) {
	clearances := f.budget.Recent(f.review.clearances[b.key], now)
	i := slices.IndexFunc(clearances, func(c state.Clearance) bool { return c.Cluster == cluster && c.At == now.Unix() })
	if i < 0 {
		i = len(clearances)
		clearances = append(clearances, state.Clearance{Cluster: cluster, At: now.Unix()})
	}
	clearances[i].Count++
	f.review.clearances[b.key] = clearances
}

// ConfirmRemovals clears every removal from a member that is held now, or is about to
// be counted. It covers no later one, and none of them counts against the limit. It also lets the
// rollouts go on that wait because they have failed in this member, if that has left its wave or the fleet.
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
		done = f.confirmLocked(b, member) && done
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
		done = f.confirmLocked(b, member) && done
	}
	return done
}

// confirmLocked clears a bundle's removals from a member, and reports whether that is saved or
// has failed to be. A confirmation that waited for a Save to work would cover the next accident.
func (f *Fleet) confirmLocked(b *bundle, member string) (done bool) {
	if l := b.running(); l != nil && l.Excuse(member, time.Now()) {
		f.followNewsLocked(b)
		f.requestLayoutLocked(b)
		return false
	}
	for _, removal := range b.uncleared {
		if removal.Cluster == member && b.verdicts[removal.Copy] != state.Leaving {
			b.verdicts[removal.Copy] = state.Leaving
			f.requestLayoutLocked(b)
		}
	}
	for at, verdict := range b.verdicts {
		if at.Cluster == member && verdict == state.Leaving {
			return b.saveErr != nil
		}
	}
	return true
}

// countUnconfirmedLocked returns, by member, the removals whose hold has been saved and published.
func (f *Fleet) countUnconfirmedLocked() map[string]int {
	counts := map[string]int{}
	for b := range f.review.bundles {
		if b.layout != nil {
			b.layout.CountUnconfirmed(counts)
		}
	}
	return counts
}
