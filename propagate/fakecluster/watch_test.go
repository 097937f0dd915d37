package fakecluster_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func startWatch(t *testing.T, api dynamic.ResourceInterface, opts metav1.ListOptions) watch.Interface {
	t.Helper()
	events, err := api.Watch(t.Context(), opts)
	require.NoError(t, err)
	return events
}

// drain returns what a watch has to say now, in a synctest bubble.
func drain(events watch.Interface) []string {
	var seen []string
	for {
		synctest.Wait()
		select {
		case event, open := <-events.ResultChan():
			switch obj := event.Object.(type) {
			case *unstructured.Unstructured:
				seen = append(seen, fmt.Sprint(event.Type, " ", obj.GetName()))
			case *metav1.Status:
				seen = append(seen, fmt.Sprint(event.Type, " ", obj.Reason))
			}
			if !open {
				return append(seen, "end")
			}
		default:
			return seen
		}
	}
}

// The bubble fails the test if a goroutine is left.
func TestUnreadWatchesEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{})
		api := configMapsOf(cluster.Client())
		create(t, api, "unread")
		stopped, err := api.Watch(context.Background(), metav1.ListOptions{})
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(context.Background())
		cancelled, err := api.Watch(ctx, metav1.ListOptions{LabelSelector: "none"})
		require.NoError(t, err)
		cluster.Intercept(func(_ context.Context, _ fakecluster.Request, serve func() error) error {
			assert.NoError(t, serve())
			return assert.AnError
		})
		_, err = api.Watch(context.Background(), metav1.ListOptions{})
		require.ErrorIs(t, err, assert.AnError)

		cluster.Freeze()
		stopped.Stop()
		stopped.Stop()
		cancel()
		assert.Equal(t, []string{"end"}, drain(stopped))
		assert.Equal(t, []string{"end"}, drain(cancelled))
	})
}

func TestHistoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := configMapsOf(fakecluster.New(fakecluster.Options{MaxHistory: 2}).Client())
		create(t, api, "a")
		since := metav1.ListOptions{ResourceVersion: create(t, api, "b").GetResourceVersion()}
		open := startWatch(t, api, since)
		page, err := api.List(t.Context(), metav1.ListOptions{Limit: 1})
		require.NoError(t, err)
		create(t, api, "c")
		create(t, api, "d")
		assert.Equal(t, []string{"ADDED c", "ADDED d"}, drain(startWatch(t, api, since)))

		create(t, api, "e")
		assert.Equal(t, []string{"ERROR Expired", "end"}, drain(startWatch(t, api, since)))
		_, err = api.List(t.Context(), metav1.ListOptions{Continue: page.GetContinue()})
		assert.True(t, apierrors.IsResourceExpired(err), err)
		assert.Equal(t, []string{"ADDED c", "ADDED d", "ADDED e"}, drain(open), "an open watch needs no history")
	})
}

func TestBookmarkLetsAQuietWatchResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := configMapsOf(fakecluster.New(fakecluster.Options{MaxHistory: 1}).Client())
		seconds := int64(30)
		events := startWatch(t, api, metav1.ListOptions{LabelSelector: "none", AllowWatchBookmarks: true, TimeoutSeconds: &seconds})
		create(t, api, "a")
		latest := create(t, api, "b")
		event := <-events.ResultChan()
		assert.Equal(t, watch.Bookmark, event.Type)
		assert.Equal(t, latest.GetResourceVersion(), event.Object.(*unstructured.Unstructured).GetResourceVersion())
		assert.Equal(t, []string{"end"}, drain(events))
	})
}

func TestListAheadOfTheClusterFails(t *testing.T) {
	_, err := configMapsOf(fakecluster.New(fakecluster.Options{}).Client()).List(t.Context(), metav1.ListOptions{ResourceVersion: "1000000"})
	assert.True(t, apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge), err)
}

func TestReflectorListsAgain(t *testing.T) {
	for name, loseHistory := range map[string]func(*testing.T, *fakecluster.Cluster){
		"after a rebuild": func(_ *testing.T, cluster *fakecluster.Cluster) { cluster.Rebuild() },
		"after too many changes": func(t *testing.T, cluster *fakecluster.Cluster) {
			require.NoError(t, configMapsOf(cluster.DirectClient()).Delete(t.Context(), "old", metav1.DeleteOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := fakecluster.New(fakecluster.Options{MaxHistory: 1})
				api, store := configMapsOf(cluster.Client()), cache.NewStore(cache.MetaNamespaceKeyFunc)
				create(t, api, "old")
				// Without a resync period, a reflector waits on a channel from outside the bubble.
				go cache.NewReflector(&cache.ListWatch{
					ListWithContextFunc:  func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) { return api.List(ctx, opts) },
					WatchFuncWithContext: api.Watch,
				}, &unstructured.Unstructured{}, store, time.Hour).RunWithContext(t.Context())
				<-time.After(time.Minute)
				require.Equal(t, []string{"default/old"}, store.ListKeys())

				cluster.TakeDown()
				loseHistory(t, cluster)
				create(t, configMapsOf(cluster.DirectClient()), "new")
				<-time.After(time.Minute)
				cluster.Resume()
				<-time.After(5 * time.Minute)
				assert.Equal(t, []string{"default/new"}, store.ListKeys())
			})
		})
	}
}
