package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// mostUnindexed is how many resources are searched one by one. A map would take more memory than they do.
const mostUnindexed = 8

// Revision is some resources, and the rules by which they go to the clusters. It is immutable.
type Revision struct {
	Resources []*federate.Resource
	Rollout   decide.Rollout
	Policy    decide.Policy
	// Abandoned are the clusters that a deletion leaves as they are.
	Abandoned []string
	// Order is that without overrides. Only a [Neighbourhood] needs it.
	Order decide.Order

	index map[federate.Ref]int
	// first is the revision that this one differs from only in its functions, or nil.
	first *Revision
	// givenUp is the revision that this one rolls back, or nil.
	givenUp *Revision
}

// NewRevision returns a revision of resources that [CheckResources] has accepted.
func NewRevision(resources []*federate.Resource, rollout decide.Rollout, policy decide.Policy) *Revision {
	r := &Revision{Resources: resources, Rollout: rollout, Policy: policy}
	if len(resources) > mostUnindexed {
		r.index = make(map[federate.Ref]int, len(resources))
		for i, resource := range resources {
			r.index[resource.Ref()] = i
		}
	}
	return r
}

// CheckResources refuses resources that cannot be planned.
func CheckResources(resources []*federate.Resource) error {
	seen := make(sets.Set[federate.Ref], len(resources))
	for i, resource := range resources {
		if resource == nil || resource.Ref().Name == "" {
			return fmt.Errorf("resource %d does not come from federate.Load or federate.New", i)
		}
		if seen.Has(resource.Ref()) {
			return fmt.Errorf("%s is in the input twice", resource.Ref())
		}
		seen.Insert(resource.Ref())
	}
	return nil
}

// IndexOf returns an object's place among the resources, or -1.
func (r *Revision) IndexOf(ref federate.Ref) int {
	if r.index == nil {
		return slices.IndexFunc(r.Resources, func(resource *federate.Resource) bool { return resource.Ref() == ref })
	}
	if i, has := r.index[ref]; has {
		return i
	}
	return -1
}

// Resource returns the resource of an object, or nil.
func (r *Revision) Resource(ref federate.Ref) *federate.Resource {
	if i := r.IndexOf(ref); i >= 0 {
		return r.Resources[i]
	}
	return nil
}

// wanted returns the resources that are to have copies. The revision may be nil.
func (r *Revision) wanted() []*federate.Resource {
	if r == nil || r.Policy.Deleting {
		return nil
	}
	return r.Resources
}

func (r *Revision) refs() []federate.Ref {
	refs := make([]federate.Ref, len(r.Resources))
	for i, resource := range r.Resources {
		refs[i] = resource.Ref()
	}
	return refs
}

// hasWaves is also true in a plan, which follows none and still shows the restarts.
func (r *Revision) hasWaves(resource *federate.Resource) bool {
	if r.givenUp != nil && r.givenUp.hasWaves(cmp.Or(r.givenUp.Resource(resource.Ref()), resource)) {
		return true
	}
	return len(r.Rollout.Waves) > 0 || len(resource.Waves()) > 0
}

// RollbackTo returns the revision that puts earlier content in place of r, in all waves at once.
func (r *Revision) RollbackTo(resources []*federate.Resource, waves decide.Waves, createdSince time.Time) *Revision {
	rollback := NewRevision(resources, decide.Rollout{Waves: waves}, r.Policy.ForRollback(createdSince))
	rollback.givenUp = r
	return rollback
}

// isSuspendedSince reports whether the revision that is rolled back asks that a copy be left alone.
func (r *Revision) isSuspendedSince(ref federate.Ref, m federate.Cluster) bool {
	if r.givenUp == nil {
		return false
	}
	resource := r.givenUp.Resource(ref)
	return resource != nil && resource.Target(m).Suspended
}

// undoes reports whether a copy is to go only because of a rollback. Any other removal has the usual guards.
func (r *Revision) undoes(ref federate.Ref, m federate.Cluster) bool {
	if r.givenUp == nil {
		return false
	}
	restored := r.Resource(ref)
	if restored == nil {
		return true
	}
	givenUp := r.givenUp.Resource(ref)
	wasWanted := givenUp != nil && givenUp.Target(m).Decision != federate.Remove
	return wasWanted && restored.Target(m).Decision == federate.Remove
}

// AsksForRollback reports whether any of some resources does.
func AsksForRollback(resources []*federate.Resource) bool {
	return slices.ContainsFunc(resources, (*federate.Resource).RollsBack)
}

// HasResources reports whether these are the revision's resources, in any order. Functions are not compared.
func (r *Revision) HasResources(resources []*federate.Resource) bool {
	if len(resources) != len(r.Resources) {
		return false
	}
	return !slices.ContainsFunc(resources, func(resource *federate.Resource) bool { return !resource.Equal(r.Resource(resource.Ref())) })
}

// WithFunctionsOf returns the same revision, with resources that are equal but for their placement functions.
func (r *Revision) WithFunctionsOf(resources []*federate.Resource) *Revision {
	next := NewRevision(resources, r.Rollout, r.Policy)
	next.Abandoned = r.Abandoned
	next.Order = r.Order
	next.first = cmp.Or(r.first, r)
	return next
}

// Is reports whether two revisions are the same, but for their functions.
func (r *Revision) Is(other *Revision) bool { return cmp.Or(r.first, r) == cmp.Or(other.first, other) }
