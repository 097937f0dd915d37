package fleet

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// renameWindow is how far apart the two halves of a rename may be in the lists.
const renameWindow = 10 * time.Second

// roster is the members, and what follows from all of them together.
type roster struct {
	// clusters includes those that are away.
	clusters map[string]*cluster
	away     sets.Set[*cluster]
	// view is nil until SetMembers, which was first called at firstListAt.
	view        *view
	firstListAt time.Time
	// snapshot is nil if it has to be made again.
	snapshot *snapshot

	// joins counts the members that have joined, to give each its seniority.
	joins int
	// unadmitted counts the members whose first probe is awaited. admitted is set once the first members have all had theirs.
	unadmitted int
	admitted   bool
	// uids are those that members have answered with.
	uids sets.Set[types.UID]
	// listed are the members that a state from an earlier process lists.
	listed sets.Set[string]
}

func newRoster() roster {
	return roster{clusters: map[string]*cluster{}, away: sets.New[*cluster](), uids: sets.New[types.UID](), listed: sets.New[string]()}
}

// view is the members that layouts go by, in order of name. It is replaced when names, labels, values or identities change.
type view struct{ clusters []federate.Cluster }

func (v *view) has(name string) bool {
	_, isFound := slices.BinarySearchFunc(v.clusters, name, func(c federate.Cluster, name string) int { return strings.Compare(c.Name, name) })
	return isFound
}

// snapshot is how the members stand at one time. It is immutable.
type snapshot struct {
	ids         map[string]state.ID
	ready, down sets.Set[string]
	sessions    map[string]*session
	namespaces  map[string][]string
}

func (f *Fleet) snapshotLocked() *snapshot {
	if f.snapshot != nil {
		return f.snapshot
	}
	s := &snapshot{ids: map[string]state.ID{}, sessions: map[string]*session{}, namespaces: map[string][]string{}}
	for name, c := range f.clusters {
		switch {
		case c.isAway():
		case c.twin != "":
			s.ids[name] = ""
		default:
			s.ids[name] = c.id
		}
		if c.session != nil {
			s.sessions[name] = c.session
		}
		if len(c.Namespaces) > 0 {
			s.namespaces[name] = c.Namespaces
		}
	}
	s.ready = sets.KeySet(s.sessions)
	s.down = sets.KeySet(f.clusters).Difference(s.ready)
	f.snapshot = s
	return s
}

func (s *snapshot) shows(cluster string, at member.Address) bool {
	return s.sessions[cluster] != nil && s.sessions[cluster].has(at)
}

// refreshMembersLocked draws the consequences of any change of the members. hasMoved is set if a name now stands for another cluster, or other namespaces.
func (f *Fleet) refreshMembersLocked(hasMoved bool) {
	f.snapshot = nil
	f.unadmitted = 0
	bySeniority := slices.SortedFunc(maps.Values(f.clusters), func(a, b *cluster) int { return a.seniority - b.seniority })
	firstNames := map[types.UID]string{}
	for _, c := range bySeniority {
		if c.isAway() {
			continue
		}
		f.setTwinLocked(c, firstNames[c.uid])
		if c.twin == "" && c.uid != "" {
			firstNames[c.uid] = c.Name
		}
		if c.session == nil && c.twin == "" && c.connection != nil && c.connection.answers {
			f.startSessionLocked(c)
		}
		if !c.isAdmitted {
			f.unadmitted++
		}
	}
	f.uids = sets.KeySet(firstNames)
	for c := range f.away {
		// Its cluster is here under another name.
		if f.uids.Has(c.uid) || !f.countsLocked(c) {
			f.dropMemberLocked(c)
		} else if c.uid != "" {
			f.uids.Insert(c.uid)
		}
	}

	f.admitted = f.admitted || f.unadmitted == 0
	f.renewViewLocked(hasMoved)
	if f.unadmitted == 0 {
		f.queueUnplannedLocked()
	}
	f.membersChangedLocked()
}

// countsLocked is false for a second name that has never had a copy. A mistyped
// address must not take a member out of its wave, or let a deletion pass it over.
func (f *Fleet) countsLocked(c *cluster) bool {
	return c.twin == "" || c.hasMoved || f.listed.Has(c.Name)
}

