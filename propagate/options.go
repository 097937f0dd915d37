package propagate

import (
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/version"
)

const (
	defaultMaxRemovals = 50
	// writeGrace lets a cancelled call learn what became of the writes that it had sent.
	writeGrace = time.Second
)

// Adoption says which existing objects a Dispatcher may make its own.
type Adoption int

const (
	// AdoptNever leaves every object that is not ours alone, as a failure.
	AdoptNever Adoption = engine.AdoptNever
	// AdoptUnowned takes objects with no other owner, set or controller.
	AdoptUnowned Adoption = engine.AdoptUnowned
	// AdoptAny takes any object that is not marked to be ignored.
	AdoptAny Adoption = engine.AdoptAny
)

// Options configures a [Dispatcher].
type Options struct {
	// Owner marks the copies as ours, and must be a label value. It defaults to
	// "fedsync". Programs that share clusters each need their own.
	Owner string
	// Tracker remembers what was written. It defaults to a new version.Memory.
	// Without its record, a copy mostly shows by itself that it is current.
	Tracker version.Tracker
	// History, if not nil, keeps the revisions of each set and bundle, with their Secrets. A later call or process
	// then repairs the clusters that a rollout has not reached, and can roll back.
	History version.History

	// ServerSideApply owns only the template's fields, and leaves the rest to others.
	// By default, what a person has added is drift. The dynamic fake cannot apply.
	ServerSideApply bool
	// AllowUnknownFields lets a server drop fields that it does not know. By
	// default they fail the write. Server-side apply always refuses them.
	AllowUnknownFields bool
	// Adopt defaults to AdoptNever.
	Adopt Adoption
	// LeaveSets is for a Fleet, whose copies are then in no set.
	LeaveSets bool
	// Recreate deletes and creates a copy whose change is to an immutable field,
	// once the server has validated the new object. The new copy has all that an
	// update would have retained. It never touches a CRD, a Namespace, a claim, a
	// volume, an object that is marked to be kept, or one that is still to be adopted.
	Recreate bool
	// KubeFed takes over copies labelled kubefed.io/managed=true, and puts that
	// label on ours so that KubeFed can take them back. The value "false" is
	// honoured with or without it.
	KubeFed bool

	// Retain adds to the fields that are kept from the member.
	Retain []Retention
	// Transform, if not nil, sees each object before it is compared.
	Transform TransformFunc
	// Health adds to the checks that waves and SyncOptions.Wait rely on.
	Health health.Checks

	// Concurrency bounds one call's requests in flight to each cluster, and to
	// the Tracker. It defaults to 8.
	Concurrency int
	// RequestTimeout bounds each request, and the wait for a recreated copy to
	// go. It defaults to 15 seconds. Time spent in a client's own rate limiter
	// counts against it.
	RequestTimeout time.Duration
	// OptionNames has what messages call an option, by its name in Go, such as "--delete-data"
	// for "DeleteData". With an empty name, they do not mention that option.
	OptionNames map[string]string
	// Logger gets a line at V(1) for each write and failure. The zero value is silent.
	Logger logr.Logger
}

