package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

// Member is a cluster that receives copies.
type Member struct {
	Name   string
	Labels map[string]string
	// Values are for variables, as in federate.Cluster. A change rewrites the copies that use it.
	Values map[string]string
	// Client should have its rate limit turned off. Give the same one until the
	// credentials change: a new one makes the member's cache list everything again.
	Client dynamic.Interface
	// Namespaces, if there are any, are all that Client may use, and all that are watched. To write
	// or remove any other copy, or one that is cluster-scoped, is Forbidden without a request.
	Namespaces []string
	// Err is why there is no client. Such a member gets no work, but keeps its place
	// in the waves and its share of replicas.
	Err error
}

// MemberState says whether a member can be used.
type MemberState string

// The states of a member.
const (
	// MemberProbing lasts until the first probe has ended.
	MemberProbing MemberState = "Probing"
	MemberReady   MemberState = "Ready"
	// MemberUnreachable follows a first probe that failed, or two later ones in a row.
	MemberUnreachable MemberState = "Unreachable"
	// MemberUnusable is a member that was given with an Err.
	MemberUnusable MemberState = "Unusable"
	// MemberDuplicate is a second name for an earlier member's cluster. It gets no work.
	MemberDuplicate MemberState = "Duplicate"
)

// MemberStatus is how a member stands.
type MemberStatus struct {
	Name   string
	Labels map[string]string
	State  MemberState
	// Err says why a member is not Ready, unless it is Probing.
	Err error
	// ID is the UID of its kube-system Namespace, once that could be read.
	ID types.UID
	// Queued is the number of bundles that wait for its workers.
	Queued int
	// UnconfirmedRemovals is the number of copies that wait for [Fleet.ConfirmRemovals].
	UnconfirmedRemovals int
}

// cluster is a member, and all that is known of it.
type cluster struct {
	Member
	log logr.Logger
	// seniority is lower for the earlier of two names for one cluster.
	seniority int

	// probed is what the probes say, and probeErr why that is not Ready.
	probed   MemberState
	probeErr error
	// since is when it last became Ready, or ceased to be.
	since    time.Time
	presence presence
	uid      types.UID
	joinedAt time.Time
	// id is what a state has of uid.
	id state.ID
	// hasMoved is set once its address has led to another cluster than before.
	hasMoved bool
	// twin is the senior member that has the same uid.
	twin string
	// isAdmitted is set by the first probe, or when that takes too long.
	isAdmitted bool
	// awaySince is zero unless it has dropped out of the list.
	awaySince time.Time

	connection *connection
	// session is nil unless the member can be worked on now.
	session *session
	secrets member.SecretUIDs

	assignments map[string]*assignment
	// types are those that the cache watches.
	types map[schema.GroupVersionResource]*typeUse
	// awaitingNamespace has the assignments whose objects may go on once a Namespace is written.
	awaitingNamespace map[string]sets.Set[*assignment]
}

