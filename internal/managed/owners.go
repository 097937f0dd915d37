package managed

import (
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// The operations of an entry.
const (
	Apply  = "Apply"
	Update = "Update"
)

// unknownManager is the manager that a server credits with all existing fields, when
// it starts to track an object that had no managed fields.
const unknownManager = "before-first-apply"

// Owners says who wrote which fields of one live object. It parses an entry only
// when asked about it. A nil Owners knows of no manager.
type Owners struct {
	live map[string]any
	// ours, theirs and installers leave out the entries of the status subresource.
	ours, theirs, installers []*entry
	status                   []*entry
	// assumed is set if theirs is a guess by WithUnknownWriter.
	assumed bool
}

type entry struct {
	raw map[string]any
	set func() *fieldpath.Set
}

func (e *entry) manager() string { return tree.String(e.raw, "manager") }

func (e *entry) fields() Fields { return fieldsOf(e.set()) }

// Of returns the owners of live. Every manager but ours counts as another.
func Of(live map[string]any) *Owners {
	o := &Owners{live: live}
	for _, raw := range tree.Maps(live, "metadata", "managedFields") {
		e := &entry{raw: raw, set: sync.OnceValue(func() *fieldpath.Set { return parseFor(live, raw) })}
		switch {
		case raw["subresource"] == "status":
			o.status = append(o.status, e)
		case e.manager() == marker.FieldManager:
			o.ours = append(o.ours, e)
		default:
			o.theirs = append(o.theirs, e)
		}
	}
	// Fields that we share with the unknown manager count as ours alone, so that we can remove them.
	for _, e := range o.theirs {
		if all := e.set; e.manager() == unknownManager {
			e.set = sync.OnceValue(func() *fieldpath.Set { return all().Difference(union(o.ours)) })
		}
	}
	return o
}

func union(entries []*entry) *fieldpath.Set {
	if len(entries) == 1 {
		return entries[0].set()
	}
	all := fieldpath.NewSet()
	for _, e := range entries {
		all = all.Union(e.set())
	}
	return all
}

// Tracked reports whether the object has managed fields, which a cache may drop.
func (o *Owners) Tracked() bool {
	return !o.assumed && len(o.ours)+len(o.theirs)+len(o.installers)+len(o.status) > 0
}

// Written reports whether we have written any of the object's fields.
func (o *Owners) Written() bool { return len(o.ours) > 0 }

// Shared reports whether others have written any of its fields, besides its status.
func (o *Owners) Shared() bool { return o != nil && len(o.theirs) > 0 }

// Applied reports whether we have written it by apply.
func (o *Owners) Applied() bool {
	return slices.ContainsFunc(o.ours, func(e *entry) bool { return e.raw["operation"] == Apply })
}

// StatusWrittenAt returns when the status subresource was last changed, or "". Such times sort as text.
func (o *Owners) StatusWrittenAt() (latest string) {
	for _, e := range o.status {
		latest = max(latest, tree.String(e.raw, "time"))
	}
	return latest
}

// ScaledAt returns when another manager of spec.replicas last wrote, or zero.
func (o *Owners) ScaledAt() (latest time.Time) {
	for _, e := range o.theirs {
		at, err := time.Parse(time.RFC3339, tree.String(e.raw, "time"))
		if err == nil && at.After(latest) && e.fields().At("spec").At("replicas").Any() {
			latest = at
		}
	}
	return latest
}

// Ours returns the fields that we wrote, and those of the installers that we take over from.
func (o *Owners) Ours() Fields { return fieldsOf(union(slices.Concat(o.ours, o.installers))) }

// Theirs returns the fields that others wrote.
func (o *Owners) Theirs() Fields {
	if !o.Shared() {
		return Fields{}
	}
	return fieldsOf(union(o.theirs))
}

// Slim returns the part of the managed fields that a cache must keep to decide on a
// write. That is all of them if others wrote too or we applied, and otherwise our
// entry without its fields.
func (o *Owners) Slim() []any {
	switch {
	case o.Applied() || slices.ContainsFunc(o.theirs, func(e *entry) bool { return e.raw["fieldsV1"] != nil }):
		return tree.List(o.live, "metadata", "managedFields")
	case o.Written():
		return []any{tree.Without(o.ours[0].raw, "fieldsV1")}
	}
	return nil
}
