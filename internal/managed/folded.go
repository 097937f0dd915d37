package managed

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// foldedManager gets the fields of the oldest entries, once more than ten managers have updated an object.
const foldedManager = "ancient-changes"

func (e *entry) hasOursFolded() bool {
	return e.manager() == foldedManager && e.fields().At("metadata", "labels", marker.Owner).Any()
}

// AfterFolding counts the folded entry as ours, if it has our markers. The keys that our
// note shows to be someone else's stay theirs, and so do all of a Secret's if it has no note.
func (o *Owners) AfterFolding() *Owners {
	at := slices.IndexFunc(o.theirs, (*entry).hasOursFolded)
	if at < 0 {
		return o
	}
	folded := o.theirs[at]
	declared := marker.DeclaredOn(o.live).Keys
	theirs := fieldpath.NewSet()
	for path := range folded.set().All() {
		names := fieldNames(path)
		if len(names) < 2 {
			continue
		}
		keys, isNoted := declared[tree.Pointer(names[:len(names)-1])]
		isSecretValue := o.live["kind"] == kinds.Secret.Kind && names[0] == "data"
		if (isNoted || isSecretValue) && !slices.Contains(keys, names[len(names)-1]) {
			theirs.Insert(path.Copy())
		}
	}
	next := *o
	next.installers = append(slices.Clip(o.installers), folded.narrowedTo(folded.set().Difference(theirs)))
	next.theirs = slices.Clone(o.theirs)
	next.theirs[at] = folded.narrowedTo(theirs)
	return &next
}

func (e *entry) narrowedTo(set *fieldpath.Set) *entry {
	return &entry{raw: withFields(e.raw, set), set: func() *fieldpath.Set { return set }}
}

// fieldNames returns nil for a path that goes through a list.
func fieldNames(path fieldpath.Path) (names []string) {
	for _, element := range path {
		if element.FieldName == nil {
			return nil
		}
		names = append(names, *element.FieldName)
	}
	return names
}
