package propagate

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// Result is what happened to one object in one cluster.
type Result struct {
	door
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
	// Diff is set by Plan for each change, and by a Sync with Diffs for each write, even if the copy has then failed.
	Diff *Difference
	// Unverified marks a change that could not be dry-run, because it depends on
	// another that is still to come.
	Unverified bool

	// warnings is a pointer so that results stay comparable.
	warnings *[]string
	// stranded marks a copy that is to be deleted from a cluster that is unknown.
	stranded bool
}

// publish converts the engine's result, and logs it if it is a write or a failure.
func (d *Dispatcher) publish(from *work.Result, opts *call.Options) Result {
	result := newResult(from, opts)
	if opts.Mode == engine.Write && result.Action != Unchanged && result.Action != Skipped && d.log.Enabled() {
		d.log.Info(string(result.Action), "cluster", result.Cluster, "object", result.Ref.String(), "reason", string(result.Reason), "detail", result.Detail())
	}
	return result
}

// newResult returns what the caller sees of the engine's result.
func newResult(from *work.Result, opts *call.Options) Result {
	result := Result{Cluster: from.Cluster, Ref: from.Ref, Action: Action(from.Action), Reason: Reason(from.Reason), Message: from.Message, Unverified: from.Unverified}
	if fault := from.Fault; fault != nil {
		result.Err = &Error{Cluster: from.Cluster, Ref: from.Ref, Reason: result.Reason, Fields: fault.Fields, Missing: fault.Missing, Err: fault.Err}
	}
	result = engineView{result}.WithWarnings(from.Warnings)
	if !opts.OmitObjects {
		result.Object = from.Object
	}
	isChange := result.Action != Unchanged && result.Action != Skipped && result.Action != Failed
	switch {
	case isChange && opts.Mode != engine.Write:
		result.setDiff(Diff(from.Before, from.Object))
	case from.Edit != nil:
		diff := Diff(from.Edit.Before, from.Edit.After)
		result.Diff = &diff
	}
	return result
}

// setDiff completes a planned change. Only its content shows that a dry run would change nothing.
func (r *Result) setDiff(diff Difference) {
	if len(diff.Changes) == 0 {
		r.Action = Unchanged
		return
	}
	r.Diff = &diff
}

// Warnings returns, for people, what to know about a write although it is no
// failure: another program's fields that it removed, and what the server
// said, if its client is from [NewClient].
func (r Result) Warnings() []string {
	if r.warnings == nil {
		return nil
	}
	return slices.Clone(*r.warnings)
}

// engineView has the methods of a Result that only package fleet needs. inside.Of returns it.
type engineView struct{ Result }

type (
	door   = inside.Door[opener]
	opener struct{}
)

func (opener) Open(r Result) engineView { return engineView{r} }

// The linter cannot follow inside.Of.
var _, _ = Result{}.door, opener{}.Open

// WithWarnings returns the result with warnings.
func (r engineView) WithWarnings(warnings []string) Result {
	if len(warnings) > 0 {
		own := slices.Clone(warnings)
		r.warnings = &own
	}
	return r.Result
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
	return r.Action != Failed && !r.stranded && !outcome.Reason(r.Reason).LeavesWork()
}
