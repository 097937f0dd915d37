package decide

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file restarts workloads for their configuration. The write that changes a ConfigMap or a Secret
// notes that change on the copy, and a workload's pod template names the changes that it has restarted for.
// So any later process sees that a restart is owed. A copy without a note owes none.

// changeLength is how much of a digest identifies a change.
const changeLength = 12

// ChangeOn returns the change that is noted on a ConfigMap or Secret, which may be nil.
func ChangeOn(obj *unstructured.Unstructured) string {
	if obj == nil {
		return ""
	}
	return marker.DeclaredOn(obj.Object).Change
}

// ConfigWrite is a write of a ConfigMap or Secret.
type ConfigWrite struct {
	Decision
	Desired *Desired
	// Before is the copy that it replaces, or nil. After is what the server makes of it, as far as that is known.
	Before, After *unstructured.Unstructured
	// MayHaveUsers is set if a workload that restarts for it may not be known yet.
	MayHaveUsers bool
}

// News returns what to note with the write. A repair is no change.
func (w ConfigWrite) News(now time.Time) (noted marker.News) {
	if w.Before != nil {
		noted = marker.DeclaredOn(w.Before.Object).News
	}
	isKept := w.Desired.createOnly && w.Before != nil
	isUnread := w.IsUnread || noted.IsUnread
	mayBeNew := isUnread || w.ChangesData()
	switch {
	case w.Repair, isKept:
		return noted
	case !w.Desired.restartsOthers:
		hasRestarted := noted != marker.News{}
		mayHaveHadUsers := w.MayHaveUsers && w.Before != nil
		mayRestart := hasRestarted || mayHaveHadUsers
		noted.IsUnread = mayRestart && mayBeNew
		return noted
	case digest.IsSecret(w.Desired.Object) && mayBeNew:
		// Whoever may read a workload reads this, so it has nothing of the Secret's values.
		return marker.News{Change: digest.Of(noted.Change, now.UnixNano())[:changeLength]}
	case digest.IsSecret(w.Desired.Object):
		return noted
	}

	next := marker.News{Change: noted.Change, Data: w.Desired.dataDigest()}
	isNew := noted.Data != next.Data
	if noted.Data == "" {
		isNew = w.ChangesData()
	}
	if isNew || isUnread {
		// With the change before it, so that data which returns is a change too.
		next.Change = digest.Of(noted.Change, next.Data)[:changeLength]
	}
	return next
}

// ChangesData reports whether Pods would read something else after the write.
func (w ConfigWrite) ChangesData() bool {
	return w.Before == nil || !tree.Equal(dataOf(w.After), dataOf(w.Before))
}

func (d *Desired) dataDigest() string { return digest.Of(dataOf(d.Object))[:changeLength] }

// RestartingOthers returns a ConfigMap or Secret whose changes are noted for workloads.
func (d *Desired) RestartingOthers() *Desired {
	noting := *d
	noting.restartsOthers = true
	return &noting
}

// hasUnreadData reports whether a copy that needs no other write has data for which no change is noted.
// Someone has put it there by hand, or by a call without waves, and no Pod may have read it.
func (p Policy) hasUnreadData(desired *Desired, live *unstructured.Unstructured, past History) bool {
	if !desired.restartsOthers || desired.createOnly {
		return false
	}
	declared := marker.DeclaredOn(live.Object)
	switch {
	case declared.IsUnread:
		return true
	case declared.Data != "":
		return declared.Data != desired.dataDigest()
	case digest.IsSecret(live):
		return past.Entry.DesiredHash != "" && p.Owns(past.Entry) && !p.hadRevision(desired, live, past)
	}
	return declared.Digest != "" && !p.hadRevision(desired, live, past)
}

func dataOf(obj *unstructured.Unstructured) map[string]any {
	content := obj.Object
	if digest.IsSecret(obj) {
		content = fields.AsStored(content)
	}
	data := map[string]any{}
	for _, field := range []string{"data", "binaryData"} {
		if !tree.IsEmpty(content[field]) {
			data[field] = content[field]
		}
	}
	return data
}

func configOn(workload *unstructured.Unstructured) string {
	if workload == nil {
		return ""
	}
	return tree.String(workload.Object, "spec", "template", "metadata", "annotations", marker.Config)
}

// RestartingFor returns a workload whose pod template names some changes. It keeps those
// that live has of other objects, since to take one out would be a restart too.
func (d *Desired) RestartingFor(changes map[federate.Ref]string, live *unstructured.Unstructured) *Desired {
	config := configOn(live)
	if len(changes) > 0 {
		config = withChanges(config, changes, d.Object)
	}
	if config == "" || tree.Map(d.Object.Object, "spec", "template") == nil {
		return d
	}
	restarting := *d
	restarting.config = config
	restarting.Object = d.Object.DeepCopy()
	tree.Set(restarting.Object.Object, config, "spec", "template", "metadata", "annotations", marker.Config)
	return &restarting
}

// withChanges returns config as it is, unless a change is new. Then it drops the objects that the workload no longer uses.
func withChanges(config string, changes map[federate.Ref]string, workload *unstructured.Unstructured) string {
	nameOf := func(ref federate.Ref) string { return ref.Kind + "/" + ref.Name }
	had := map[string]string{}
	for entry := range strings.SplitSeq(config, ",") {
		name, change, _ := strings.Cut(entry, "=")
		had[name] = change
	}
	next := maps.Clone(had)
	for ref, change := range changes {
		next[nameOf(ref)] = change
	}
	if maps.Equal(had, next) {
		return config
	}

	var entries []string
	for _, dependency := range federate.Dependencies(workload) {
		if name := nameOf(dependency.Ref); next[name] != "" {
			entries = append(entries, name+"="+next[name])
		}
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}

// restart returns the update of a copy of ours that has yet to restart. That is never a repair, and so waits for its wave.
func (p Policy) restart(desired *Desired, live *unstructured.Unstructured, past History) (_ Decision, isOwed bool) {
	if desired.config == "" || desired.config == configOn(live) {
		return Decision{}, false
	}
	update := p.update(desired, live)
	if p.hadRevision(desired, live, past) {
		update.Reason = outcome.Restarted
	}
	// The pod template's annotations may be the member's.
	return update, configOn(update.Merged) != configOn(live)
}
