// Package policy reads the annotations by which an object's author says how its
// copies are to be treated.
package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// Keep is the annotation that turns every deletion of a copy into a release.
const Keep = "fedsync.io/keep"

// The keys by which other tools are told to keep an object.
const (
	helmPolicy  = "helm.sh/resource-policy"
	argoOptions = "argocd.argoproj.io/sync-options"
	fluxPrune   = "kustomize.toolkit.fluxcd.io/prune"
)

// Check refuses a wrong value, a misspelt key, and a key given as a label. Any
// of them would leave an object without the protection that its author wanted.
func Check(obj map[string]any) error {
	if key := findKey(obj, "labels"); key != "" {
		return fmt.Errorf("label %q has no effect: write it as the annotation %s", key, Keep)
	}
	annotations := tree.Map(obj, "metadata", "annotations")
	if key := findKey(tree.Without(obj, "metadata", "annotations", Keep), "annotations"); key != "" {
		return fmt.Errorf("annotation %q is unknown: did you mean %s?", key, Keep)
	}
	if value, set := annotations[Keep]; set && value != "true" && value != "false" {
		return fmt.Errorf(`annotation %s must be "true" or "false"`, Keep)
	}
	return nil
}

// Misplaced refuses a key on a federated object itself, which its copies would not get.
func Misplaced(federated map[string]any) error {
	for _, field := range []string{"annotations", "labels"} {
		if key := findKey(federated, field); key != "" {
			return fmt.Errorf("%q has no effect here: put %s under spec.template.metadata.annotations", key, Keep)
		}
	}
	return nil
}

// KeptBy returns the marker that protects obj from every deletion, or "". Nobody
// checks what is written on a live copy, so there any value but "false" counts.
func KeptBy(obj map[string]any) string {
	for _, value := range []string{marker.Annotation(obj, Keep), marker.Label(obj, Keep)} {
		if value != "" && value != "false" {
			return Keep
		}
	}
	if says(marker.Annotation(obj, helmPolicy), "keep") {
		return helmPolicy + "=keep"
	}
	return ""
}

// MeantToBeKept is KeptBy for an object that Check may refuse: a misspelt key counts too.
func MeantToBeKept(obj map[string]any) bool {
	for _, field := range []string{"annotations", "labels"} {
		for key, value := range tree.Map(obj, "metadata", field) {
			if resembles(key, Keep) && value != "false" && value != false {
				return true
			}
		}
	}
	return KeptBy(obj) != ""
}

// KeptFromPruningBy is KeptBy, with the markers that only an explicit deletion overrides.
func KeptFromPruningBy(obj map[string]any) string {
	switch {
	case says(marker.Annotation(obj, argoOptions), "Prune=false"):
		return argoOptions + "=Prune=false"
	case says(marker.Annotation(obj, fluxPrune), "disabled"), says(marker.Label(obj, fluxPrune), "disabled"):
		return fluxPrune + "=disabled"
	}
	return KeptBy(obj)
}

// says reports whether a comma-separated value has a word.
func says(value, word string) bool {
	return slices.ContainsFunc(strings.Split(value, ","), func(item string) bool { return strings.EqualFold(strings.TrimSpace(item), word) })
}

// findKey returns the first of obj's labels or annotations that is Keep or looks like it.
func findKey(obj map[string]any, field string) string {
	for _, key := range slices.Sorted(maps.Keys(tree.Map(obj, "metadata", field))) {
		if resembles(key, Keep) {
			return key
		}
	}
	return ""
}
