package engine_test

import (
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestCacheOfAClusterThatTimesOutSaysSo(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.RequestTimeout = 2 * time.Second
	// The open watch stays open, and has nothing to say.
	var frozen atomic.Bool
	d := s.cachedDispatcher(members[1].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if frozen.Load() {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}
		return next.RoundTrip(req)
	}))
	s.awaitSyncIn(d, "m2", configMap, "Unchanged")

	frozen.Store(true)
	s.awaitSyncIn(d, "m2", configMap, "Failed/Unreachable")
	frozen.Store(false)
	s.awaitSyncIn(d, "m2", configMap, "Unchanged")
}

func TestCacheNoticesAnotherClusterAtItsAddress(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	other, err := rest.TransportFor(members[2].Config)
	require.NoError(t, err)
	otherURL, err := url.Parse(members[2].Config.Host)
	require.NoError(t, err)
	// The open watch stays with the old cluster, where nothing happens any more.
	var moved atomic.Bool
	d := s.cachedDispatcher(members[1].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !moved.Load() {
			return next.RoundTrip(req)
		}
		req = req.Clone(req.Context())
		req.URL.Host, req.Host = otherURL.Host, otherURL.Host
		return other.RoundTrip(req)
	}))
	for range 2 {
		s.awaitSyncIn(d, "m2", configMap, "Unchanged")
	}

	moved.Store(true)
	eventually(t, func(c *assert.CollectT) { assert.True(c, slices.Contains(s.syncIn(d, "m2", configMap), "Created")) })
	assert.NotNil(t, s.getIn(members[2], configMap))
}
