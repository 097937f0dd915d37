package federate

import (
	"slices"

	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/variables"
)

// After returns what the annotation fedsync.io/after names in a cluster, as it is written
// there: a group or a namespace may be left out. It does not report a failure to render.
func (r engineView) After(cluster Cluster) []Ref {
	isOverridden := slices.ContainsFunc(r.overrides, func(o override) bool { return o.setsAfter && o.appliesTo(cluster) })
	if !isOverridden && r.after == "" {
		return nil
	}
	obj := r.body.Unpack()
	if isOverridden || variables.In(r.after) {
		if rendered, err := r.Among([]Cluster{cluster}).Render(cluster); err == nil {
			obj = rendered.Object
		}
	}
	// Loading and rendering have checked the annotation.
	names, _ := policy.Prerequisites(obj)
	var refs []Ref
	for _, name := range names {
		refs = append(refs, Ref(name))
	}
	return refs
}
