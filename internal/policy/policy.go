// Package policy reads the annotations by which an object's author says how its
// copies are to be treated.
package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fedsync/fedsync/internal/tree"
)

// The annotations.
const (
	// Keep turns every deletion of a copy into a release.
	Keep = "fedsync.io/keep"
	// Write chooses how a copy is written.
	Write = "fedsync.io/write"
	// MemberFields lists the places that are set at creation, and are then the member's.
	MemberFields = "fedsync.io/member-fields"
	// Expand says whether the variables in an object are expanded.
	Expand = "fedsync.io/expand"
	// HealthyWhen is an object's own rule of health.
	HealthyWhen = "fedsync.io/healthy-when"
	// After lists the objects that must be current and healthy before this one is written.
	After = "fedsync.io/after"
	// Restart says whether a workload restarts when a ConfigMap or Secret that it uses changes.
	Restart = "fedsync.io/restart"
)

var keys = []string{Keep, Write, MemberFields, Expand, HealthyWhen, After, Restart}

// Check refuses a wrong value, a misspelt key, and a key given as a label. Any
// of them would leave an object without the protection that its author wanted.
func Check(obj map[string]any) error {
	if err := CheckHook(obj); err != nil {
		return err
	}
	for key, known := range lookalikes(obj, "labels") {
		return fmt.Errorf("label %q has no effect: write it as the annotation %s", key, known)
	}
	for key, known := range lookalikes(obj, "annotations") {
		if key != known {
			return fmt.Errorf("annotation %q is unknown: did you mean %s?", key, known)
		}
	}
	annotations := tree.Map(obj, "metadata", "annotations")
	for _, key := range []string{Keep, Expand, Restart} {
		if value, set := annotations[key]; set && value != "true" && value != "false" {
			return fmt.Errorf(`annotation %s must be "true" or "false"`, key)
		}
	}
	if value, set := annotations[Write]; set && value != Replace && value != Apply && value != Create {
		return fmt.Errorf("annotation %s must be %s, %s or %s", Write, Replace, Apply, Create)
	}
	_, badPaths := MemberPaths(obj)
	_, _, badRule := HealthRuleOf(obj)
	_, badNames := Prerequisites(obj)
	return cmp.Or(badPaths, badRule, badNames)
}

// Misplaced refuses a key on a federated object itself, which its copies would not get.
func Misplaced(federated map[string]any) error {
	for _, field := range []string{"annotations", "labels"} {
		for key, known := range lookalikes(federated, field) {
			return fmt.Errorf("%q has no effect here: put %s under spec.template.metadata.annotations", key, known)
		}
	}
	return nil
}

// lookalikes yields obj's labels or annotations that are one of our keys or look like one, with that key.
func lookalikes(obj map[string]any, field string) iter.Seq2[string, string] {
	return func(yield func(key, known string) bool) {
		for _, key := range slices.Sorted(maps.Keys(tree.Map(obj, "metadata", field))) {
			i := slices.IndexFunc(keys, func(known string) bool { return resembles(key, known) })
			if i >= 0 && !yield(key, keys[i]) {
				return
			}
		}
	}
}
