package informercache_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/fixture"
)

// twoPageServer lists the ConfigMaps "first" and "second", one on each page.
type twoPageServer struct {
	dynamic.NamespaceableResourceInterface
	t             *testing.T
	secondPageErr error

	mu       sync.Mutex
	requests []string
}

func (s *twoPageServer) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return s
}

func (s *twoPageServer) Namespace(string) dynamic.ResourceInterface { return s }

func (s *twoPageServer) note(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, fmt.Sprintf(format, args...))
}

func (s *twoPageServer) List(ctx context.Context, opts metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	deadline, _ := ctx.Deadline()
	s.note("list %s limit=%d continue=%s within %s", opts.LabelSelector, opts.Limit, opts.Continue, time.Until(deadline))
	// Time passes on the fake clock, so a deadline that two pages share would show.
	<-time.After(time.Millisecond)
	name, next := "first", "next"
	if opts.Continue != "" {
		if s.secondPageErr != nil {
			return nil, s.secondPageErr
		}
		name, next = "second", ""
	}
	obj := fixture.Object(s.t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: "+name+"}}")
	page := &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*obj}}
	page.SetResourceVersion("42")
	page.SetContinue(next)
	return page, nil
}

func (s *twoPageServer) Watch(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	s.note("watch from %s", opts.ResourceVersion)
	return watch.NewFake(), nil
}

var bothPages = []string{
	"list fedsync.io/owner limit=100 continue= within 1m0s",
	"list fedsync.io/owner limit=100 continue=next within 1m0s",
}

func TestListsEveryPageAndThenWatchesFromTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &twoPageServer{t: t}
		cache := informercache.New(server, informercache.Options{})
		defer cache.Close()
		for _, name := range []string{"first", "second"} {
			obj, err := cache.Get(t.Context(), configMaps, "shop", name)
			require.NoError(t, err)
			assert.NotNil(t, obj, name)
		}
		assert.Equal(t, append(bothPages, "watch from 42"), server.requests)
	})
}

func TestAnExpiredPageFailsTheWholeList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &twoPageServer{t: t, secondPageErr: apierrors.NewResourceExpired("too old")}
		cache := informercache.New(server, informercache.Options{})
		defer cache.Close()
		_, err := cache.Get(t.Context(), configMaps, "shop", "first")
		require.ErrorIs(t, err, server.secondPageErr)
		assert.Equal(t, bothPages, server.requests, "there is no list without a limit")
	})
}
