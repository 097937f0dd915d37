package clusters

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/fedsync/fedsync/federate"
)

// answer is what one cluster said. It may have both a value and an error.
type answer[T any] struct {
	value T
	err   error
}

// ask makes a discovery call to a cluster, and waits at most for the fleet's timeout.
func ask[T any](ctx context.Context, f *Fleet, cluster string, question func(discovery.DiscoveryInterface) (T, error)) answer[T] {
	ctx, cancel := context.WithTimeout(ctx, f.timeout)
	defer cancel()
	// Discovery takes no context, so a late answer is left to the client's own timeout.
	reply := make(chan answer[T], 1)
	go func() {
		value, err := question(f.discovery[cluster])
		reply <- answer[T]{value, err}
	}()
	var got answer[T]
	select {
	case got = <-reply:
	case <-ctx.Done():
		got.err = ctx.Err()
	}
	if got.err != nil {
		got.err = fmt.Errorf("discovery in %s: %w", cluster, got.err)
	}
	return got
}

// SearchEveryKind gives each member all the kinds that it can list and delete:
// to search a Namespace before it is deleted and, if asked, to prune. Call it
// before handing Members to a dispatcher.
func (f *Fleet) SearchEveryKind(toPrune bool) {
	for i, member := range f.Members {
		everyKind := func(ctx context.Context) ([]federate.Type, error) {
			got := ask(ctx, f, member.Name, discovery.DiscoveryInterface.ServerPreferredResources)
			if errors.As(got.err, new(*discovery.ErrGroupDiscoveryFailed)) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.gaps[member.Name], got.err = got.err, nil
			}
			return prunableTypes(got.value), got.err
		}
		if toPrune {
			f.Members[i].PruneTypes = everyKind
		} else {
			f.Members[i].ContentTypes = everyKind
		}
	}
}

// Gaps names the API groups that a search passed over because they did not answer,
// as happens for as long as an APIService has no backend.
func (f *Fleet) Gaps() []error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var gaps []error
	for _, cluster := range slices.Sorted(maps.Keys(f.gaps)) {
		gaps = append(gaps, f.gaps[cluster])
	}
	return gaps
}

func prunableTypes(lists []*metav1.APIResourceList) []federate.Type {
	var types []federate.Type
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, resource := range list.APIResources {
			types = append(types, federate.Type{
				Group: gv.Group, Version: gv.Version, Kind: resource.Kind, Plural: resource.Name, Namespaced: resource.Namespaced,
			})
		}
	}
	return types
}
