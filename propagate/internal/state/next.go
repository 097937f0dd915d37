package state

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// The forms of Object.Placement.
const (
	selectorPrefix = "selector:"
	// otherPlacement is a list of names, or a function.
	otherPlacement = "other"
)

// Facts is what a state is brought up to date with.
type Facts struct {
	Resources []*federate.Resource
	// Previous gives the resources from which this process last made the state. It is nil if it has made none.
	Previous func(federate.Ref) *federate.Resource
	Clusters []federate.Cluster
	// IDs has the identity of each member that has answered.
	IDs map[string]ID
	// KeepsMissing keeps the clusters that are not among Clusters, since they may yet come back.
	KeepsMissing bool
	// Ready are the clusters that can be written to. No other is added to the state,
	// so no deletion waits for a cluster that was down all along.
	Ready sets.Set[string]
	// Namespaces has those of each member that is limited to some. No copy outside them is added either.
	Namespaces map[string][]string
	// Gone are the copies that were seen to be absent, and Found those that were
	// seen where the state has none.
	Gone, Found sets.Set[Copy]
	// Verdicts are the budget's.
	Verdicts map[Copy]Phase
}

// IsOutside reports whether a copy's member is limited to other namespaces.
func (f Facts) IsOutside(at Copy) bool {
	return !member.Covers(f.Namespaces[at.Cluster], at.Ref.Namespace)
}

// Removal is a copy that is no longer wanted, although no author has asked for that.
type Removal struct {
	Copy
	Phase Phase
	// WhyUnplaced is set if the object goes to no cluster, which looks like a slip. Only a confirmation clears that.
	WhyUnplaced string
}

// Next returns the state that the facts call for, and the removals that are not cleared.
func (s State) Next(facts Facts) (next State, uncleared []Removal) {
	next = s
	next.Objects = make(map[federate.Ref]Object, len(facts.Resources))
	for _, resource := range facts.Resources {
		object, removals := facts.advance(resource.Ref(), s.Objects[resource.Ref()], resource)
		next.Objects[resource.Ref()] = object
		uncleared = append(uncleared, removals...)
	}
	for ref, object := range s.Objects {
		if _, isInput := next.Objects[ref]; isInput {
			continue
		}
		object, removals := facts.advance(ref, object, nil)
		if len(object.Phases) > 0 {
			next.Objects[ref] = object
			uncleared = append(uncleared, removals...)
		}
	}
	next.Entries = maps.Clone(s.Entries)
	maps.DeleteFunc(next.Entries, func(at Copy, _ version.Entry) bool { return next.Objects[at.Ref].Phases[at.Cluster] == 0 })
	next.identify(facts.IDs)
	return next, uncleared
}

// advance moves one object on. Its resource is nil if it has left the bundle.
func (f Facts) advance(ref federate.Ref, before Object, resource *federate.Resource) (Object, []Removal) {
	after := Object{Resource: before.Resource, Placement: before.Placement, Phases: map[string]Phase{}}
	if f.KeepsMissing {
		maps.Copy(after.Phases, before.Phases)
	}
	edit := edit{saved: before.Placement, resource: resource}
	if f.Previous != nil {
		edit.previous = f.Previous(ref)
	}
	var whyUnplaced string
	if resource != nil && len(before.Phases) > 0 {
		whyUnplaced = inside.Of(resource).WhyUnplaced(f.Clusters)
	}
	isMoveInVain := whyUnplaced != "" && decide.IsScheduled(resource)
	isOtherEdit := whyUnplaced != "" && before.Placement != describePlacement(resource)
	isNewMoveInVain := isMoveInVain && !before.IsUnplaced
	isNewSlip := isOtherEdit || isNewMoveInVain

	var uncleared []Removal
	for _, cluster := range f.Clusters {
		at := Copy{ref, cluster.Name}
		decision := federate.Remove
		if resource != nil {
			decision = resource.Target(cluster).Decision
		}
		phase := before.Phases[cluster.Name]
		if phase == Leaving && isNewSlip {
			// What was cleared was an earlier edit, or a move to a cluster that has since dropped out.
			phase = Placed
		}
		isInReach := f.Ready.Has(cluster.Name) && !f.IsOutside(at)
		mayBeListed := phase != 0 || isInReach
		switch {
		case decision == federate.Place && mayBeListed:
			phase = Placed
		case decision == federate.Hold && phase == Leaving:
			phase = Placed
		case decision == federate.Remove:
			phase = f.phaseOfUnwanted(at, phase, func() bool { return whyUnplaced == "" && edit.deselects(cluster, phase) })
		}
		if phase == 0 {
			delete(after.Phases, cluster.Name)
			continue
		}
		after.Phases[cluster.Name] = phase
		if decision == federate.Remove && phase != Leaving {
			uncleared = append(uncleared, Removal{Copy: at, Phase: phase, WhyUnplaced: whyUnplaced})
		}
		if decision == federate.Remove && isMoveInVain {
			after.IsUnplaced = true
		}
	}
	if resource != nil {
		after.Resource = resource.Type().GroupVersionResource()
		after.Shares = f.sharesOf(resource, before, after)
		after.Later = laterPicks(resource, before, after)
		// With a placement on record, what was found at a takeover would next pass for an edit.
		if before.Placement != "" || len(uncleared) == 0 {
			after.Placement = describePlacement(resource)
		}
	}
	return after, uncleared
}