// SetMembers replaces the members. Give the whole fleet each time, broken members
// included. Nothing is written before the first call. An invalid list is an error, and changes nothing.
//
// A member that is left out is away for Options.LeaveAfter: it keeps its wave, its picks and its replicas,
// and deletions wait for it. After that it is forgotten, and keeps its copies. Under a new name it keeps all that it had.
func (f *Fleet) SetMembers(members []Member) error {
	names, err := checkMembers(members)
	if err != nil {
		return err
	}
	logs := make([]logr.Logger, len(members))
	for i, m := range members {
		logs[i] = f.log.WithValues("cluster", m.Name)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if f.view == nil {
		f.firstListAt = now
	}
	for name, c := range f.clusters {
		if !names.Has(name) && !c.isAway() {
			f.sendAwayLocked(c, now)
			f.doubtReadingsLocked(c)
		}
	}
	hasOtherNamespaces := false
	for i, m := range members {
		var before []string
		if c := f.clusters[m.Name]; c != nil {
			before = c.Namespaces
		}
		f.setMemberLocked(m, logs[i])
		hasOtherNamespaces = hasOtherNamespaces || !slices.Equal(before, f.clusters[m.Name].Namespaces)
	}
	f.refreshMembersLocked(hasOtherNamespaces)
	return nil
}

func checkMembers(members []Member) (sets.Set[string], error) {
	names := sets.New[string]()
	for _, m := range members {
		switch {
		case m.Name == "":
			return nil, errors.New("a member has no name")
		case m.Client == nil && m.Err == nil:
			return nil, fmt.Errorf("member %q needs a client, or an error that says why it has none", m.Name)
		case names.Has(m.Name):
			return nil, fmt.Errorf("member %q is given twice", m.Name)
		}
		names.Insert(m.Name)
	}
	return names, nil
}

func (f *Fleet) setMemberLocked(m Member, log logr.Logger) {
	m.Labels = maps.Clone(m.Labels)
	m.Values = maps.Clone(m.Values)
	var invalid error
	m.Namespaces, invalid = member.CleanNamespaces(m.Namespaces)
	m.Err = cmp.Or(m.Err, invalid)
	c := f.clusters[m.Name]
	if c == nil {
		f.joins++
		c = &cluster{
			log: log, seniority: f.joins, probed: MemberProbing, since: time.Now(), joinedAt: time.Now(),
			assignments:       map[string]*assignment{},
			types:             map[schema.GroupVersionResource]*typeUse{},
			awaitingNamespace: map[string]sets.Set[*assignment]{},
		}
		f.clusters[m.Name] = c
	}
	wasAway := c.isAway()
	isSame := c.Name != "" && hasSameAccess(c.Member, m)
	c.Member = m
	if isSame && !wasAway {
		return
	}

	f.disconnectLocked(c)
	if wasAway {
		f.takeBackLocked(c)
	}
	switch {
	case m.Err != nil:
		f.setProbedLocked(c, MemberUnusable, m.Err)
	case c.probed == MemberUnusable:
		f.setProbedLocked(c, MemberProbing, nil)
	}
	f.connectLocked(c)
}

func hasSameAccess(a, b Member) bool {
	if a.Err != nil || b.Err != nil {
		return a.Err != nil && b.Err != nil && a.Err.Error() == b.Err.Error()
	}
	return reflect.ValueOf(a.Client).Comparable() && a.Client == b.Client && slices.Equal(a.Namespaces, b.Namespaces)
}

// state returns how the member stands, and why.
func (c *cluster) state() (MemberState, error) {
	switch {
	case c.isAway():
		return MemberUnreachable, plan.ErrAway
	case c.twin != "":
		return MemberDuplicate, fmt.Errorf("it is the same cluster as %q", c.twin)
	}
	return c.probed, c.probeErr
}

// outage returns why the member gets no work, or nil.
func (c *cluster) outage() error {
	state, err := c.state()
	if err != nil {
		return fmt.Errorf("the cluster is %s: %w", state, err)
	}
	return nil
}

func (f *Fleet) logStateLocked(c *cluster) {
	state, err := c.state()
	detail := ""
	if err != nil {
		detail = err.Error()
	}
	f.logLocked("A member's state has changed", "cluster", c.Name, "state", string(state), "detail", detail)
}

// Members returns how each member of the latest list stands, in order of name.
func (f *Fleet) Members() []MemberStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	unconfirmed := f.countUnconfirmedLocked()
	all := make([]MemberStatus, 0, len(f.clusters))
	for _, c := range f.clusters {
		if c.isAway() {
			continue
		}
		status := MemberStatus{Name: c.Name, Labels: maps.Clone(c.Labels), ID: c.uid, UnconfirmedRemovals: unconfirmed[c.Name]}
		status.State, status.Err = c.state()
		if c.session != nil {
			status.Queued = c.session.queue.waiting()
		}
		all = append(all, status)
	}
	slices.SortFunc(all, func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
