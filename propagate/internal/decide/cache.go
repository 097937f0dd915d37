package decide

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// Purpose is what an object is read for. It says how far a cache is trusted.
type Purpose int

// The purposes.
const (
	// ToWrite may trust much, since the server refuses a write from stale data.
	ToWrite Purpose = iota
	// ToPlan makes no write that would show a mistake.
	ToPlan
	// ToInspect looks at a cluster that the caller should not wait for. It takes the
	// cache's word that a copy differs, which only keeps a gate shut.
	ToInspect
	// ToDeselect reads an object that is not placed in the cluster.
	ToDeselect
	// ToRemove reads a copy that is pruned or deleted.
	ToRemove
)

// CachedRead is what a cache said about one object.
type CachedRead struct {
	Purpose Purpose
	Ref     federate.Ref
	// Object is nil if the cache has seen no copy of ours. Someone else's object may be there.
	Object *unstructured.Unstructured
	History
}

// TrustsCache reports whether to go on from a cached read, or to ask the server.
// It is asked twice: with a nil decision before deciding, and then with the
// decision that the cached object led to.
func (p Policy) TrustsCache(read CachedRead, decision *Decision) bool {
	switch {
	case read.Object == nil && !p.trustsMiss(read), read.Object != nil && predates(read.Object, read.Entry):
		return false
	case decision == nil || read.Purpose == ToInspect:
		return true
	case read.Purpose == ToDeselect || read.Purpose == ToRemove:
		removesRecorded := decision.Removes() && read.Recorded
		// To leave a copy for good, or to wait for it, we need the server's word. So we
		// do for a copy that is not on record, which we may just have removed.
		return read.Object == nil || removesRecorded
	case decision.Op == Update:
		// What looks like drift may be the state before our own last write. And
		// without managed fields, an update would erase what others wrote.
		return !decision.Repair && decision.Owners.Tracked()
	}
	return decision.Op != Refuse
}

func (p Policy) trustsMiss(read CachedRead) bool {
	switch {
	case read.Recorded:
		return false
	case read.Purpose == ToWrite || read.Purpose == ToInspect:
		// A create finds a hidden object by its conflict. But a shareable object is
		// likely to be there, and we may have no right to create it.
		return !Shareable(read.Ref)
	case read.Purpose == ToDeselect:
		// Deleting a Namespace would take a hidden object with it.
		return !p.DeleteContainers
	}
	return false
}

// predates reports whether a cached copy is older than our last write. Its health
// would be an earlier version's, and a write over it would only conflict.
func predates(cached *unstructured.Unstructured, entry version.Entry) bool {
	if entry.UID != "" && entry.UID != cached.GetUID() {
		return true
	}
	kind, text, _ := strings.Cut(entry.Version, ":")
	recorded, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return false
	}
	if kind == "gen" {
		return cached.GetGeneration() < recorded
	}
	seen, err := strconv.ParseInt(cached.GetResourceVersion(), 10, 64)
	return err == nil && seen < recorded
}