// sharesOf returns nil for a resource without a split. A cluster that does not answer keeps what it had.
func (f Facts) sharesOf(resource *federate.Resource, before, after Object) map[string]int32 {
	if !inside.Of(resource).IsSplit() {
		return nil
	}
	shares := make(map[string]int32, len(after.Phases))
	for name := range after.Phases {
		shares[name] = before.Shares[name]
	}
	for _, cluster := range f.Clusters {
		isNews := f.Ready.Has(cluster.Name) || before.Shares == nil
		if after.Phases[cluster.Name] != 0 && isNews {
			shares[cluster.Name] = resource.Target(cluster).Share
		}
	}
	return shares
}

func laterPicks(resource *federate.Resource, before, after Object) []string {
	if resource.Pick().Count == 0 || len(before.Phases) == 0 {
		return nil
	}
	later := slices.DeleteFunc(slices.Clone(before.Later), func(name string) bool { return after.Phases[name] == 0 })
	for _, name := range slices.Sorted(maps.Keys(after.Phases)) {
		if before.Phases[name] == 0 {
			later = append(later, name)
		}
	}
	return later
}

func (f Facts) phaseOfUnwanted(at Copy, phase Phase, isAsked func() bool) Phase {
	switch {
	case f.Gone.Has(at):
		return 0
	case phase == 0 && f.Found.Has(at):
		return Found
	case phase == 0 || phase == Leaving:
		return phase
	case f.Verdicts[at] == Leaving, phase != Found && isAsked():
		return Leaving
	case f.Verdicts[at] == Held && phase == Placed:
		return Held
	}
	return phase
}

func describePlacement(resource *federate.Resource) string {
	if selector := inside.Of(resource).Selector(); selector != nil {
		return selectorPrefix + selector.String()
	}
	return otherPlacement
}

// edit is the step from an object's earlier placement to its present one. Previous
// is nil after a restart, and resource for an object that has left the bundle.
type edit struct {
	saved              string
	previous, resource *federate.Resource
}

// deselects reports whether the author's edit, by itself, takes an unwanted copy away.
// It does not if the earlier placement would also have let the copy go, given the
// cluster's present labels.
func (e edit) deselects(cluster federate.Cluster, phase Phase) bool {
	switch {
	case e.resource == nil && e.saved == "":
		return phase == Placed
	case e.resource == nil:
		return phase == Placed && e.savedSelects(cluster)
	case inside.Of(e.resource).Excludes(cluster.Name):
		// No label could have selected it.
		wasIncluded := e.previous != nil && !inside.Of(e.previous).Excludes(cluster.Name)
		return e.saved != "" || wasIncluded
	case !e.ownPlacementDeselects(cluster):
		return false
	case e.previous != nil:
		return e.previous.Target(cluster).Decision == federate.Place
	}
	// Of a function, nothing is saved that could be compared.
	return phase == Placed && inside.Of(e.resource).Selector() != nil && e.savedSelects(cluster)
}

// ownPlacementDeselects is false if only the object's FederatedNamespace does.
func (e edit) ownPlacementDeselects(cluster federate.Cluster) bool {
	if selector := inside.Of(e.resource).Selector(); selector != nil {
		return !selector.Matches(labels.Set(cluster.Labels))
	}
	namespace := inside.Of(e.resource).FederatedNamespace()
	return namespace == nil || namespace.Target(cluster).Decision != federate.Remove
}

// savedSelects reports whether the saved placement still selects a cluster that it once did.
func (e edit) savedSelects(cluster federate.Cluster) bool {
	text, isSelector := strings.CutPrefix(e.saved, selectorPrefix)
	if !isSelector {
		return e.saved == otherPlacement
	}
	selector, err := labels.Parse(text)
	return err == nil && selector.Matches(labels.Set(cluster.Labels))
}
