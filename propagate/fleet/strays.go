package fleet

import (
	"maps"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// strays has, by object, the sets of copies that are in a bundle's way. Such a copy may have missed the
// move of its object, as when its member was out of the list or the hub has been restored since.
type strays map[federate.Ref][]string

// noteStraysLocked remembers the sets whose copies a step has not been allowed to write.
func (f *Fleet) noteStraysLocked(s *step, report *work.Report) {
	b := s.bundle
	if s.work.Op != work.Place || b.set == "" {
		return
	}
	for i, seen := range report.Observations {
		if seen.Reason != outcome.NotOwned || seen.Object == nil {
			continue
		}
		ref := s.work.Tasks[i].Ref
		set := seen.Object.GetLabels()[propagate.LabelSet]
		if set == b.set || slices.Contains(b.strays[ref], set) {
			continue
		}
		if b.strays == nil {
			b.strays = strays{}
		}
		b.strays[ref] = append(b.strays[ref], set)
		f.reviewStraysLocked(b)
	}
}

// reviewStraysLocked has a bundle laid out again if it may take over other strays than before.
func (f *Fleet) reviewStraysLocked(b *bundle) {
	if l := b.running(); l != nil && !maps.EqualFunc(l.strays, f.givenUpStraysLocked(b), slices.Equal) {
		f.requestLayoutLocked(b)
	}
}

// givenUpStraysLocked returns those of a bundle's strays whose own bundles are known not to want them.
func (f *Fleet) givenUpStraysLocked(b *bundle) (givenUp strays) {
	for ref, sets := range b.strays {
		for _, set := range sets {
			if other := f.bundlesBySet[set]; other == nil || other.input.Impersonate != b.input.Impersonate || !other.hasGivenUp(ref) {
				continue
			}
			if givenUp == nil {
				givenUp = strays{}
			}
			givenUp[ref] = append(givenUp[ref], set)
		}
	}
	return givenUp
}
