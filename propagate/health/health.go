package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

// Status is the verdict on one object.
type Status string

const (
	// Healthy means that the object has reached what its current spec asks for.
	Healthy Status = "Healthy"
	// Progressing means that it has not yet, or that its status is out of date.
	Progressing Status = "Progressing"
	// Failed means that its controller reports a failure of the current spec.
	// The object may still recover.
	Failed Status = "Failed"
	// Terminating means that it is being deleted.
	Terminating Status = "Terminating"
)

// Result is a Status with its explanation.
type Result struct {
	Status Status
	// Message is for people, and its wording may change. It may repeat a
	// condition's reason and message, but never anything from a Secret.
	Message string
}

// Of judges obj by the built-in rules. A nil obj is Progressing: it is absent,
// and may yet be created.
func Of(obj *unstructured.Unstructured) Result {
	return Checks(nil).Of(obj)
}

// Checks holds rules that replace the built-in ones for their group and kind.
// A nil Checks has none. A check is never given nil, and must not change its
// argument; it may call [Of] to build on the built-in verdict.
type Checks map[schema.GroupKind]func(*unstructured.Unstructured) Result

// Of judges obj by its annotation fedsync.io/healthy-when, or else by the check for
// its kind, or else by the built-in rules. An object that is absent, is being deleted or
// has an outdated status.observedGeneration never reaches a check. Outdated conditions do.
func (c Checks) Of(obj *unstructured.Unstructured) Result {
	if obj == nil {
		return Result{Progressing, "absent"}
	}
	if tree.String(obj.Object, "metadata", "deletionTimestamp") != "" {
		return Result{Terminating, "being deleted"}
	}
	rule, hasRule, err := policy.HealthRuleOf(obj.Object)
	outdated, isOutdated := outdatedStatus(obj.Object)
	switch {
	case err != nil:
		return Result{Progressing, err.Error()}
	case hasRule && rule == policy.HealthRule{}:
		return Result{Healthy, "exists"}
	case isOutdated:
		return outdated
	}
	usual := c.byKind(obj)
	if !hasRule {
		return usual
	}
	// A rule cannot tell "not yet" from "never", and a rollout should stop at a failure.
	if own := byOwnRule(rule, obj.Object); own.Status == Healthy || usual.Status != Failed {
		return own
	}
	return usual
}

func (c Checks) byKind(obj *unstructured.Unstructured) Result {
	kind := obj.GroupVersionKind().GroupKind()
	if check := c[kind]; check != nil {
		return check(obj)
	}
	return builtIn(kind, obj.Object)
}

func builtIn(kind schema.GroupKind, obj map[string]any) Result {
	// A Secret is handled first, so that no message can quote its content.
	if kind == (schema.GroupKind{Kind: "Secret"}) {
		return Result{Healthy, "exists"}
	}
	if result, outdated := outdatedCondition(obj, conditions(obj)); outdated {
		return result
	}
	if result, unsettled := reconcilingOrStalled(obj); unsettled {
		return result
	}
	if w, isWorkload := workloads[kind]; isWorkload {
		if neverObserved(obj) {
			return Result{Progressing, "not yet seen by its controller"}
		}
		return w.judge(obj)
	}
	if judge := rules[kind]; judge != nil {
		return judge(obj)
	}
	if kinds.IsCustom(kind) {
		return byConventions(obj)
	}
	return readyConditions(obj)
}

func progressing(format string, args ...any) Result {
	return Result{Progressing, fmt.Sprintf(format, args...)}
}
