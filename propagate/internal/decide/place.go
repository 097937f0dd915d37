package decide

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/ssa"
	"github.com/fedsync/fedsync/version"
)

// Desired is a rendered object, ready to compare. Clusters share it, read-only.
type Desired struct {
	Ref    federate.Ref
	Object *unstructured.Unstructured
	Retain merge.Policy
	// NoSpec forbids an update that takes anything away. See [Empties].
	NoSpec bool
	hash   string
}

// Desire prepares and hashes a rendered object.
func (p Policy) Desire(rendered *unstructured.Unstructured, retain merge.Policy) (*Desired, error) {
	obj, err := merge.Prepare(rendered)
	if err == nil {
		// A transform may have added to what was checked at loading.
		err = policy.Check(obj.Object)
	}
	if err != nil {
		return nil, err
	}
	return &Desired{Ref: federate.RefOf(obj), Object: obj, Retain: retain, hash: digest.Of(obj.Object, retain.Replicas, p.KubeFed)}, nil
}

// Place decides how to get desired into a cluster. Live is nil if it has no such object.
func (p Policy) Place(desired *Desired, live *unstructured.Unstructured, past History) Decision {
	entry := past.Entry
	if decision, hasRun := p.afterRun(desired, live, past); hasRun {
		return decision
	}
	if live == nil {
		created := p.Declared(desired, nil)
		restoreReplicas(created, desired, entry)
		return Decision{Op: Create, Merged: created, Repair: !Expires(desired.Object) && p.hadRevision(desired, nil, past)}
	}
	if mark := ignored(live); mark != "" {
		return Decision{Op: Skip, Reason: outcome.Ignored, Message: mark}
	}
	whose, other := p.ownershipOf(desired.Ref, live)
	shared := whose < inherited && Shareable(desired.Ref) && tree.Covers(live.Object, desired.Object.Object)
	switch adoptable := p.AdoptAny || p.AdoptUnowned && whose == unowned; {
	case whose < inherited && !shared && !adoptable:
		return Decision{Op: Refuse, Reason: outcome.NotOwned, Message: other + "; it is left alone unless adopted"}
	case terminating(live):
		return Decision{Op: Skip, Reason: outcome.Terminating, Message: "is being deleted, and is created again once it has gone"}
	case shared:
		return Decision{Op: Keep, Reason: outcome.Shared}
	case whose != ours:
		return Decision{Op: Update, Reason: outcome.Adopted, Merged: p.expected(desired, live)}
	case p.Untouched(desired, entry, live.GetUID(), live.GetResourceVersion()):
		return Decision{Op: Keep, OnRecord: true}
	}
	merged := p.expected(desired, live)
	sameInput := entry.DesiredHash != "" && entry.DesiredHash == digest.Seal(desired.hash, live)
	if sameInput {
		if now := p.entry(desired, merged, live); now.StoredHash == entry.StoredHash {
			return Decision{Op: Keep, OnRecord: now.UID == entry.UID && now.Owner == entry.Owner && now.Set == entry.Set}
		}
	}
	if tree.Equal(merged.Object, tree.Without(live.Object, "metadata", "managedFields")) {
		return Decision{Op: Keep}
	}
	return Decision{Op: Update, Merged: merged, Drifted: sameInput, Repair: p.hadRevision(desired, live, past), Rerun: needsRerun(desired, live, entry)}
}

// Untouched reports whether desired is what we last wrote, and nobody has written since.
func (p Policy) Untouched(desired *Desired, entry version.Entry, uid types.UID, resourceVersion string) bool {
	recorded, byResourceVersion := strings.CutPrefix(entry.Version, "rv:")
	return byResourceVersion && recorded == resourceVersion && recorded != "" && entry.UID == uid &&
		entry.DesiredHash == desired.hash && p.Owns(entry)
}

// Declared returns desired with our markers and nothing retained.
func (p Policy) Declared(desired *Desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	obj := merge.Replacement(desired.Object, nil, merge.Policy{})
	p.stamp(desired.Ref, obj, live)
	return obj
}

// ApplyBody returns what server-side apply sends over live.
func (p Policy) ApplyBody(desired *Desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	declared := p.Declared(desired, live)
	if desired.Retain.Replicas && tree.Get(live.Object, "spec", "replicas") != nil {
		tree.Delete(declared.Object, "spec", "replicas")
	}
	return ssa.Body(declared, merge.Replacement(desired.Object, live, desired.Retain), live)
}

// expected returns live as a write would leave it, but for the server's defaults.
func (p Policy) expected(desired *Desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	merged := merge.Replacement(desired.Object, live, desired.Retain)
	if p.ServerSide {
		ssa.KeepOthers(merged, live)
	}
	p.stamp(desired.Ref, merged, live)
	return merged
}

// Entry returns what to record of stored, which the server made of desired.
// The caller sets its Resource.
func (p Policy) Entry(desired *Desired, stored *unstructured.Unstructured, past History) version.Entry {
	entry := p.entry(desired, p.expected(desired, stored), stored)
	entry.State = stateAfterWrite(past, stored)
	return entry
}

func (p Policy) entry(desired *Desired, merged, stored *unstructured.Unstructured) version.Entry {
	entry := version.Entry{
		Owner:       p.Owner,
		Set:         marker.Label(stored.Object, marker.Set),
		Version:     digest.Version(stored),
		DesiredHash: digest.Seal(desired.hash, stored),
		StoredHash:  digest.Seal(digest.Gap(merged.Object, stored.Object), stored),
	}
	if !digest.IsSecret(stored) {
		entry.UID = stored.GetUID()
	}
	return entry
}

// Empties reports whether updated lacks any of live's content, labels or annotations.
func Empties(updated, live *unstructured.Unstructured) bool {
	content := func(obj *unstructured.Unstructured) map[string]any {
		rest := tree.CopyMap(obj.Object)
		fields.StripSystem(rest)
		return rest
	}
	empties := false
	tree.Differences(content(live), content(updated), func(_ []string, had, has any) {
		empties = empties || !tree.IsEmpty(had) && !tree.Covers(has, had)
	})
	return empties
}
