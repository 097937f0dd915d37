// Package marker defines the labels and annotations that fedsync stores on
// copies. They are a stored format: later releases must keep reading them.
package marker

import (
	"github.com/fedsync/fedsync/internal/tree"
)

// Labels on a copy.
const (
	Owner = "fedsync.io/owner"
	Set   = "fedsync.io/set"
	// Ignore is written by people, as a label or an annotation.
	Ignore  = "fedsync.io/ignore"
	KubeFed = "kubefed.io/managed"
)

// Annotations on a copy.
const (
	// Object names the object that our labels are meant for. Controllers copy labels
	// to objects that they create, and those are not ours.
	Object      = "fedsync.io/object"
	Adopted     = "fedsync.io/adopted"
	Declaration = "fedsync.io/declared"
	// Released has the owner and the identity of a copy that we released without being asked to.
	Released = "fedsync.io/released"
	// Origin says of such a copy whether we had created or adopted it, and then names its set.
	Origin = "fedsync.io/origin"
	// TTL is a Job's own TTL, while we have extended it.
	TTL         = "fedsync.io/ttl"
	LastApplied = "kubectl.kubernetes.io/last-applied-configuration"
)

// Config is an annotation of a workload's pod template. It has the News.Change of each ConfigMap
// and Secret for which the workload has restarted, as Kind/name=change with commas between.
const Config = "fedsync.io/config"

// FieldManager is the name under which copies are written.
const FieldManager = "fedsync"

// Labels returns the keys of the labels that claim a copy.
func Labels() []string { return []string{Owner, Set} }

// Annotations returns the keys of the annotations that fedsync writes.
func Annotations() []string { return []string{Object, Adopted, Declaration, Released, Origin, TTL} }

// Label returns the value of one of obj's labels.
func Label(obj map[string]any, key string) string {
	return tree.String(obj, "metadata", "labels", key)
}

// Annotation returns the value of one of obj's annotations.
func Annotation(obj map[string]any, key string) string {
	return tree.String(obj, "metadata", "annotations", key)
}

// Clear removes what claims obj for an owner.
func Clear(obj map[string]any) {
	for _, key := range Labels() {
		tree.Delete(obj, "metadata", "labels", key)
	}
	for _, key := range Annotations() {
		tree.Delete(obj, "metadata", "annotations", key)
	}
}
