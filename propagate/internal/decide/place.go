package decide

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Desired is a rendered object, ready to compare. Clusters share it, read-only.
type Desired struct {
	Ref    federate.Ref
	Object *unstructured.Unstructured
	Retain merge.Policy
	// NoSpec forbids an update that takes anything away. See [Empties].
	NoSpec bool
	// ServerSide is set if it is written by apply.
	ServerSide bool
	// createOnly is set if an existing copy is never changed, but for our markers.
	createOnly bool
	// isWhole is set if the template asks that others' values do not stay.
	isWhole bool
	// runsOnce is set for the Job or Pod of a hook.
	runsOnce bool
	// Warnings are about what was left out of the template.
	Warnings []string
	hash     string
	// config is the annotation that restarts a workload, if it has one. It is no part of the hash.
	config string
	// restartsOthers is set for a ConfigMap or Secret that a workload restarts for.
	restartsOthers bool
	// share is nil without a replica split. kept is zero unless the copy keeps that many replicas, which is more.
	share *marker.Share
	kept  int32
}

// Desire prepares and hashes a rendered object.
func (p Policy) Desire(rendered *unstructured.Unstructured, retain merge.Policy) (*Desired, error) {
	obj, err := merge.Prepare(rendered)
	if err != nil {
		return nil, err
	}
	mode := policy.WriteMode(obj.Object)
	return &Desired{
		Ref: federate.RefOf(obj), Object: obj, Retain: retain,
		ServerSide: mode == policy.Apply || p.ServerSide && mode == "",
		createOnly: mode == policy.Create || mode == "" && isGeneratedOnce(obj),
		isWhole:    mode == policy.Replace,
		runsOnce:   isHookRun(obj),
		hash:       digest.Of(obj.Object, retain.Replicas, p.KubeFed),
	}, nil
}

// Place decides how to get desired into a cluster. Live is nil if it has no such object.
func (p Policy) Place(desired *Desired, live *unstructured.Unstructured, past History) Decision {
	if decision, hasRun := p.afterRun(desired, live, past); hasRun {
		return decision
	}
	if live == nil {
		created := p.Declared(desired, nil)
		restoreReplicas(created, desired, past.Entry)
		return Decision{Op: Create, Merged: created, Repair: !Expires(desired.Object) && p.hadRevision(desired, nil, past)}
	}
	if mark := ignored(live); mark != "" {
		return Decision{Op: Skip, Reason: outcome.Ignored, Message: mark}
	}
	whose, other := p.ownershipOf(desired.Ref, live)
	wasOurs := whose == unowned && p.releasedByUs(desired.Ref, live)
	adoptsUnowned := whose == unowned && p.AdoptUnowned
	adoptable := p.AdoptAny || adoptsUnowned || wasOurs || p.lostItsAnnotations(live)
	shared := !whose.isManaged() && p.canShare(desired, live)
	if whose == unowned && desired.createOnly && !adoptable {
		shared = true
	}
	switch {
	case !whose.isManaged() && !shared && !adoptable:
		return Decision{Op: Refuse, Reason: outcome.NotOwned, Message: other + "; it is left alone unless adopted" + p.advice(", with %s", "Adopt")}
	case terminating(live):
		return Decision{Op: Skip, Reason: outcome.Terminating, Message: "is being deleted, and is created again once it has gone"}
	case shared:
		return Decision{Op: Keep, Reason: outcome.Shared}
	case whose != ours:
		adoption := p.update(desired, live)
		adoption.Reason = outcome.Adopted
		return adoption
	}
	decision := p.converge(desired, live, past)
	if decision.Op == Keep && p.hasUnreadData(desired, live, past) {
		decision = p.update(desired, live)
		decision.IsUnread = true
	}
	if decision.Op == Keep && hasOtherShare(desired, live) {
		decision = p.update(desired, live)
	}
	return withFailedRun(decision, desired, live)
}

// canShare reports whether an object that is not ours is used as it is.
func (p Policy) canShare(desired *Desired, live *unstructured.Unstructured) bool {
	ref := desired.Ref
	takesBack := p.releasedByUs(ref, live) && (p.TakesBackShared || p.createdByUs(ref, live))
	movesToOurSet := p.AdoptAny && p.IsCopyOfOwner(ref, live)
	return Shareable(ref) && !takesBack && !movesToOurSet && tree.Covers(live.Object, desired.Object.Object)
}

