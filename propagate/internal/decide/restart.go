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

// ChangeAfter returns the change to note with a write of a ConfigMap or Secret. A repair is no change.
func ChangeAfter(write Decision, desired *Desired, live *unstructured.Unstructured, now time.Time) string {
	noted := ChangeOn(live)
	isSameData := live != nil && tree.Equal(dataOf(write.Merged), dataOf(live))
	isKept := desired.createOnly && live != nil
	// Someone may have put a ConfigMap's new data there by hand, and no Pod has read it.
	mayBeNew := noted != "" || !isSameData
	switch {
	case write.Repair, isKept:
		return noted
	case !digest.IsSecret(desired.Object) && mayBeNew:
		return digest.Of(dataOf(desired.Object))[:changeLength]
	case isSameData:
		return noted
	}
	// Whoever may read a workload reads this, so it has nothing of the Secret's values.
	return digest.Of(noted, now.UnixNano())[:changeLength]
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
