package fleet

import (
	"context"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// assignment is one bundle's work in one member.
type assignment struct {
	bundle  *bundle
	cluster *cluster
	// types are those that the member's cache watches for it.
	types []*typeUse
	// cancel is nil unless a step is running.
	cancel context.CancelCauseFunc
	// visit is kept between steps that follow one another, and surroundings for longer.
	visit        *engine.Visit
	surroundings *engine.Lookups
	// awaitedNamespaces are those that another bundle may write.
	awaitedNamespaces []string
}

// assignLocked gives each member of a layout that has just started its assignment.
func (f *Fleet) assignLocked(b *bundle, isNewRevision bool, now time.Time) {
	l := b.layout
	names := l.Clusters()
	for name, a := range b.assignments {
		if _, isKept := slices.BinarySearch(names, name); !isKept || f.clusters[name] != a.cluster {
			f.dropAssignmentLocked(a)
		}
	}
	if isNewRevision {
		b.reports.width = 0
	}
	b.reports.width = max(b.reports.width, len(names))

	for _, name := range names {
		c := f.clusters[name]
		if c == nil {
			continue
		}
		a := b.assignments[name]
		if a == nil {
			a = &assignment{bundle: b, cluster: c}
			b.assignments[name] = a
			c.assignments[b.key] = a
		}
		if isNewRevision {
			a.visit = nil
		}
		f.setTypesLocked(a, typesOf(l.Addresses(name)))
		l.SetOutage(name, c.outage(), now)
		isBehind := l.HasUnlisted(name) || a.lacksIdentity()
		if c.session != nil && isBehind {
			// The member has become ready since the layout was begun.
			f.requestLayoutLocked(b)
		}
	}
}

func typesOf(addresses iter.Seq[member.Address]) (types []federate.Type) {
	for at := range addresses {
		if typ := typeOf(at.Ref, at.Resource); !slices.Contains(types, typ) {
			types = append(types, typ)
		}
	}
	return types
}

func (f *Fleet) setTypesLocked(a *assignment, types []federate.Type) {
	before := a.types
	a.types = make([]*typeUse, len(types))
	for i, typ := range types {
		a.types[i] = f.useTypeLocked(a.cluster, typ, +1)
	}
	for _, use := range before {
		f.useTypeLocked(a.cluster, use.Type, -1)
	}
}

func (f *Fleet) dropAssignmentLocked(a *assignment) {
	delete(a.bundle.assignments, a.cluster.Name)
	delete(a.cluster.assignments, a.bundle.key)
	a.cancelStep()
	a.unstick()
	f.setTypesLocked(a, nil)
	for _, name := range a.awaitedNamespaces {
		if a.cluster.awaitingNamespace[name].Delete(a).Len() == 0 {
			delete(a.cluster.awaitingNamespace, name)
		}
	}
}

// lacksIdentity reports whether the layout was made before the member said which cluster it is.
func (a *assignment) lacksIdentity() bool {
	c := a.cluster
	return c.twin == "" && a.bundle.layout.IdentityOf(c.Name) != c.id
}

func (a *assignment) enqueue() {
	if s := a.cluster.session; s != nil {
		s.queue.add(a.bundle.key)
	}
}

func (a *assignment) unstick() {
	if s := a.cluster.session; s != nil {
		s.queue.unstick(a.bundle.key)
	}
}

// cancelStep lets the running step send no further request.
func (a *assignment) cancelStep() {
	if a.cancel != nil {
		a.cancel(member.ErrSuperseded)
	}
}

// awaitNamespace has the assignment told when any bundle writes a Namespace to its member.
func (a *assignment) awaitNamespace(name string) {
	if a.cluster.awaitingNamespace[name] == nil {
		a.cluster.awaitingNamespace[name] = sets.New[*assignment]()
	}
	a.cluster.awaitingNamespace[name].Insert(a)
	if !slices.Contains(a.awaitedNamespaces, name) {
		a.awaitedNamespaces = append(a.awaitedNamespaces, name)
	}
}

// tellLocked tells the planner of an assignment something, if that is at work, and follows its news.
func (f *Fleet) tellLocked(a *assignment, tell func(p *plan.Planner, name string, now time.Time)) {
	if l := a.bundle.layout; l != nil {
		tell(l.Planner, a.cluster.Name, time.Now())
		f.followNewsLocked(a.bundle)
	}
}
