package decide

import (
	"math"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// A cluster deletes a Job with a TTL once it has ended, and with it the only
// evidence of how it ended. So a Job whose outcome someone waits for is sent with
// a longer TTL, and gets its own back once the outcome is on record.

// extendedTTL is in seconds. It still cleans up after a caller who never returns.
const extendedTTL = 24 * 60 * 60

// The values of stateOutcome.
const (
	jobPending   = "pending"
	jobSucceeded = "succeeded"
	jobFailed    = "failed"
)

const rerunAdvice = "it runs again when anything in its template changes, such as an annotation"

// Expires reports whether obj is a Job that does not run again once it has gone. Its cluster deletes it, or it is a hook.
func Expires(obj *unstructured.Unstructured) bool {
	if obj.GroupVersionKind().GroupKind() != kinds.Job {
		return false
	}
	return tree.Get(obj.Object, "spec", "ttlSecondsAfterFinished") != nil || isHookRun(obj)
}

// Overdue reports whether live is a Job that has ended, and is only still there
// because we extended its TTL.
func Overdue(live *unstructured.Unstructured) bool {
	return isExtended(live) && outcomeOf(live) != jobPending
}

// needsRerun reports whether a new template has to replace a Job that has ended.
// An update would not run it again, and its outcome would pass for the new template's.
func needsRerun(desired *Desired, live *unstructured.Unstructured, entry version.Entry) bool {
	if whyMarked(live, policy.Deletion) != "" {
		return false
	}
	if ranOtherContent(desired, live) {
		return true
	}
	isNew := entry.DesiredHash != "" && entry.DesiredHash != desired.hash && entry.UID == live.GetUID()
	return isNew && Expires(live) && (Overdue(live) || outcomeOf(live) == jobFailed)
}

func isExtended(live *unstructured.Unstructured) bool {
	return live != nil && Expires(live) && marker.Annotation(live.Object, marker.TTL) != ""
}

func outcomeOf(job *unstructured.Unstructured) string {
	conditions := tree.Maps(job.Object, "status", "conditions")
	switch {
	case tree.Find(conditions, "type", "Failed")["status"] == "True":
		return jobFailed
	case tree.Find(conditions, "type", "Complete")["status"] == "True":
		return jobSucceeded
	}
	return jobPending
}

// UntilOutcomeIsKnown returns desired with a longer TTL while the outcome of a Job
// is awaited and not yet on record. Any other object is returned as it is.
func (d *Desired) UntilOutcomeIsKnown(awaited bool, live *unstructured.Unstructured, entry version.Entry) *Desired {
	ttl, hasTTL := tree.Int(d.Object.Object, "spec", "ttlSecondsAfterFinished")
	switch {
	case !hasTTL || !Expires(d.Object):
		return d
	case d.runsOnce && (live == nil || isExtended(live)):
		// A hook's Job stays, since without a record nothing else shows that it has run.
		return d.withTTL(math.MaxInt32, ttl)
	case ttl >= extendedTTL:
		return d
	}
	extend := awaited && (live == nil || outcomeOf(live) == jobPending)
	if isExtended(live) {
		onRecord := entry.UID == live.GetUID() && entry.State[stateOutcome] == outcomeOf(live)
		extend = !Overdue(live) || !onRecord
	}
	if !extend {
		return d
	}
	return d.withTTL(extendedTTL, ttl)
}

// withTTL leaves the hash that of the template.
func (d *Desired) withTTL(longer, own int64) *Desired {
	extended := *d
	extended.Object = d.Object.DeepCopy()
	tree.Set(extended.Object.Object, longer, "spec", "ttlSecondsAfterFinished")
	tree.Set(extended.Object.Object, strconv.FormatInt(own, 10), "metadata", "annotations", marker.TTL)
	return &extended
}

// NeedsClusterID reports whether Place compares History.ClusterID with this entry.
func NeedsClusterID(entry version.Entry) bool { return entry.State[stateCluster] != "" }

// afterRun decides on a Job with a TTL that has gone or is going. It reports
// false for any other object, and for a Job that is still to run.
func (p Policy) afterRun(desired *Desired, live *unstructured.Unstructured, past History) (Decision, bool) {
	entry := past.Entry
	ranIn := entry.State[stateCluster]
	switch {
	case !Expires(desired.Object), live != nil && (!terminating(live) || live.GetUID() != entry.UID):
		return Decision{}, false
	case past.Unread:
		return Decision{Op: Refuse, Reason: outcome.RequestFailed,
			Message: "is not created, since its record cannot be read and it may have run already; mend the tracker, or delete a garbled record"}, true
	case !p.hadRevision(desired, nil, past), ranIn != "" && past.ClusterID != "" && ranIn != string(past.ClusterID):
		return Decision{}, false
	}
	if live != nil {
		entry, _ = NoteOutcome(entry, live)
	}
	return afterCleanup(entry), true
}

// afterCleanup decides on a Job that has run, by what its entry says.
func afterCleanup(entry version.Entry) Decision {
	switch entry.State[stateOutcome] {
	case jobFailed:
		return Decision{Op: Skip, Reason: outcome.JobFailed, Message: "failed and was cleaned up; " + rerunAdvice}
	case jobPending:
		return Decision{Op: Skip, Reason: outcome.Vanished, Message: "has gone, and nobody saw how it ended; " + rerunAdvice}
	}
	return Decision{Op: Skip, Reason: outcome.Expired, Message: "ran and was cleaned up; it runs again when its template changes"}
}

// NoteOutcome returns the entry with the outcome that live shows, and whether
// that is news. An entry without an outcome already counts as a success.
func NoteOutcome(entry version.Entry, live *unstructured.Unstructured) (version.Entry, bool) {
	if !Expires(live) || entry.DesiredHash == "" || entry.UID != live.GetUID() {
		return entry, false
	}
	seen := outcomeOf(live)
	recorded := entry.State[stateOutcome]
	isImplied := seen == jobSucceeded && recorded == ""
	if seen == jobPending || seen == recorded || isImplied {
		return entry, false
	}
	entry.State = WithState(entry.State, stateOutcome, seen)
	return entry, true
}

// stateAfterWrite returns the State of the entry for stored.
func stateAfterWrite(past History, stored *unstructured.Unstructured) map[string]string {
	var ended, cluster string
	if Expires(stored) {
		ended = outcomeOf(stored)
		cluster = string(past.ClusterID)
	}
	state := WithState(past.Entry.State, stateReplicas, "")
	return WithState(WithState(state, stateOutcome, ended), stateCluster, cluster)
}

// RanIn reports whether an entry is that of a Job that has run in the cluster with this identity.
func RanIn(entry version.Entry, cluster types.UID) bool {
	return cluster != "" && entry.State[stateCluster] == string(cluster)
}

// KeepsRun reports whether a wait keeps the record of a Job that has gone. Forgetting that
// is all that its removal would do, and the Job would run again once a slip is mended.
func (w Wait) KeepsRun(r *Removal) bool {
	isHold := w.Reason == outcome.RemovalLimit || w.Reason == outcome.RemovalWaiting
	return isHold && r.Decision.Reason == outcome.Absent && r.Entry.State[stateOutcome] != ""
}
