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
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Discovery gives types that a cluster serves.
type Discovery func(context.Context) ([]federate.Type, error)

// Member is one cluster, and what is remembered of it between calls. It is safe
// for concurrent use. Its exported fields do not change once it is in a Fleet.
type Member struct {
	federate.Cluster
	Dynamic dynamic.Interface
	// Cache, PruneTypes and ContentTypes may be nil.
	Cache                    Cache
	PruneTypes, ContentTypes Discovery
	// Secrets is set by [Fleet.With], and outlives a change of client or labels.
	Secrets *SecretUIDs
	// Slots, if not nil, bounds the requests in flight over all calls, by its capacity.
	Slots chan struct{}

	outage atomic.Pointer[outcome.Fault]
}

// Outage returns why the cluster was last found dead or overloaded. It is nil
// once the cluster has answered again.
func (m *Member) Outage() *outcome.Fault { return m.outage.Load() }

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
