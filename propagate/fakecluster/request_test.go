package fakecluster_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func TestIntercept(t *testing.T) {
	for name, c := range map[string]struct {
		intercept func(serve func() error) error
		wantErr   string
		lands     bool
	}{
		"refuse":         {func(func() error) error { return errors.New("refused") }, "refused", false},
		"lose the reply": {func(serve func() error) error { return errors.Join(serve(), errors.New("lost")) }, "lost", true},
		"forget":         {func(func() error) error { return nil }, "it must call serve", false},
		"send twice":     {func(serve func() error) error { return errors.Join(serve(), serve()) }, "already exists", true},
		"delay too long": {func(serve func() error) error { <-time.After(time.Hour); return serve() }, "deadline exceeded", true},
		"land afterwards": {func(serve func() error) error {
			time.AfterFunc(time.Second, func() { assert.NoError(t, serve()) })
			return errors.New("timed out")
		}, "timed out", true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := fakecluster.New(fakecluster.Options{})
				cluster.Intercept(func(_ context.Context, _ fakecluster.Request, serve func() error) error { return c.intercept(serve) })
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				obj, err := configMapsOf(cluster.Client()).Create(ctx, named("a"), metav1.CreateOptions{})
				require.ErrorContains(t, err, c.wantErr)
				assert.Nil(t, obj)
				<-time.After(time.Minute)
				assert.Equal(t, c.lands, len(stored(t, cluster)) == 1)

				cluster.Intercept(nil)
				create(t, configMapsOf(cluster.Client()), "b")
			})
		})
	}
}

func TestTakeRequests(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{MaxRequests: 3})
	api := configMapsOf(cluster.Client())
	create(t, api, "forgotten")
	obj := create(t, api, "a")
	create(t, configMapsOf(cluster.DirectClient()), "unseen")
	_, err := api.UpdateStatus(t.Context(), obj, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	require.Error(t, err)
	_, err = api.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)

	requests := cluster.TakeRequests()
	require.Equal(t, []fakecluster.Request{
		{Verb: "create", Resource: configMaps, Namespace: "default", Name: "a"},
		{Verb: "update", Resource: configMaps, Namespace: "default", Name: "a", Subresource: "status", DryRun: true},
		{Verb: "list", Resource: configMaps, Namespace: "default"},
	}, requests)
	assert.Equal(t, []bool{true, false, false}, []bool{requests[0].Writes(), requests[1].Writes(), requests[2].Writes()})
	assert.Empty(t, cluster.TakeRequests())

	silent := fakecluster.New(fakecluster.Options{MaxRequests: -1})
	create(t, configMapsOf(silent.Client()), "a")
	assert.Empty(t, silent.TakeRequests())
}

func TestAdmitSetsDefaults(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{})
	var seen []fakecluster.Admission
	cluster.Admit(func(a fakecluster.Admission) error {
		seen = append(seen, a)
		a.Object.Object["size"] = 3
		return nil
	})
	api := configMapsOf(cluster.DirectClient())
	created := create(t, api, "a")
	assert.Equal(t, int64(3), created.Object["size"])
	patched, err := api.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"size": null}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, created, patched, "the default makes it no change")

	require.NoError(t, api.Delete(t.Context(), "a", metav1.DeleteOptions{}))
	require.Len(t, seen, 2)
	assert.Nil(t, seen[0].OldObject)
	assert.Equal(t, created, seen[1].OldObject)
	assert.Equal(t, "patch", seen[1].Request.Verb)
}

func TestAdmitRefuses(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{})
	refusal := func(admit func(fakecluster.Admission) error) error {
		cluster.Admit(admit)
		_, err := configMapsOf(cluster.Client()).Create(t.Context(), named("a"), metav1.CreateOptions{})
		return err
	}
	err := refusal(func(fakecluster.Admission) error { return errors.New("frozen") })
	require.EqualError(t, err, `admission webhook "fakecluster" denied the request: frozen`)
	assert.True(t, apierrors.IsForbidden(err))
	own := apierrors.NewTooManyRequests("busy", 1)
	assert.Same(t, own, refusal(func(fakecluster.Admission) error { return own }))
	require.ErrorContains(t, refusal(func(a fakecluster.Admission) error { a.Object.SetName("b"); return nil }), "must not rename")
	assert.Empty(t, stored(t, cluster))
}

func TestChangeDuringAdmissionIsNotLost(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{})
	api := configMapsOf(cluster.Client())
	create(t, api, "a")
	cluster.Admit(func(fakecluster.Admission) error {
		cluster.Admit(nil)
		_, err := api.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data": {"theirs": "x"}}`), metav1.PatchOptions{})
		return err
	})
	patched, err := api.Patch(t.Context(), "a", types.MergePatchType, []byte(`{"data": {"ours": "x"}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"ours": "x", "theirs": "x"}, tree.Map(patched.Object, "data"))
}