// SyncOptions configures one [Dispatcher.Sync].
type SyncOptions struct {
	// Impersonate, if not empty, is the user who makes every request to a cluster. In
	// one whose client is no [Impersonator], all fail. The Tracker and the History are not affected.
	Impersonate string
	// Clusters limits the clusters visited, and does not affect placement. Nil
	// means all; empty means none.
	Clusters []string
	// Set names the group that these resources form, and must be a label value.
	// A copy in another set counts as someone else's. So does, without a Set, a copy in any.
	Set string

	// Prune removes the copies in Set that the resources no longer include: those
	// that the Tracker knows, and those found by listing PruneTypes. In each
	// cluster it waits until the resources are written and, with Wait, healthy.
	// With no resources it is an error.
	Prune bool
	// AllowEmpty lets Prune remove the whole set, up to MaxRemovals, if there are no resources.
	AllowEmpty bool
	// PruneDespiteFailures prunes without waiting for that, as a renamed object
	// needs when it collides with its old self. Waves still hold pruning back.
	PruneDespiteFailures bool
	// PruneTypes are listed for pruning. With or without Prune, they are also
	// searched before a Namespace is deleted, for contents that should stay.
	PruneTypes []federate.Type
	// MaxRemovals is the most copies that the call may take out of one cluster
	// by deselection and pruning. If there are more, none is. Nil means 50, and
	// also holds the copies of an object whose placement selects no known cluster.
	MaxRemovals *int
	// StrictLabels holds a deselection in a cluster that lacks a label which the selector
	// asks for. It is for labels that are typed anew for each call.
	StrictLabels bool
	// Release unmarks copies and leaves them, where they would be deleted.
	Release bool
	// DeleteNamespacesAndCRDs lets deselection and pruning delete those that we
	// created, as Delete would. By default they are released.
	DeleteNamespacesAndCRDs bool
	// DeleteData deletes claims, volumes and the copies that would take one with them, and
	// lets a Namespace or CRD take others' objects with it. By default those are released.
	// A keep marker still wins.
	DeleteData bool
	// FinalizerWait is how long to wait for deleted custom resources to go. Until
	// they have, nothing else is deleted, since their operator may be among it.
	// It also covers any copy whose removal a later wave waits for.
	// With zero, Sync never waits: call it again.
	FinalizerWait time.Duration

	// Waves orders clusters: one belongs to the first selector that matches it,
	// and those in no wave go last. A wave starts only when all the resources are
	// current and healthy in the earlier ones, visited or not. A resource with
	// waves of its own follows those instead, by itself.
	Waves []labels.Selector
	// AllowEmptyWaves lets a rollout start although its first wave has no
	// cluster. It also covers the resources' own waves.
	AllowEmptyWaves bool
	// Pacing slows the rollout down. A resource's own rollout takes from it what it leaves open.
	Pacing federate.Pacing
	// Wait is how long to wait for each cluster's copies to become healthy, and for those that
	// others are written after. Those that do not then fail. Sync then also waits out each
	// soak. With zero, it never waits: call it again to advance a rollout.
	Wait time.Duration
	// Rollback needs Wait. If more clusters fail than Pacing tolerates, the set gets its stable revision
	// again, and this one is not tried again. Without a History, each copy gets back the content that the call has
	// read, and the next call tries again. What the call has created is removed. Other removals come only after the last wave.
	Rollback bool
	// Retry tries a revision although it has been rolled back.
	Retry bool
	// Gate, if not nil, is asked before each change. The call waits for it as long as Wait.
	Gate Gate
	// Author and Label describe the revision in the History.
	Author, Label string

	// ListReads reads each kind with one paged list instead of a GET per object,
	// in clusters without a Cache. If a list fails, GETs take over. The dynamic
	// fake panics on a list of a kind that it was not told about.
	ListReads bool
	// OmitObjects leaves Result.Object nil, which keeps a large report small.
	OmitObjects bool
	// Diffs gives each change a Result.Diff, as Plan does.
	Diffs bool
	// Observe is called with each result as it comes, never concurrently. It
	// should return quickly, since all clusters wait for it. A copy that fails
	// after it was healthy, or is rolled back, comes a second time.
	Observe func(Result)
	// OnProgress is called when a rollout has moved on. It should return quickly too.
	OnProgress func(Progress)
}

// PlanOptions configures one [Dispatcher.Plan].
type PlanOptions struct {
	// SyncOptions describes the Sync to plan. A plan shows where a rollout ends, so Pacing,
	// Gate, Wait and Rollback have no effect, and Waves only add the restarts for configuration.
	SyncOptions
	// DryRun has the servers validate and default each write. By default Plan
	// compares offline, where a field that the server would default again shows
	// as removed. The dynamic fake ignores dry-run, and would really write.
	DryRun bool
}

// DeleteOptions configures one [Dispatcher.Delete].
type DeleteOptions struct {
	// Clusters are those that may hold a copy. Nil means all; empty means none.
	Clusters []string
	// Set is the one that the copies are in. Those of any other are spared.
	Set string
	// Prune also deletes the rest of Set, as found in the Tracker and by listing
	// PruneTypes. With no resources, that deletes a whole set without its input.
	Prune bool
	// PruneTypes and FinalizerWait are as in SyncOptions.
	PruneTypes    []federate.Type
	FinalizerWait time.Duration
	// DeleteData also deletes the adopted copies that hold data, and lets a Namespace or CRD take
	// others' objects with it. It covers what an earlier call has released for want of it.
	DeleteData bool
	// Release unmarks the copies and leaves them.
	Release bool
	// DryRun reports what would be done, as Plan does, and only reads.
	DryRun bool

	// PropagationPolicy defaults to background deletion.
	PropagationPolicy *metav1.DeletionPropagation
	// GracePeriodSeconds defaults to each object's own.
	GracePeriodSeconds *int64

	// Impersonate and Observe are as in SyncOptions.
	Impersonate string
	Observe     func(Result)
}

// RollbackOptions configures one [Dispatcher.RollBack].
type RollbackOptions struct {
	// Set is the one whose history it is.
	Set string
	// To is the number of a revision. Zero means the stable one or, if that is the latest, the one that was stable before.
	To int64
	// The others are as in SyncOptions.
	Clusters            []string
	Wait, FinalizerWait time.Duration
	MaxRemovals         *int
	StrictLabels        bool
	Author, Impersonate string
	OmitObjects         bool
	Observe             func(Result)
}
