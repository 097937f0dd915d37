package propagate

import (
	"context"
	"time"

	"github.com/fedsync/fedsync/federate"
)

// Gate is a check of your own, such as an approval, a maintenance window or a metric. It is asked before a wave
// starts, and then before each of its clusters takes the revision. Repairs and rollbacks never ask.
//
// It is called concurrently, under the request timeout. An error, a panic or silence holds the rollout, and it is asked again.
type Gate func(context.Context, GateRequest) (GateAnswer, error)

// GateRequest is what a [Gate] is asked.
type GateRequest struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	// Key is the bundle's, or the call's Set.
	Key string
	// Digest differs for any other content, so tie approvals to it. For content
	// with a Secret, a later process gives the same one only if there is a History.
	Digest string
	// Label is Bundle.Revision, or SyncOptions.Label.
	Label string
	// Object is zero unless the rollout is one resource's own.
	Object federate.Ref
	// Wave counts from 1. The clusters in no wave are a last one.
	Wave int
	// Cluster has no name if the question is about the wave as a whole. Do not modify its maps.
	Cluster federate.Cluster
}

// GateAnswer is what a [Gate] says. The zero value waits.
type GateAnswer struct {
	// Go lets the wave or the cluster go ahead. Fail gives the revision up, and wins over Go.
	Go, Fail bool
	// Why is for people, and shows in results and statuses.
	Why string
	// Until is when to ask again. Zero means in five seconds.
	Until time.Time
}
