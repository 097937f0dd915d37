package drive

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// SecretUIDs remembers, between calls, the UIDs of the Secrets that follow waves.
// A Secret's record can be read only with its UID, so nothing else can show
// which revision a deleted copy had. The zero value is ready for concurrent use.
type SecretUIDs struct {
	mu        sync.Mutex
	byCluster map[string]map[federate.Ref]types.UID
}

// Forget drops all that is known of a cluster.
func (s *SecretUIDs) Forget(cluster string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byCluster, cluster)
}

func (s *SecretUIDs) get(cluster string, ref federate.Ref) types.UID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byCluster[cluster][ref]
}

func (s *SecretUIDs) note(cluster string, j *job, result outcome.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch gated := j.rollout != nil || len(j.containers) > 0; {
	case result.Forget:
		delete(s.byCluster[cluster], j.Ref)
	case gated && decide.IsCurrent(result) && result.Object != nil:
		if s.byCluster == nil {
			s.byCluster = map[string]map[federate.Ref]types.UID{}
		}
		if s.byCluster[cluster] == nil {
			s.byCluster[cluster] = map[federate.Ref]types.UID{}
		}
		s.byCluster[cluster][j.Ref] = result.Object.GetUID()
	}
}