// converge decides on a copy of ours. It asks the record first, which is cheap and
// shows drift best. Without a record, the copy's digest and managed fields may do.
func (p Policy) converge(desired *Desired, live *unstructured.Unstructured, past History) Decision {
	if update, isOwed := p.restart(desired, live, past); isOwed {
		return update
	}
	entry := past.Entry
	if p.Untouched(desired, entry, live.GetUID(), live.GetResourceVersion()) {
		return Decision{Op: Keep, OnRecord: true}
	}
	owners := p.ownersOf(desired, live)
	merged := p.expected(desired, live, owners)
	sameInput := entry.DesiredHash != "" && entry.DesiredHash == digest.Seal(desired.hash, live)
	if sameInput {
		if now := p.entry(desired, merged, live); now.StoredHash == entry.StoredHash {
			return Decision{Op: Keep, OnRecord: now.UID == entry.UID && now.Owner == entry.Owner && now.Set == entry.Set}
		}
	}
	// A record counts a default that someone has overridden as drift, although that one is retained.
	drifted := sameInput && !owners.Shared()
	if isEqual(merged, live) || !drifted && showsItIsCurrent(desired, merged, live, owners) {
		return Decision{Op: Keep}
	}
	if widened := p.widenedForWrite(owners, desired, live); widened != owners {
		owners = widened
		merged = p.expected(desired, live, owners)
	}
	update := updateTo(merged, desired, owners)
	update.Repair = p.hadRevision(desired, live, past)
	update.Rerun = !desired.createOnly && needsRerun(desired, live, entry)
	return update
}

func (p Policy) update(desired *Desired, live *unstructured.Unstructured) Decision {
	owners := p.ownersForWrite(desired, live)
	return updateTo(p.expected(desired, live, owners), desired, owners)
}

func updateTo(merged *unstructured.Unstructured, desired *Desired, owners *managed.Owners) Decision {
	// An apply would replace such a value as a whole.
	needsReplace := len(desired.addedInside(owners)) > 0
	return Decision{Op: Update, Merged: merged, Owners: owners, NeedsReplace: needsReplace}
}

func isEqual(merged, live *unstructured.Unstructured) bool {
	if digest.IsSecret(live) {
		return tree.Equal(fields.AsStored(merged.Object), fields.AsStored(live.Object))
	}
	return hasSameSpec(merged, live) && tree.Equal(merged.Object, tree.Without(live.Object, "metadata", "managedFields"))
}

// hasSameSpec shows most differences, and takes no copy of either object.
func hasSameSpec(a, b *unstructured.Unstructured) bool {
	return tree.Equal(a.Object["spec"], b.Object["spec"])
}

// showsItIsCurrent reports whether live shows by itself that desired is what we last
// wrote, and that nobody has since touched what is ours.
func showsItIsCurrent(desired *Desired, merged, live *unstructured.Unstructured, owners *managed.Owners) bool {
	_, builtIn := kinds.Lookup(desired.Ref.GroupKind())
	return carriesDigestOf(desired, live) && marker.Label(merged.Object, marker.Set) == marker.Label(live.Object, marker.Set) &&
		owners.Undisturbed(merged.Object, builtIn)
}

func carriesDigestOf(desired *Desired, live *unstructured.Unstructured) bool {
	return !digest.IsSecret(live) && marker.DeclaredOn(live.Object).Digest == desired.renderedDigest()
}

// Untouched reports whether desired is what we last wrote, and nobody has written since.
func (p Policy) Untouched(desired *Desired, entry version.Entry, uid types.UID, resourceVersion string) bool {
	recorded, byResourceVersion := strings.CutPrefix(entry.Version, "rv:")
	return byResourceVersion && recorded == resourceVersion && recorded != "" && entry.UID == uid &&
		entry.DesiredHash == desired.hash && p.Owns(entry)
}

// Entry returns what to record of stored, which the server made of desired.
// The caller sets its Resource.
func (p Policy) Entry(desired *Desired, stored *unstructured.Unstructured, past History) version.Entry {
	entry := p.entry(desired, p.expected(desired, stored, p.ownersOf(desired, stored)), stored)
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
		losesContent := !tree.IsEmpty(had) && !tree.Covers(has, had)
		empties = empties || losesContent
	})
	return empties
}
