package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// Neighbourhood lets the planners of several bundles see each other's objects. This file has
// its indexes, and neighbours.go what the planners ask. One lock guards it and all its planners.
type Neighbourhood struct {
	// isComplete is set once the bundles are known that there were at the start.
	isComplete bool

	residents map[string]*resident
	// owners want an object, and followers wait or restart for it.
	owners    map[address][]*resident
	followers map[address]sets.Set[*resident]
	// groups are by their names, and holdings by [decide.PickGroupKey].
	groups   map[string]*sharedGroup
	holdings map[string]*sharedHolding
	// suspects have had an error since the start. Only their states are known.
	suspects map[*resident]state.State
	// strangers are those, until they are planned. Each has a workload's name for each namespace where its state has one.
	strangers map[*resident]map[string]string
	// stirred are the keys of the planners that have news from a neighbour.
	stirred sets.Set[string]
}

// address is an object's name without its API group, which an annotation may leave out.
type address struct{ kind, namespace, name string }

func addressOf(ref federate.Ref) address { return address{ref.Kind, ref.Namespace, ref.Name} }

// addressesOf returns where the object may be that another one names.
func addressesOf(name, from federate.Ref) []address {
	if name.Namespace != "" || from.Namespace == "" {
		return []address{addressOf(name)}
	}
	return []address{addressOf(name), {name.Kind, from.Namespace, name.Name}}
}

// resident is one bundle.
type resident struct {
	*Neighbourhood
	key string
	// revision is the latest that had no error, or nil. planner is nil unless it runs that.
	revision *Revision
	planner  *Planner
	hasError bool

	// follows, wantsRestarts and hasWitness are those of its latest planner.
	follows                   []address
	wantsRestarts, hasWitness bool
	// picks has its objects in each named group.
	picks map[string][]picked
	held  map[string]state.Holding
}

type picked struct {
	federate.Ref
	placement  string
	isWorkload bool
}

// sharedGroup is the bundles that have objects in one group. Those in waiting are woken by the next news of it.
type sharedGroup struct {
	members []*resident
	waiting sets.Set[*resident]
}

// sharedHolding is the bundles that get the same clusters, and where their objects are.
type sharedHolding struct {
	members []*resident
	state.Holding
}

// NewNeighbourhood returns one without bundles.
func NewNeighbourhood() *Neighbourhood {
	return &Neighbourhood{
		residents: map[string]*resident{},
		owners:    map[address][]*resident{},
		followers: map[address]sets.Set[*resident]{},
		groups:    map[string]*sharedGroup{},
		holdings:  map[string]*sharedHolding{},
		suspects:  map[*resident]state.State{},
		strangers: map[*resident]map[string]string{},
		stirred:   sets.New[string](),
	}
}

// Offer tells of a bundle's next revision, which has no planner yet. With nil it tells
// of an error: the bundle's objects then stay as they were, and nothing is known of them.
func (n *Neighbourhood) Offer(key string, revision *Revision, now time.Time) {
	r := n.residents[key]
	if r == nil {
		r = &resident{Neighbourhood: n, key: key}
		n.residents[key] = r
	}
	before := r.revision
	r.planner = nil
	r.hasError = revision == nil
	if revision != nil {
		r.own(revision)
	}
	r.stirAll(before, now)
	n.reviewOwners(r.follows, now)
}

// Remove forgets a bundle.
func (n *Neighbourhood) Remove(key string, now time.Time) {
	r := n.residents[key]
	if r == nil {
		return
	}
	before := r.revision
	followed := r.follows
	r.planner = nil
	r.own(nil)
	r.follow(nil)
	n.Hold(key, nil)
	delete(n.residents, key)
	r.stirAll(before, now)
	n.reviewOwners(followed, now)
	n.dropStranger(r, now)
}

// Admit makes a planner that of its bundle, and starts it as [Planner.Start] does.
func (n *Neighbourhood) Admit(key string, p, previous *Planner, remembered map[string]state.Rollout, now time.Time) {
	r := n.residents[key]
	if r.revision == nil || !r.revision.Is(p.Revision) {
		r.own(p.Revision)
	}
	r.planner = p
	r.hasError = false
	r.wantsRestarts = p.wantsRestarts
	r.hasWitness = p.hasWitness
	p.home = r
	followedBefore := r.follows
	newlyFollowed := r.follow(p.follows)
	p.follows = nil
	p.noteUnknownUsers()
	p.Start(previous, remembered, now)
	r.stirAll(nil, now)
	for _, at := range newlyFollowed {
		n.recheck(at, now)
	}
	n.reviewOwners(followedBefore, now)
	n.dropStranger(r, now)
}