func (f *Fleet) renewViewLocked(isForced bool) {
	next := &view{}
	for _, name := range slices.Sorted(maps.Keys(f.clusters)) {
		if c := f.clusters[name]; f.countsLocked(c) {
			next.clusters = append(next.clusters, federate.Cluster{Name: c.Name, Labels: c.Labels, Values: c.Values})
		}
	}
	isSame := func(a, b federate.Cluster) bool {
		return a.Name == b.Name && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Values, b.Values)
	}
	if f.view != nil && !isForced && slices.EqualFunc(f.view.clusters, next.clusters, isSame) {
		return
	}
	f.view = next
	for _, b := range f.bundles {
		f.requestLayoutLocked(b)
		f.limitLocked(b, time.Now())
	}
}

// noteListedLocked remembers the members that a loaded state lists.
func (f *Fleet) noteListedLocked(names []string) {
	hasDuplicate := false
	for _, name := range names {
		c := f.clusters[name]
		if c != nil && c.twin != "" && !f.listed.Has(name) {
			hasDuplicate = true
		}
		f.listed.Insert(name)
	}
	if hasDuplicate {
		f.refreshMembersLocked(false)
	}
}

func (f *Fleet) setTwinLocked(c *cluster, twin string) {
	if c.twin == twin {
		return
	}
	c.twin = twin
	c.since = time.Now()
	f.interruptLocked(c)
	f.logStateLocked(c)
}

func (c *cluster) isAway() bool { return !c.awaySince.IsZero() }

// sendAwayLocked stops the work in a member that has dropped out of the list. It keeps its place.
func (f *Fleet) sendAwayLocked(c *cluster, now time.Time) {
	f.disconnectLocked(c)
	c.awaySince = now
	c.since = now
	f.away.Insert(c)
	f.tellOutageLocked(c)
	f.logLocked("A member has dropped out of the list", "cluster", c.Name)
}

func (f *Fleet) takeBackLocked(c *cluster) {
	c.awaySince = time.Time{}
	c.since = time.Now()
	f.away.Delete(c)
	f.tellOutageLocked(c)
}

func (f *Fleet) tellOutageLocked(c *cluster) {
	outage := c.outage()
	for _, a := range c.assignments {
		f.tellLocked(a, func(p *plan.Planner, name string, now time.Time) { p.SetOutage(name, outage, now) })
	}
}

func (f *Fleet) dropMemberLocked(c *cluster) {
	delete(f.clusters, c.Name)
	f.away.Delete(c)
	f.listed.Delete(c.Name)
	f.logLocked("A member has left", "cluster", c.Name)
}

// keepsMissingLocked reports whether a cluster that a state lists, and that no list has had, may yet come.
func (f *Fleet) keepsMissingLocked(now time.Time) bool {
	return now.Sub(f.firstListAt) < f.opts.LeaveAfter
}

// dropLeaversLocked gives up the members that have been away for too long.
func (f *Fleet) dropLeaversLocked(now time.Time) {
	hasLeavers := false
	for c := range f.away {
		if now.Sub(c.awaySince) >= f.opts.LeaveAfter && !f.mayBeRenamedLocked(c) {
			f.dropMemberLocked(c)
			hasLeavers = true
		}
	}
	if hasLeavers {
		f.refreshMembersLocked(false)
	}
	if !f.keepsMissingLocked(now) {
		f.layOutAwaitingMembersLocked()
	}
}

// mayBeRenamedLocked reports whether a member that has yet to answer joined at about the time when one dropped out.
func (f *Fleet) mayBeRenamedLocked(away *cluster) bool {
	for _, c := range f.clusters {
		isSilent := c.uid == "" && c.probed != MemberReady && !c.isAway()
		cameLater := c.joinedAt.After(away.joinedAt)
		if away.uid != "" && isSilent && cameLater && c.joinedAt.Sub(away.awaySince).Abs() < renameWindow {
			return true
		}
	}
	return false
}

func (f *Fleet) layOutAwaitingMembersLocked() {
	for b := range f.awaitingMembers {
		f.awaitingMembers.Delete(b)
		f.requestLayoutLocked(b)
	}
}
