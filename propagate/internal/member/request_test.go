package member

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

var account = BuiltIn(kinds.ServiceAccount, "shop", "it")

func memberBehind(t *testing.T, handler http.HandlerFunc) *Member {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := dynamic.NewForConfig(&rest.Config{Host: server.URL, QPS: -1})
	require.NoError(t, err)
	return &Member{Dynamic: client}
}

func respond(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "it"}}`)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func askToWait(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Retry-After", "60")
	respond(http.StatusTooManyRequests)(w, r)
}

func TestProbeTellsADeadClusterFromOneBadRequest(t *testing.T) {
	for name, c := range map[string]struct {
		request, probe http.HandlerFunc
		want           outcome.Reason
		down           bool
	}{
		"a refusal":            {respond(http.StatusForbidden), hang, outcome.Forbidden, false},
		"one request hangs":    {hang, respond(http.StatusOK), outcome.Timeout, false},
		"the probe is refused": {respond(http.StatusBadGateway), respond(http.StatusForbidden), outcome.RequestFailed, false},
		"all requests hang":    {hang, hang, outcome.Unreachable, true},
		"a proxy answers":      {respond(http.StatusBadGateway), respond(http.StatusBadGateway), outcome.Unreachable, true},
		"overloaded":           {askToWait, askToWait, outcome.Throttled, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := memberBehind(t, func(w http.ResponseWriter, r *http.Request) {
				if strings.HasSuffix(r.URL.Path, "/kube-system") {
					c.probe(w, r)
				} else {
					c.request(w, r)
				}
			})
			client := m.NewClient(3*time.Second, false)
			_, fault := client.Get(t.Context(), account)
			assert.Equal(t, c.want, fault.Reason)
			assert.Equal(t, c.down, client.Unusable(t.Context()) != nil)
		})
	}
}

func TestAnOutageLastsForOneClient(t *testing.T) {
	var code atomic.Int64
	code.Store(http.StatusBadGateway)
	m := memberBehind(t, func(w http.ResponseWriter, r *http.Request) { respond(int(code.Load()))(w, r) })
	first := m.NewClient(time.Minute, false)
	_, fault := first.Get(t.Context(), account)
	require.True(t, fault.Is(outcome.Unreachable))

	code.Store(http.StatusOK)
	_, fault = first.Get(t.Context(), account)
	assert.True(t, fault.Is(outcome.Unreachable), "the same call asks no more")
	_, fault = m.NewClient(time.Minute, false).Get(t.Context(), account)
	assert.Nil(t, fault)
}

func TestCancelledProbeIsNoOutage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := memberBehind(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/kube-system") {
			cancel()
			hang(w, r)
		}
		respond(http.StatusBadGateway)(w, r)
	})
	_, fault := m.NewClient(time.Minute, false).Get(ctx, account)
	assert.Equal(t, outcome.Cancelled, fault.Reason)
}

func TestExpiredTokenIsRetriedOnce(t *testing.T) {
	for refusals, succeeds := range map[int64]bool{1: true, 2: false} {
		var requests atomic.Int64
		m := memberBehind(t, func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) <= refusals {
				respond(http.StatusUnauthorized)(w, r)
			} else {
				respond(http.StatusOK)(w, r)
			}
		})
		_, fault := m.NewClient(time.Minute, false).Get(t.Context(), account)
		assert.Equal(t, succeeds, fault == nil)
		assert.EqualValues(t, 2, requests.Load())
	}
}
