package fleet

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
)

// Bundle is the resources of one custom resource. They are ordered, gated and pruned together.
type Bundle struct {
	// Key names the bundle, and may have any length.
	Key string
	// Revision is what the status calls this input, and may be empty. Other content is a new revision
	// in any case, but for a function of DecidedBy: if you give a Revision, change it with that function.
	Revision string
	// Resources are all that the bundle should have. What it had before is pruned.
	// With none, the bundle is invalid.
	Resources []*federate.Resource
	// AllowEmpty lets a bundle have no Resources, which prunes all that it had.
	AllowEmpty bool
	// DeleteData is as in propagate.SyncOptions, and for a deletion as in propagate.DeleteOptions.
	DeleteData bool
	// Err is why the resources could not be made. The copies then stay as they are, with
	// no repairs, and the status has the error. Another error for the same revision
	// replaces it only after five seconds. A deletion ignores it.
	Err error
	// State is what Options.Save last stored, or empty. The first Put of a key reads it.
	// After that the Fleet goes by its memory, and saves again if State differs.
	//
	// It is JSON, whose key "clusters" lists those that may hold a copy. The rest is
	// private. To take over copies of Resources that have no state yet, give that key
	// alone: {"clusters":["eu","us"]}.
	State string

	// Impersonate is as in propagate.SyncOptions. Give it with an Err and for a deletion too. Bundles of different
	// users do not wait or restart for each other's objects, share no pick, and hand no copy over.
	Impersonate string
	// Watches name objects in the members to read back, into [Status.Readings]. They need not be the bundle's.
	Watches []Watch

	// Waves, AllowEmptyWaves, Pacing and PruneDespiteFailures are as in propagate.SyncOptions.
	Waves                []labels.Selector
	AllowEmptyWaves      bool
	Pacing               federate.Pacing
	PruneDespiteFailures bool
	// Rollback plans the stable revision again once this one has failed in more clusters than Pacing
	// tolerates. A cluster that is down is no failure. This revision is then not tried again until Retry changes.
	Rollback bool
	Retry    string
	// ProgressDeadline is, with Rollback, how long a copy other than a Job may stay unhealthy
	// and unchanged before it counts as failed. It defaults to ten minutes.
	ProgressDeadline time.Duration
	// Author is for the history. With NoHistory, Options.Dispatch.History gets none of this bundle's revisions.
	Author    string
	NoHistory bool

	// IncludeObjects fills in the Object of each result, at the cost of its memory.
	IncludeObjects bool

	// Deleting removes every copy that the state lists. Once the status is Done, remove
	// your finalizer and call Forget. Resources are optional, and add their keep markers and
	// suspensions. A copy that is not among them goes as in pruning.
	Deleting bool
	Deletion Deletion

	// ownStatus is, for [CustomResources], the user's part of the status that the bundle was made from.
	ownStatus map[string]any
}

// Deletion says how the copies of a bundle that is Deleting go.
type Deletion struct {
	// Release, PropagationPolicy and GracePeriodSeconds are as in propagate.DeleteOptions.
	Release            bool
	PropagationPolicy  *metav1.DeletionPropagation
	GracePeriodSeconds *int64
	// Abandon names the members to leave as they are, such as one that is lost.
	Abandon  []string
	Contents Contents
}

// Contents says what becomes of a Namespace that is to be deleted, and is not empty.
type Contents int

const (
	// ContentsSpareMarked releases the Namespace if it holds another bundle's or owner's copy, an
	// object that is marked to be kept, or someone else's claim, workload or custom resource.
	// It also looks among the kinds of all bundles, and those of [Fleet.WatchTypes].
	ContentsSpareMarked Contents = iota
	// ContentsAwaitEmpty waits until the Namespace has no object of those kinds, nor of
	// federate.DefaultTypes. What Kubernetes, Istio and OpenShift put in every namespace
	// does not count.
	ContentsAwaitEmpty
	// ContentsDeleteAll deletes the Namespace without a search.
	ContentsDeleteAll
)
