package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// claims has, for each object, the bundles that want it or whose states list it.
type claims map[federate.Ref][]*bundle

// wants reports whether a bundle's input has an object.
func (b *bundle) wants(ref federate.Ref) bool {
	return !b.input.Deleting && b.input.revision.Resource(ref) != nil
}

// hasGivenUp reports whether a bundle is known not to want an object. One with an error has not said.
func (b *bundle) hasGivenUp(ref federate.Ref) bool {
	return b.isLoaded && b.input.Err == nil && !b.wants(ref)
}

func (b *bundle) lists(ref federate.Ref) bool { return len(b.state.Objects[ref].Phases) > 0 }

// has reports whether an object is a bundle's. One that only waits for it, or did before an error, keeps nobody from it.
func (b *bundle) has(ref federate.Ref) bool {
	_, isInState := b.state.Objects[ref]
	hasTaken := isInState || b.err() == nil
	return hasTaken && !b.hasGivenUp(ref)
}

// contendsWith is false for another user's bundle, which could otherwise reserve an object
// that it has no right to. The members then say who may write a copy, and its set whose it is.
func (b *bundle) contendsWith(other *bundle) bool {
	return other != b && (b.set == "" || other.input.Impersonate == b.input.Impersonate)
}

// conflictOf passes over what the bundle's own state has, since bundles may be put
// in any order after a restart. The set on each copy then says whose it is.
func (c claims) conflictOf(b *bundle) error {
	for _, resource := range b.input.Resources {
		ref := resource.Ref()
		if _, hadIt := b.state.Objects[ref]; hadIt {
			continue
		}
		for _, other := range c[ref] {
			if b.contendsWith(other) && other.has(ref) {
				return fmt.Errorf("%s belongs to bundle %q", ref, other.key)
			}
		}
	}
	return nil
}

// handoversOf returns the objects that come to a bundle from others, and those that go from it to others.
func (c claims) handoversOf(b *bundle) (from map[federate.Ref]plan.Predecessor, to map[federate.Ref]plan.Successor) {
	from = map[federate.Ref]plan.Predecessor{}
	to = map[federate.Ref]plan.Successor{}
	for _, ref := range b.claimed {
		for _, other := range c[ref] {
			switch {
			case !b.contendsWith(other):
			case b.wants(ref) && other.hasGivenUp(ref) && other.lists(ref):
				from[ref] = plan.Predecessor{Set: other.set, State: other.state}
			// One with an error wanted the object when it last said anything.
			case b.hasGivenUp(ref) && !other.hasGivenUp(ref) && b.set != "":
				_, hasTaken := other.state.Objects[ref]
				to[ref] = plan.Successor{Key: other.key, HasTaken: hasTaken}
			}
		}
	}
	return from, to
}

// sharingWith returns the other bundles that claim any of a bundle's objects.
func (c claims) sharingWith(b *bundle) (others []*bundle) {
	for _, ref := range b.claimed {
		for _, other := range c[ref] {
			if b.contendsWith(other) && !slices.Contains(others, other) {
				others = append(others, other)
			}
		}
	}
	return others
}

// set replaces a bundle's claims, and returns the objects that no bundle claims any more.
func (c claims) set(b *bundle, refs []federate.Ref) (unclaimed []federate.Ref) {
	before := b.claimed
	for _, ref := range before {
		c[ref] = slices.DeleteFunc(c[ref], func(other *bundle) bool { return other == b })
	}
	for _, ref := range refs {
		c[ref] = append(c[ref], b)
	}
	b.claimed = refs
	for _, ref := range before {
		if len(c[ref]) == 0 {
			delete(c, ref)
			unclaimed = append(unclaimed, ref)
		}
	}
	return unclaimed
}

// toClaim returns the objects in a bundle's state, and those that it wants or wanted before an error.
func (b *bundle) toClaim() []federate.Ref {
	refs := slices.Collect(maps.Keys(b.state.Objects))
	add := func(ref federate.Ref) {
		if _, isInState := b.state.Objects[ref]; !isInState {
			refs = append(refs, ref)
		}
	}
	for _, resource := range b.input.Resources {
		add(resource.Ref())
	}
	if b.input.Err != nil {
		for _, ref := range b.claimed {
			add(ref)
		}
	}
	return refs
}

// claimLocked refuses a bundle's input if another bundle has one of its objects. Otherwise it takes them.
func (f *Fleet) claimLocked(b *bundle) {
	f.refused.Delete(b)
	if b.refusal == nil && !b.input.Deleting {
		b.refusal = f.claims.conflictOf(b)
		if b.refusal != nil {
			f.refused.Insert(b)
		}
	}
	before := b.claimed
	others := f.claims.sharingWith(b)
	f.setClaimsLocked(b, b.toClaim())
	f.doubtAllLocked(others)
	// It may have given up what it had only in its input.
	if slices.ContainsFunc(before, b.hasGivenUp) && b.refusal == nil {
		f.retryRefusedLocked()
	}
}

func (f *Fleet) setClaimsLocked(b *bundle, refs []federate.Ref) {
	for _, ref := range f.claims.set(b, refs) {
		f.mayBeOrphanLocked(ref)
	}
}

// tellOtherClaimantsLocked has those bundles laid out again that hand an object over to this one, or take one from it.
func (f *Fleet) tellOtherClaimantsLocked(b *bundle) {
	f.doubtAllLocked(f.claims.sharingWith(b))
	if slices.ContainsFunc(b.claimed, b.hasGivenUp) {
		f.retryRefusedLocked()
	}
}

// doubtAllLocked stops some bundles' removals until they have been laid out again.
func (f *Fleet) doubtAllLocked(bundles []*bundle) {
	for _, b := range bundles {
		f.requestLayoutLocked(b)
		b.doubtedSince = b.requests
		b.doubtedAt = time.Now()
		f.limitLocked(b, time.Now())
	}
}

// retryRefusedLocked accepts the bundles whose objects have been given up, in order of key.
func (f *Fleet) retryRefusedLocked() {
	byKey := func(a, b *bundle) int { return strings.Compare(a.key, b.key) }
	for _, b := range slices.SortedFunc(maps.Keys(f.refused), byKey) {
		if conflict := f.claims.conflictOf(b); conflict != nil {
			b.refusal = conflict
			f.statusChangedLocked(b)
			continue
		}
		f.refused.Delete(b)
		b.refusal = nil
		f.doubtAllLocked(f.claims.sharingWith(b))
		f.requestLayoutLocked(b)
	}
}
