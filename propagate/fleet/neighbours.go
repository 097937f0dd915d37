package fleet

import "time"

// This file keeps the planners' neighbourhood in step with the bundles.

// offerToNeighboursLocked tells them of a bundle's new input, or of its error.
func (f *Fleet) offerToNeighboursLocked(b *bundle) {
	revision := b.input.revision
	if b.err() != nil {
		revision = nil
	}
	f.neighbours.Offer(b.key, revision, time.Now())
	if revision == nil {
		f.neighbours.Suspect(b.key, f.bind(b.state, b.input.Resources))
	}
	f.shareHoldingsLocked(b)
	f.followNeighboursLocked()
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
	for _, key := range f.neighbours.Hold(b.key, f.bind(b.state, resources).Holdings(resources)) {
		f.requestLayoutLocked(f.bundles[key])
	}
}

// followNeighboursLocked passes on the news that one planner has caused in others.
func (f *Fleet) followNeighboursLocked() {
	for _, key := range f.neighbours.TakeStirred() {
		if b := f.bundles[key]; b != nil && b.layout != nil {
			f.followNewsLocked(b)
		}
	}
}
