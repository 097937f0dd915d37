package policy

import (
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// Occasions are the kinds of removal from which a marker protects.
type Occasions int

// The occasions.
const (
	// Pruning removes an object that has left the input.
	Pruning Occasions = 1 << iota
	// Deletion is asked for in so many words.
	Deletion
)

// keepMarker is how another tool is told to spare an object, or to ask first.
type keepMarker struct {
	key, word string
	from      Occasions
	// mayBeLabel is set if the tool reads it from the labels too.
	mayBeLabel bool
}

const argoOptions = "argocd.argoproj.io/sync-options"

var keepMarkers = []keepMarker{
	{key: "helm.sh/resource-policy", word: "keep", from: Pruning | Deletion},
	{key: argoOptions, word: "Prune=false", from: Pruning},
	{key: argoOptions, word: "Prune=confirm", from: Pruning},
	{key: argoOptions, word: "Delete=false", from: Deletion},
	{key: argoOptions, word: "Delete=confirm", from: Deletion},
	{key: "kustomize.toolkit.fluxcd.io/prune", word: "disabled", from: Pruning | Deletion, mayBeLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/reconcile", word: "disabled", from: Pruning | Deletion, mayBeLabel: true},
	{key: "kustomize.toolkit.fluxcd.io/ssa", word: "Ignore", from: Pruning | Deletion, mayBeLabel: true},
}

func (m keepMarker) isOn(obj map[string]any) bool {
	if says(marker.Annotation(obj, m.key), m.word) {
		return true
	}
	return m.mayBeLabel && says(marker.Label(obj, m.key), m.word)
}

// Protects reports whether a label or annotation is one by which people protect a live object.
func Protects(key string) bool {
	return slices.Contains([]string{Keep, marker.Ignore, marker.KubeFed}, key) ||
		slices.ContainsFunc(keepMarkers, func(m keepMarker) bool { return m.key == key })
}

// KeptBy returns the marker that protects obj on any of some occasions, or "". Nobody
// checks what is written on a live copy, so there any value of Keep but "false" counts.
func KeptBy(obj map[string]any, on Occasions) string {
	for _, value := range []string{marker.Annotation(obj, Keep), marker.Label(obj, Keep)} {
		if value != "" && value != "false" {
			return Keep
		}
	}
	for _, m := range keepMarkers {
		if m.from&on != 0 && m.isOn(obj) {
			return m.key + "=" + m.word
		}
	}
	return ""
}

// MeantToBeKept reports whether obj has a marker against deletion, even a misspelt one. It is
// for objects that Check may refuse.
func MeantToBeKept(obj map[string]any) bool {
	for _, field := range []string{"annotations", "labels"} {
		for key, value := range tree.Map(obj, "metadata", field) {
			if resembles(key, Keep) && value != "false" && value != false {
				return true
			}
		}
	}
	return KeptBy(obj, Deletion) != ""
}

// says reports whether a comma-separated value has a word.
func says(value, word string) bool {
	return slices.ContainsFunc(splitList(value), func(item string) bool { return strings.EqualFold(item, word) })
}
