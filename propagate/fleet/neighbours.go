package fleet

import (
	"time"

	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// This file keeps the planners' neighbourhood in step with the bundles.

// neighbourhood is the bundles of one user. Another's could hold them up, or learn how their copies fare.
type neighbourhood struct {
	*plan.Neighbourhood
	user    string
	bundles int
}

// settleAmongLocked makes a bundle a user's. Nothing that another has read for it is kept.
func (f *Fleet) settleAmongLocked(b *bundle, user string) {
	if b.neighbours != nil && b.neighbours.user == user {
		return
	}
	if b.neighbours != nil {
		f.withdrawLocked(b)
		f.leaveNeighboursLocked(b)
		f.watchLocked(b, nil)
	}
	if f.neighbourhoods[user] == nil {
		f.neighbourhoods[user] = &neighbourhood{Neighbourhood: plan.NewNeighbourhood(), user: user}
		if f.review.hasAllBundles {
			f.neighbourhoods[user].Complete(time.Now())
		}
	}
	b.neighbours = f.neighbourhoods[user]
	b.neighbours.bundles++
}

func (f *Fleet) leaveNeighboursLocked(b *bundle) {
	b.neighbours.Remove(b.key, time.Now())
	f.followNeighboursLocked(b.neighbours)
	b.neighbours.bundles--
	if b.neighbours.bundles == 0 {
		delete(f.neighbourhoods, b.neighbours.user)
	}
}

// offerToNeighboursLocked tells them of a bundle's new input, or of its error.
func (f *Fleet) offerToNeighboursLocked(b *bundle) {
	revision := b.input.revision
	if b.err() != nil {
		revision = nil
	}
	b.neighbours.Offer(b.key, revision, time.Now())
	if revision == nil {
		b.neighbours.Suspect(b.key, f.bind(b.state, b.input.Resources), time.Now())
	}
	f.shareHoldingsLocked(b)
	f.followNeighboursLocked(b.neighbours)
}

// shareHoldingsLocked has the bundles laid out again that share a group with one whose copies have moved.
func (f *Fleet) shareHoldingsLocked(b *bundle) {
	if b.input.Err != nil {
		return
	}
	resources := b.input.Resources
	if b.input.Deleting {
		resources = nil
	}
	for _, key := range b.neighbours.Hold(b.key, f.bind(b.state, resources).Holdings(resources)) {
		f.requestLayoutLocked(f.bundles[key])
	}
}

// followNeighboursLocked passes on the news that one planner has caused in others.
func (f *Fleet) followNeighboursLocked(neighbours *neighbourhood) {
	for _, key := range neighbours.TakeStirred() {
		if other := f.bundles[key]; other != nil && other.layout != nil {
			f.followNewsLocked(other)
		}
	}
}
