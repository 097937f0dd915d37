package inventory_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
	"github.com/fedsync/fedsync/test/fixture"
)

// configured stands in for a client, and shows what it would be made from.
type configured struct {
	dynamic.Interface
	*rest.Config
}

// scene is a hub with the namespaces a and b, and a Watch of it, on a fake clock.
type scene struct {
	*testing.T
	hub *fakecluster.Cluster

	mu    sync.Mutex
	lists [][]fleet.Member
}

func inScene(t *testing.T, opts inventory.Options, types []federate.Type, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, hub: fakecluster.New(fakecluster.Options{Namespaces: []string{"a", "b"}, Types: types})}
		opts.Connect = func(_ string, config *rest.Config) (dynamic.Interface, error) {
			return &configured{Config: config}, nil
		}
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		// The test goes first, so that it can make the very first list fail.
		start := time.After(time.Millisecond)
		go func() {
			<-start
			ended <- inventory.Watch(ctx, s.hub.Client(), opts, func(members []fleet.Member) error {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.lists = append(s.lists, members)
				return nil
			})
		}()
		defer func() {
			cancel()
			require.NoError(t, <-ended)
		}()
		test(t, s)
	})
}

// apply creates or replaces an object, with its status.
func (s *scene) apply(format string, args ...any) {
	s.Helper()
	obj := fixture.Object(s, "---\n"+fmt.Sprintf(format, args...))
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	api := s.hub.DirectClient().Resource(resource).Namespace(obj.GetNamespace())
	stored, err := api.Create(s.Context(), obj, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		stored, _ = api.Get(s.Context(), obj.GetName(), metav1.GetOptions{})
		obj.SetResourceVersion(stored.GetResourceVersion())
		stored, err = api.Update(s.Context(), obj, metav1.UpdateOptions{})
	}
	require.NoError(s, err)
	if obj.GetKind() != "Secret" {
		stored.Object["status"] = obj.Object["status"]
		_, err = api.UpdateStatus(s.Context(), stored, metav1.UpdateOptions{})
		require.NoError(s, err)
	}
}

// all returns the lists so far, once a minute has passed.
func (s *scene) all() [][]fleet.Member {
	<-time.After(time.Minute)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lists
}

func (s *scene) latest() []fleet.Member {
	s.Helper()
	lists := s.all()
	require.NotEmpty(s, lists)
	return lists[len(lists)-1]
}

// names returns the latest members, with a question mark after each that has an error.
func (s *scene) names() string {
	var names []string
	for _, member := range s.latest() {
		if member.Err != nil {
			member.Name += "?"
		}
		names = append(names, member.Name)
	}
	return strings.Join(names, " ")
}

func configOf(t *testing.T, member fleet.Member) *rest.Config {
	t.Helper()
	require.NoError(t, member.Err)
	return member.Client.(*configured).Config
}

// kubeconfig returns one whose cluster and user have these further fields.
func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: it
contexts: [{name: it, context: {cluster: it, user: it}}]
clusters: [{name: it, cluster: {server: "https://member.invalid", %s}}]
users: [{name: it, user: {%s}}]
`, cluster, user)
}
