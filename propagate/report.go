package propagate

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
)

// Result is what happened to one object in one cluster.
type Result struct {
	Cluster string
	// Ref is incomplete only where pruning could not list a kind (no name), or
	// could not learn a cluster's kinds (zero).
	Ref    federate.Ref
	Action Action
	Reason Reason
	// Message explains, for people, a result that is no failure.
	Message string
	// Err is an [*Error] if Action is Failed, and nil otherwise.
	Err error
	// Object is the member's object afterwards, where known. It may be shared
	// with a Cache, so do not modify it. It holds a Secret's values, and is left
	// out of JSON and String.
	Object *unstructured.Unstructured
	// Diff is set by Plan, for each change.
	Diff *Difference
	// Unverified marks a change that could not be dry-run, because it depends on
	// another that is still to come.
	Unverified bool

	// warnings is a pointer so that results stay comparable.
	warnings *[]string
	// stranded marks a copy that is to be deleted from a cluster that is unknown.
	stranded bool
}

// Warnings returns, for people, what to know about a write although it is no
// failure: another program's fields that it removed, and what the server
// said, if its client has a [WarningHandler].
func (r Result) Warnings() []string {
	if r.warnings == nil {
		return nil
	}
	return slices.Clone(*r.warnings)
}

// String returns the result on one line.
func (r Result) String() string {
	line := fmt.Sprintf("%s %s %s", r.Cluster, r.Ref, r.Action)
	if r.Reason != "" {
		line += " (" + string(r.Reason) + ")"
	}
	if detail := r.Detail(); detail != "" {
		line += ": " + detail
	}
	return line
}

// Detail returns the Message or, for a failure, its cause, without the cluster
// and the object that Err starts with.
func (r Result) Detail() string {
	if failure, ok := r.Err.(*Error); ok { //nolint:errorlint // Only the outermost error has the prefix.
		return failure.Err.Error()
	}
	if r.Err != nil {
		return r.Err.Error()
	}
	return r.Message
}

// MarshalJSON gives cluster, group, kind, namespace, name, action, reason and
// error, and where there are any, message, warnings, changes and unverified.
func (r Result) MarshalJSON() ([]byte, error) {
	out := struct {
		Cluster    string   `json:"cluster"`
		Group      string   `json:"group"`
		Kind       string   `json:"kind"`
		Namespace  string   `json:"namespace"`
		Name       string   `json:"name"`
		Action     Action   `json:"action"`
		Reason     Reason   `json:"reason"`
		Error      string   `json:"error"`
		Message    string   `json:"message,omitempty"`
		Warnings   []string `json:"warnings,omitempty"`
		Changes    []Change `json:"changes,omitempty"`
		Unverified bool     `json:"unverified,omitempty"`
	}{
		Cluster: r.Cluster, Group: r.Ref.Group, Kind: r.Ref.Kind, Namespace: r.Ref.Namespace, Name: r.Ref.Name,
		Action: r.Action, Reason: r.Reason, Message: r.Message, Warnings: r.Warnings(), Unverified: r.Unverified,
	}
	if r.Err != nil {
		out.Error = r.Detail()
	}
	if r.Diff != nil {
		out.Changes = r.Diff.Changes
	}
	return json.Marshal(out)
}

// Done reports whether nothing is left to do for this object in this cluster.
func (r Result) Done() bool {
	switch r.Reason {
	case ReasonTerminating, ReasonSuspended, ReasonRemovalLimit, ReasonRemovalWaiting, ReasonWaveWaiting:
		return false
	default:
		return r.Action != Failed && !r.stranded
	}
}

// Report is the outcome of one call.
type Report struct {
	// Results has one result per resource and visited cluster, by cluster name
	// and then in the order of the input. After those come pruned copies, and
	// then the names of unknown clusters.
	Results []Result `json:"results"`
	// Warnings are for people, about what looks like a mistake and is no failure:
	// a wave without a cluster, or a type to prune that a cluster does not serve.
	Warnings []string `json:"warnings,omitempty"`
	// RecordErr joins the Tracker's failures. They do not hold the members back
	// and are not part of the call's error, except that of a listing which
	// pruning needed. A later call mends the records.
	RecordErr error `json:"-"`

	// incomplete is set where there is work that no result stands for.
	incomplete bool
}

// Done reports whether the members need nothing further: no failure, and nothing
// terminating, suspended, or waiting for a wave, another copy or a higher limit.
func (r Report) Done() bool {
	return !r.incomplete && !slices.ContainsFunc(r.Results, func(result Result) bool { return !result.Done() })
}

// RetryAfter returns when the same call could next make progress, or zero if it
// could not: the work is done, or needs other input or options.
func (r Report) RetryAfter() time.Duration {
	var soonest time.Duration
	if r.RecordErr != nil {
		soonest = retryLater
	}
	for i := range r.Results {
		delay := r.Results[i].Reason.retryAfter()
		if r.Results[i].stranded {
			delay = retryRarely
		}
		// What a removal waits for has a result of its own, which may be final.
		if delay == 0 || r.Results[i].Reason == ReasonRemovalWaiting {
			continue
		}
		if seconds, ok := apierrors.SuggestsClientDelay(r.Results[i].Err); ok {
			delay = max(delay, time.Duration(seconds)*time.Second)
		}
		if soonest == 0 || delay < soonest {
			soonest = delay
		}
	}
	return soonest
}

// Unreachable returns the sorted names of the clusters that did not answer.
// After a Delete, those may still hold a copy.
func (r Report) Unreachable() []string {
	var names []string
	for i := range r.Results {
		if r.Results[i].Reason == ReasonUnreachable {
			names = append(names, r.Results[i].Cluster)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
