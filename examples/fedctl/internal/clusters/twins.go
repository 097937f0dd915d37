package clusters

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// identityPatience is the most that a silent cluster delays the check for twins.
const identityPatience = time.Second

// RefuseTwins looks for one cluster under two names, which could place an object
// under one name and remove it under the other. It compares the UIDs of kube-system,
// or the server addresses if it may not read those. It calls refuse for each such
// pair. It waits only briefly, so that call may come after it has returned.
func (f *Fleet) RefuseTwins(ctx context.Context, refuse func(error)) {
	var seen sync.Map
	claim := func(identity, name string) {
		if other, taken := seen.LoadOrStore(identity, name); taken {
			pair := []string{f.Context(fmt.Sprint(other)), f.Context(name)}
			slices.Sort(pair)
			refuse(fmt.Errorf("contexts %q and %q are the same cluster: give only one of them", pair[0], pair[1]))
		}
	}
	members := f.VisitedMembers()
	if len(members) < 2 {
		return
	}
	answered := make(chan struct{}, len(members))
	for _, member := range members {
		go func() {
			defer func() { answered <- struct{}{} }()
			bounded, cancel := context.WithTimeout(ctx, f.timeout)
			defer cancel()
			namespaces := schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
			system, err := member.Client.Resource(namespaces).Get(bounded, metav1.NamespaceSystem, metav1.GetOptions{})
			switch {
			case err == nil:
				claim(string(system.GetUID()), member.Name)
			case apierrors.IsForbidden(err):
				claim(f.addresses[member.Name], member.Name)
			}
		}()
	}
	patience := time.After(identityPatience)
	for range members {
		select {
		case <-answered:
		case <-patience:
			return
		}
	}
}
