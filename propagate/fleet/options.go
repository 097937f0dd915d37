package fleet

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

const (
	defaultMaxRemovals   = 50
	defaultRemovalWindow = 10 * time.Minute
	defaultProbeInterval = 5 * time.Second
	defaultLeaveAfter    = time.Minute
)

// Options configures a [Fleet].
//
// OnStatus, OnMembers and OnOrphan are called one at a time, and may call the Fleet.
// They should only add to a queue, since later news waits for them.
type Options struct {
	// Dispatch says how copies are written. Its Concurrency bounds the requests to each
	// member, and the calls of Save. A Tracker is optional: without one, the state also
	// keeps how Jobs with a TTL ended. A version.Buffer is flushed only for those Jobs.
	//
	// Each bundle's copies are a set, which [Status.Set] names. With LeaveSets they are in
	// none. Then nothing shows whose a copy is, so only a bundle's present Resources are
	// ever removed: nothing is pruned, and a deletion needs them.
	Dispatch propagate.Options

	// Save stores a bundle's state, and your finalizer with it. No copy is written
	// before Save has succeeded for a state that lists it. A failure is in the status,
	// and is retried. Save is never called concurrently for one key, nor once the bundle
	// is put as Deleting. If it is nil, the state ends with the process.
	Save func(ctx context.Context, key, state string) error
	// Gate, if not nil, is asked before each change of any bundle.
	Gate propagate.Gate

	// OnStatus is called when a bundle's status may have changed.
	OnStatus func(key string)
	// OnMembers is called when a member has joined or left, or changed its state.
	OnMembers func()
	// OnOrphan is called when a member may have a copy that no bundle has. See [Fleet.Orphans].
	OnOrphan func(federate.Ref)
	// Observe is called after each step, for metrics. It is called concurrently.
	Observe func(Step)

	// MaxRemovals is the most copies that may leave all clusters together within RemovalWindow
	// although no author asked for it, as when a cluster is relabelled. Past it, they
	// are held until [Fleet.ConfirmRemovals]. Nil means 50.
	MaxRemovals *int
	// RemovalWindow defaults to ten minutes.
	RemovalWindow time.Duration
	// Synced reports whether every bundle that exists has been put. Only then are removals counted,
	// objects pruned, Namespaces and CRDs deleted, and ConfigMaps and Secrets sent beyond their
	// first wave. Without it, the Fleet takes three seconds without a new key to mean that.
	Synced func() bool

	// FailoverAfter, if not zero, is how long a member may be anything but Ready before its picks
	// and its replicas go to the others. They come back once it has been Ready for as long. A Split
	// with Rebalance also gives up the replicas that a Ready member has not run for that long.
	// Nothing moves while half or more of the members are down.
	FailoverAfter time.Duration

	// CacheOnly is informercache.Options.Only for each member's cache, where several processes
	// divide the bundles among them. A wrong answer costs requests, and does no other harm.
	CacheOnly func(federate.Ref) bool

	// BeforeRepair, if not nil, is called between finding drift and repairing it. An error fails
	// that repair, which is retried. Where a bundle can move to another process, check here that
	// it is still yours: the other's writes look like drift. It is called concurrently.
	BeforeRepair func(ctx context.Context, key string) error

	// BeforeWrite, if not nil, is called just before each write to a member, each Save, each use of the
	// History and each write of [CustomResources]. An error fails that, and it is retried. With leader election, check here that
	// your Lease has not run out: a process that was paused still takes itself for the leader. It must not block.
	BeforeWrite func() error

	// ProbeInterval is the time between probes of a member. It defaults to 5 seconds.
	ProbeInterval time.Duration
	// LeaveAfter is how long a member that has dropped out of the list keeps its place. It defaults to a minute.
	LeaveAfter time.Duration
	// HubID is the UID of your own cluster's kube-system Namespace. If that cluster is
	// also a member, its Namespaces and CRDs are released and never deleted, since they may hold
	// your custom resources.
	HubID types.UID
}

// Step is one piece of a bundle's work in one member.
type Step struct {
	Key, Cluster string
	Results      []propagate.Result
	// Duration is how long the step took, and Age how long ago the revision was put.
	Duration, Age time.Duration
	// Repair is set if the step has met drift, and has changed no copy that had not been current at this revision before.
	Repair bool
}

// optionNames returns the user's names, over those by which a Fleet differs from a Dispatcher.
func optionNames(own map[string]string) map[string]string {
	names := map[string]string{
		"DeleteData": "Bundle.DeleteData", "Release": "Deletion.Release", "DeleteNamespacesAndCRDs": "", "Set": "", "Retry": "a new Bundle.Retry",
		"Abandon":         "Deletion.Abandon, or the annotation " + AnnotationAbandon,
		"ConfirmRemovals": AnnotationConfirmRemovals, "ConfirmFailure": AnnotationConfirmRemovals,
	}
	maps.Copy(names, own)
	return names
}
