package clusters

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/fedsync/fedsync/federate"
)

// answer is what one cluster said. It may have both a value and an error.
type answer[T any] struct {
	value T
	err   error
}

// askAll puts a question to all clusters at once. The channel gets exactly one
// answer for each, by the fleet's timeout at the latest.
func askAll[T any](ctx context.Context, f *Fleet, question func(discovery.DiscoveryInterface) (T, error)) <-chan answer[T] {
	answers := make(chan answer[T], len(f.discovery))
	for name, client := range f.discovery {
		// Discovery takes no context, so a late answer is left to the client's own timeout.
		reply := make(chan answer[T], 1)
		go func() {
			value, err := question(client)
			reply <- answer[T]{value, err}
		}()
		go func() {
			ctx, cancel := context.WithTimeout(ctx, f.timeout)
			defer cancel()
			var got answer[T]
			select {
			case got = <-reply:
			case <-ctx.Done():
				got.err = ctx.Err()
			}
			if got.err != nil {
				got.err = fmt.Errorf("discovery in %s: %w", name, got.err)
			}
			answers <- got
		}()
	}
	return answers
}

// Prunable is what discovery found to prune.
type Prunable struct {
	// Types are those that some cluster can list and delete.
	Types []federate.Type
	// Gaps names API groups that did not answer in a cluster that did, as happens
	// for as long as an APIService has no backend.
	Gaps []error
	// Err names the clusters that did not answer at all.
	Err error
}

// Prunable asks every cluster for its kinds.
func (f *Fleet) Prunable(ctx context.Context) Prunable {
	var found Prunable
	types := sets.New[federate.Type]()
	answers := askAll(ctx, f, discovery.DiscoveryInterface.ServerPreferredResources)
	for range f.discovery {
		got := <-answers
		if partial := new(discovery.ErrGroupDiscoveryFailed); errors.As(got.err, &partial) {
			found.Gaps = append(found.Gaps, got.err)
		} else {
			found.Err = errors.Join(found.Err, got.err)
		}
		types.Insert(prunableTypes(got.value)...)
	}
	found.Types = slices.SortedFunc(maps.Keys(types), func(a, b federate.Type) int {
		return strings.Compare(a.GroupVersionResource().String(), b.GroupVersionResource().String())
	})
	return found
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
