package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// RemovalStage orders removals within a cluster.
type RemovalStage int

// The stages, in the order of removal.
const (
	// Interceptors go first, since one whose backend is dead would block the rest.
	Interceptors RemovalStage = iota
	// CustomResources go while the operator that takes off their finalizers still runs.
	CustomResources
	// Definitions are the CRDs that take such custom resources with them.
	Definitions
	Workloads
	Bindings
	Referents
	Containers
	// RemovalStages is the number of stages.
	RemovalStages
)

// StageOfRemoval returns the stage in which an object is removed, among others.
func StageOfRemoval(ref federate.Ref, others []federate.Ref) RemovalStage {
	kind, builtIn := kinds.Lookup(ref.GroupKind())
	if !builtIn {
		return CustomResources
	}
	// An APIService is named version.group, and its objects cannot be reached without it.
	_, group, _ := strings.Cut(ref.Name, ".")
	isServed := func(other federate.Ref) bool {
		_, builtIn := kinds.Lookup(other.GroupKind())
		return !builtIn && other.Group == group
	}
	if ref.GroupKind() == kinds.APIService && slices.ContainsFunc(others, isServed) {
		return Workloads
	}
	return [...]RemovalStage{
		kinds.Interceptors: Interceptors, kinds.Workloads: Workloads, kinds.Bindings: Bindings,
		kinds.Referents: Referents, kinds.Containers: Containers,
	}[kind.Stage]
}

// Wait says why a removal does not happen yet. The zero value lets it go ahead.
type Wait struct{ Reason, Message string }

// Or returns the more pressing of two waits, whichever comes first. A wait that
// ends by itself, or that was asked for, must not hide one that needs attention.
func (w Wait) Or(other Wait) Wait {
	urgency := map[string]int{outcome.Suspended: 1, outcome.WaveWaiting: 2, outcome.RemovalWaiting: 3}
	if more := urgency[other.Reason] - urgency[w.Reason]; more > 0 || more == 0 && other.Message < w.Message {
		return other
	}
	return w
}

// PruningWaitsFor says whether the outcome of an object in the input holds back
// pruning in its cluster. The version that still runs there may need what has left the input.
func (p Policy) PruningWaitsFor(ref federate.Ref, result outcome.Outcome) Wait {
	const advice = ", or pruning despite failures is asked for"
	switch {
	case result.Reason == outcome.WaveWaiting:
		return Wait{outcome.WaveWaiting, result.Message}
	case p.PruneDespiteFailures:
	case result.Reason == outcome.Suspended:
		return Wait{outcome.Suspended, fmt.Sprintf("it stays until %s is resumed%s", ref, advice)}
	case result.Reason == outcome.Unhealthy || result.Reason == outcome.JobFailed:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s is healthy%s", ref, advice)}
	case result.Action == outcome.Failed || result.Reason == outcome.Terminating:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s is written (%s)%s", ref, result.Reason, advice)}
	}
	return Wait{}
}

// DeletionWaitsFor says whether the outcome of removing ref holds back the
// deletions of the later stages. It is for a copy that is known to have been there.
func DeletionWaitsFor(ref federate.Ref, stage RemovalStage, result outcome.Outcome) Wait {
	switch {
	case result.Action == outcome.Failed && stage <= Workloads:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s, which may need it, is removed (%s)", ref, result.Reason)}
	case stage != CustomResources && stage != Definitions:
	case result.Reason == outcome.Terminating:
		return Wait{outcome.RemovalWaiting, fmt.Sprintf("it stays until %s has gone; if no operator takes off the finalizers that it waits for, do so by hand", ref)}
	case result.Reason == outcome.Suspended || result.Reason == outcome.WaveWaiting || result.Reason == outcome.RemovalWaiting:
		return Wait{result.Reason, fmt.Sprintf("it stays until %s, which may need it, is removed", ref)}
	}
	return Wait{}
}
