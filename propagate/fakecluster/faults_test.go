package fakecluster_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func TestTakeDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{})
		api, direct := configMapsOf(cluster.Client()), configMapsOf(cluster.DirectClient())
		events, directEvents := startWatch(t, api, metav1.ListOptions{}), startWatch(t, direct, metav1.ListOptions{})

		cluster.TakeDown()
		_, err := api.Create(t.Context(), named("refused"), metav1.CreateOptions{})
		assert.True(t, utilnet.IsConnectionRefused(err), err)
		create(t, direct, "direct")
		assert.Equal(t, []string{"end"}, drain(events))
		assert.Equal(t, []string{"ADDED direct"}, drain(directEvents))

		cluster.Resume()
		create(t, api, "later")
		assert.Equal(t, []string{"direct", "later"}, stored(t, cluster))
	})
}

func TestFrozenRequestsHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{})
		api := configMapsOf(cluster.Client())
		cluster.Freeze()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		_, err := api.Create(ctx, named("given-up"), metav1.CreateOptions{})
		require.ErrorIs(t, err, context.DeadlineExceeded)

		started := time.Now()
		time.AfterFunc(time.Hour, cluster.Resume)
		create(t, api, "patient")
		assert.Equal(t, time.Hour, time.Since(started))

		cluster.Freeze()
		time.AfterFunc(time.Hour, cluster.TakeDown)
		_, err = api.Create(t.Context(), named("refused"), metav1.CreateOptions{})
		assert.True(t, utilnet.IsConnectionRefused(err), err)
		assert.Equal(t, []string{"patient"}, stored(t, cluster))
	})
}

func TestFrozenWatchIsSilentAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{})
		seconds := int64(30)
		events := startWatch(t, configMapsOf(cluster.Client()), metav1.ListOptions{TimeoutSeconds: &seconds})
		cluster.Freeze()
		create(t, configMapsOf(cluster.DirectClient()), "a")
		<-time.After(time.Hour)
		assert.Empty(t, drain(events))
		cluster.Resume()
		assert.Equal(t, []string{"ADDED a", "end"}, drain(events))
	})
}

func TestRebuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}, Types: []federate.Type{widgetType}})
		client := cluster.Client()
		identity := func() types.UID {
			system, err := client.Resource(namespaces).Get(t.Context(), "kube-system", metav1.GetOptions{})
			require.NoError(t, err)
			return system.GetUID()
		}
		before, api := identity(), configMapsOf(client)
		since := metav1.ListOptions{ResourceVersion: create(t, api, "a").GetResourceVersion()}
		create(t, client.Resource(namespaces), "added")
		events := startWatch(t, api, since)

		cluster.Rebuild()
		assert.NotEqual(t, before, identity())
		assert.Empty(t, stored(t, cluster))
		assert.Equal(t, []string{"end"}, drain(events))
		assert.Equal(t, []string{"ERROR Expired", "end"}, drain(startWatch(t, api, since)))
		_, err := client.Resource(namespaces).Get(t.Context(), "added", metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err), err)
		create(t, client.Resource(widgetType.GroupVersionResource()).Namespace("shop"), "one")
	})
}
