// Package members knows the member clusters, and whether each can be used.
package members

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
)

// Spec is a member as it is configured.
type Spec struct {
	federate.Cluster
	// Config is nil if Err says why the member cannot be reached.
	Config *rest.Config
	Err    error
	// Revision changes when Config or Err does.
	Revision string
}

// Phase says whether a member can be used. The values are reasons of a
// KubeFedCluster's Ready condition.
type Phase string

// The phases.
const (
	Probing     Phase = "Probing"
	Ready       Phase = "ClusterReady"
	Unreachable Phase = "ClusterNotReachable"
	Malformed   Phase = "ClusterConfigMalformed"
	// Duplicate is a second name for another member. It is no part of the fleet.
	Duplicate Phase = "ClusterDuplicate"
)

// Member is a member as it was last seen.
type Member struct {
	federate.Cluster
	// Client is replaced when the member's address or credentials change. That
	// of a Malformed member fails every request.
	Client  dynamic.Interface
	Phase   Phase
	Message string
	// ID is the UID of the member's kube-system namespace, once it has answered.
	ID types.UID
}

// Source says which members there are.
type Source interface {
	// Run keeps the registry's members current until ctx ends.
	Run(ctx context.Context, registry *Registry)
	// PhasesChanged is called after a probe has changed a member. It must not block.
	PhasesChanged()
}

// Registry probes the members of a source.
type Registry struct {
	source   Source
	interval time.Duration
	onChange func()
	probers  sync.WaitGroup

	mu sync.Mutex
	// entries is in order of seniority, and nil until the first Set.
	entries []*entry
	// complete is set once all the first members have been admitted.
	complete bool
}

type entry struct {
	Member
	revision string
	// admitted is set by the first probe, or when that takes too long. Waiting
	// for it keeps a duplicate from ever getting work.
	admitted bool
	stop     context.CancelFunc
}

// NewRegistry returns a registry that probes each member once an interval.
// onChange is called after any change, and must not block.
func NewRegistry(source Source, interval time.Duration, onChange func()) *Registry {
	return &Registry{source: source, interval: interval, onChange: onChange}
}

// Run follows the source until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	r.source.Run(ctx, r)
	r.probers.Wait()
}

// Set replaces the members. Of two names for one cluster, the earlier is used.
func (r *Registry) Set(ctx context.Context, specs []Spec) {
	r.update(func() {
		old := map[string]*entry{}
		for _, e := range r.entries {
			old[e.Name] = e
		}
		r.entries = make([]*entry, 0, len(specs))
		for _, spec := range specs {
			e := old[spec.Name]
			if e != nil && e.revision == spec.Revision {
				delete(old, spec.Name)
			} else {
				e = r.connect(ctx, spec, e)
			}
			e.Labels = maps.Clone(spec.Labels)
			r.entries = append(r.entries, e)
		}
		for _, e := range old {
			e.stop()
		}
	})
}

// Members returns the members, duplicates included. It reports false while
// some of the first are missing, since replicas are split over the whole fleet.
func (r *Registry) Members() ([]Member, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var members []Member
	names := map[types.UID]string{}
	for _, e := range r.entries {
		member := e.Member
		if first, taken := names[e.ID]; taken {
			member.Phase, member.Message = Duplicate, fmt.Sprintf("it is the same cluster as %q", first)
		} else if e.ID != "" {
			names[e.ID] = e.Name
		}
		if e.admitted {
			members = append(members, member)
		}
	}
	r.complete = r.complete || r.entries != nil && len(members) == len(r.entries)
	return members, r.complete
}

func (r *Registry) connect(ctx context.Context, spec Spec, previous *entry) *entry {
	ctx, stop := context.WithCancel(logr.NewContext(ctx, logr.FromContextOrDiscard(ctx).WithValues("cluster", spec.Name)))
	e := &entry{Member: Member{Cluster: spec.Cluster, Phase: Probing}, revision: spec.Revision, stop: stop}
	if previous != nil {
		// New credentials must not take a member out of the fleet, even briefly.
		e.admitted, e.ID = previous.admitted, previous.ID
	}
	err := spec.Err
	if err == nil {
		e.Client, err = NewClient(spec.Config)
	}
	if err != nil {
		e.Client, e.Phase, e.Message, e.admitted = failingClient(err), Malformed, err.Error(), true
		return e
	}
	r.probers.Go(func() { r.probe(ctx, e) })
	return e
}

func (r *Registry) update(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	r.onChange()
	r.source.PhasesChanged()
}
