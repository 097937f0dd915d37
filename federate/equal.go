package federate

import "reflect"

// Equal reports whether two resources have the same template, and the same placement, overrides and
// rollout. Functions cannot be compared, so all that were given to [DecidedBy] count as equal.
func (r *Resource) Equal(other *Resource) bool {
	if r == other || r == nil || other == nil {
		return r == other
	}
	hasFunction := r.spec.Placement.custom != nil
	otherHasFunction := other.spec.Placement.custom != nil
	if hasFunction != otherHasFunction || !r.namespace.Equal(other.namespace) {
		return false
	}
	return reflect.DeepEqual(r.comparablePart(), other.comparablePart())
}

// comparablePart leaves out the function, and what has no effect on any copy.
func (r *Resource) comparablePart() Resource {
	part := *r
	part.spec.Placement.custom = nil
	part.namespace = nil
	part.outer = ""
	part.notes = nil
	return part
}