// TakeStirred returns the bundles whose planners may have news from a neighbour, and forgets them.
func (n *Neighbourhood) TakeStirred() []string {
	if len(n.stirred) == 0 {
		return nil
	}
	keys := sets.List(n.stirred)
	clear(n.stirred)
	return keys
}

// own replaces the objects that a bundle wants. One that is being deleted wants none.
func (r *resident) own(revision *Revision) {
	isThis := func(other *resident) bool { return other == r }
	for _, resource := range r.resources() {
		at := addressOf(resource.Ref())
		r.owners[at] = slices.DeleteFunc(r.owners[at], isThis)
		if len(r.owners[at]) == 0 {
			delete(r.owners, at)
		}
	}
	for name := range r.picks {
		group := r.groups[name]
		r.wakeWaiting(name)
		group.members = slices.DeleteFunc(group.members, isThis)
		if len(group.members) == 0 {
			delete(r.groups, name)
		}
	}

	r.clearSuspicion()
	r.revision = revision
	r.picks = nil
	for _, resource := range r.resources() {
		at := addressOf(resource.Ref())
		r.owners[at] = append(r.owners[at], r)
		if name := resource.Pick().Group; name != "" {
			r.join(name, picked{resource.Ref(), decide.PickGroupKey(resource), decide.IsWorkload(resource)})
		}
	}
}

func (r *resident) resources() []*federate.Resource { return r.revision.wanted() }

func (r *resident) join(name string, object picked) {
	if r.picks == nil {
		r.picks = map[string][]picked{}
	}
	if r.groups[name] == nil {
		r.groups[name] = &sharedGroup{waiting: sets.New[*resident]()}
	}
	if len(r.picks[name]) == 0 {
		r.groups[name].members = append(r.groups[name].members, r)
	}
	r.picks[name] = append(r.picks[name], object)
}

// follow replaces the objects that a bundle follows, and returns the new ones.
func (r *resident) follow(next sets.Set[address]) (added []address) {
	for _, at := range r.follows {
		if !next.Has(at) && r.followers[at].Delete(r).Len() == 0 {
			delete(r.followers, at)
		}
	}
	r.follows = next.UnsortedList()
	for _, at := range r.follows {
		if r.followers[at] == nil {
			r.followers[at] = sets.New[*resident]()
		}
		if !r.followers[at].Has(r) {
			r.followers[at].Insert(r)
			added = append(added, at)
		}
	}
	return added
}

// Hold says where a bundle's groups are. It returns the other bundles whose picks may change by that.
func (n *Neighbourhood) Hold(key string, next map[string]state.Holding) (affected []string) {
	r := n.residents[key]
	before := r.held
	r.held = next
	for name := range sets.KeySet(before).Union(sets.KeySet(next)) {
		was, had := before[name]
		is, has := next[name]
		if had == has && was.Equal(is) {
			continue
		}
		shared := n.holdings[name]
		if shared == nil {
			shared = &sharedHolding{}
			n.holdings[name] = shared
		}
		shared.members = slices.DeleteFunc(shared.members, func(other *resident) bool { return other == r })
		others := slices.Clone(shared.members)
		if has {
			shared.members = append(shared.members, r)
		}
		if shared.merge(name) {
			for _, other := range others {
				affected = append(affected, other.key)
			}
		}
		if len(shared.members) == 0 {
			delete(n.holdings, name)
		}
	}
	return affected
}

// merge reports whether the holding has changed. It goes by key, so that the order of the stand-ins is stable.
func (s *sharedHolding) merge(name string) (hasChanged bool) {
	slices.SortFunc(s.members, func(a, b *resident) int { return strings.Compare(a.key, b.key) })
	var all state.Holding
	for _, r := range s.members {
		all = all.With(r.held[name])
	}
	hasChanged = !all.Equal(s.Holding)
	s.Holding = all
	return hasChanged
}

// HoldingsOf returns where the groups of a bundle are, in all bundles together.
func (n *Neighbourhood) HoldingsOf(key string) map[string]state.Holding {
	held := maps.Clone(n.residents[key].held)
	for name := range held {
		held[name] = n.holdings[name].Holding
	}
	return held
}
