package federate

import "github.com/fedsync/fedsync/internal/inside"

// engineView has the methods of a Resource that only package propagate needs. inside.Of returns it.
type engineView struct{ *Resource }

type (
	door   = inside.Door[opener]
	opener struct{}
)

func (opener) Open(r *Resource) engineView { return engineView{r} }

// The linter cannot follow inside.Of.
var _, _ = Resource{}.door, opener{}.Open

// HasNoSpec is true of a federated object without a spec. Its file may have been
// cut short, so it may create a copy but must take nothing away from one.
func (r engineView) HasNoSpec() bool { return r.noSpec }

// RetainsShare reports whether a copy's share of a split is written only when that changes.
func (r engineView) RetainsShare() bool { return r.spec.Split != nil && r.spec.RetainReplicas }

// IsUnplaced reports whether the cause of a target's Hold is that nobody has given a placement.
func (r engineView) IsUnplaced(target Target) bool {
	return target.Decision == Hold && r.Resource != nil && r.held == "" && r.lacksPlacement()
}
