// Package member is the engine's view of its clusters. A [Member] lives as long
// as its cluster does. A [Client] sends one call's requests to it: each has a
// deadline and a classified error, and none is sent once the cluster is found dead.
package member

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
)

// Discovery gives types that a cluster serves.
type Discovery func(context.Context) ([]federate.Type, error)

// Member is one cluster, and what is remembered of it between calls. It is safe
// for concurrent use. Its exported fields do not change once it is in a Fleet.
type Member struct {
	federate.Cluster
	Dynamic dynamic.Interface
	// Err is why no request can be made, or nil.
	Err error
	// Namespaces, if there are any, are all that may be used.
	Namespaces []string
	// Cache, PruneTypes and ContentTypes may be nil.
	Cache                    Cache
	PruneTypes, ContentTypes Discovery
	// Secrets is set by [Fleet.With], and outlives a change of client or labels.
	Secrets *SecretUIDs
	// Slots bound the requests in flight over all calls. A request takes a place in each, in this order.
	Slots []chan struct{}

	// latency is how long its latest answer took.
	latency atomic.Int64
	habits  habitBook
}

// SecretUIDs remembers the UIDs of the Secrets that follow waves. A Secret's
// record can be read only with its UID, so nothing else can show which revision
// a deleted copy had.
type SecretUIDs struct {
	mu   sync.Mutex
	uids map[federate.Ref]types.UID
}

// Get returns the UID that a Secret last had, or "".
func (s *SecretUIDs) Get(ref federate.Ref) types.UID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.uids[ref]
}

// Set remembers a Secret's UID. An empty one forgets it.
func (s *SecretUIDs) Set(ref federate.Ref, uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if uid == "" {
		delete(s.uids, ref)
		return
	}
	if s.uids == nil {
		s.uids = map[federate.Ref]types.UID{}
	}
	s.uids[ref] = uid
}
