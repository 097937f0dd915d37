package decide

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

// keepOthers adds to merged the values that others wrote, and that stay. It is the one rule for
// whose a value is: a program's stays, and a person's is drift unless it is a key of a Secret.
func keepOthers(merged map[string]any, desired *Desired, live *unstructured.Unstructured, owners *managed.Owners) {
	gk := desired.Ref.GroupKind()
	for _, pointer := range desired.addedInside(owners) {
		// The search has made or checked each pointer.
		path, _ := tree.ParsePointer(pointer)
		tree.Mirror(merged, live.Object, path)
	}
	if !owners.Shared() {
		return
	}
	payload := fields.Payload(gk, desired.Object.Object)
	switch {
	case desired.ServerSide:
		// An apply removes only our own.
		owners.Keep(merged, managed.Everyone)
	case desired.isWhole:
		owners.KeepIn(merged, managed.Everyone, payload...)
	default:
		owners.Keep(merged, managed.Programs)
		owners.KeepIn(merged, managed.Unknown, payload...)
		if gk == kinds.Secret {
			// Such a value may exist nowhere else.
			owners.KeepIn(merged, managed.People, "data")
		}
	}
	fields.DropMirroredAccount(gk, merged, desired.Object.Object, owners)
}

// addedInside points to what programs have added inside the template's own values, if that stays.
func (d *Desired) addedInside(owners *managed.Owners) []string {
	if d.isWhole {
		return nil
	}
	_, builtIn := kinds.Lookup(d.Ref.GroupKind())
	return owners.AddedInside(d.Object.Object, builtIn)
}

// Yield returns an update without others' values at the fields that a server has refused. The
// template wins where the two do not fit together, as a new strategy does beside the old one's settings.
func (p Policy) Yield(update Decision, desired *Desired, live *unstructured.Unstructured, refused []string) (_ Decision, hasYielded bool) {
	if desired.createOnly || digest.IsSecret(live) || !update.Owners.Shared() {
		return update, false
	}
	bare := p.replacement(desired, live, update.Owners).Object
	merged := update.Merged.DeepCopy()
	yieldAt := func(path []string) bool {
		// Giving up a whole spec would lose values that have nothing to do with the refusal.
		if len(path) < 2 || path[0] == "metadata" || tree.Equal(tree.At(update.Merged.Object, path), tree.At(bare, path)) {
			return false
		}
		tree.Mirror(merged.Object, bare, path)
		return true
	}
	for _, field := range refused {
		path := strings.FieldsFunc(field, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
		path = tree.WithItemNames(update.Merged.Object, path)
		// A server may name the template's value, where its neighbour is in the way.
		if len(path) > 0 && !yieldAt(path) {
			yieldAt(path[:len(path)-1])
		}
	}
	hasYielded = !tree.Equal(merged.Object, update.Merged.Object)
	update.Merged = merged
	update.NeedsReplace = true
	return update, hasYielded
}

// MayLoseReplicas reports whether an update takes a number out of a custom resource. Only its CRD tells whether that is its scale.
func MayLoseReplicas(update Decision, desired *Desired, live *unstructured.Unstructured) bool {
	if _, builtIn := kinds.Lookup(desired.Ref.GroupKind()); builtIn || update.Op != Update {
		return false
	}
	return losesNumber(tree.Map(live.Object, "spec"), tree.Map(update.Merged.Object, "spec"))
}

func losesNumber(live, merged map[string]any) bool {
	for key := range live {
		_, isNumber := tree.Int(live, key)
		if isNumber && merged[key] == nil {
			return true
		}
		if losesNumber(tree.Map(live, key), tree.Map(merged, key)) {
			return true
		}
	}
	return false
}

// Retaining returns desired with one more field that keeps the member's value if the template omits it.
func (d *Desired) Retaining(path []string) *Desired {
	retaining := *d
	retaining.Retain.Paths = append(slices.Clip(d.Retain.Paths), path)
	return &retaining
}
