package engine_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

func (s *scene) relayTo(server *fleet.Server) *fleet.Relay {
	relay, err := fleet.NewRelay(server)
	require.NoError(s, err)
	s.Cleanup(relay.Close)
	return relay
}

func TestFrozenMemberCostsOneRoundOfRequests(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		frozen := s.relayTo(members[2])
		frozen.Freeze()
		var asked atomic.Int64
		s.servers = fleet.Fleet{members[0], members[1], frozen.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			asked.Add(1)
			return next.RoundTrip(req)
		})}
		s.opts.RequestTimeout = 8 * time.Second
		report, err := s.dispatcher().Sync(s.Context(), s.load(fixture.ConfigMaps(1000, "x")), propagate.SyncOptions{})
		require.Error(s, err)
		assert.Equal(s, map[string]int{"m1 Created": 1000, "m2 Created": 1000, "m3 Failed/Unreachable": 1000}, tally(report))
		assert.Equal(s, []string{"m3"}, report.Unreachable())
		assert.LessOrEqual(s, asked.Load(), int64(8+1), "one request per worker, and a probe")

		frozen.Restore()
		assert.Equal(s, map[string]int{"m1 Unchanged": 5, "m2 Unchanged": 5, "m3 Created": 5}, tally(s.sync(fixture.ConfigMaps(5, "x"))))
	})
}

// The others finish while the frozen member has not even timed out, and
// cancelling then ends the call. It runs alone, since it counts goroutines.
func TestFrozenMemberDelaysNoOtherAndCancelLeaksNothing(t *testing.T) {
	for _, isServerSide := range []bool{false, true} {
		s := newScene(t)
		s.opts.ServerSideApply = isServerSide
		frozen := s.relayTo(members[2])
		s.servers = fleet.Fleet{members[0], members[1], frozen.Server}
		s.opts.RequestTimeout = time.Hour
		s.sync(account)
		before := goleak.IgnoreCurrent()
		frozen.Freeze()

		ctx, cancel := context.WithCancel(s.Context())
		created := 0
		report, err := s.dispatcher().Sync(ctx, s.load(fixture.ConfigMaps(50, "x")), propagate.SyncOptions{Observe: func(propagate.Result) {
			created++
			if created == 100 {
				cancel()
			}
		}})
		require.ErrorIs(s, err, context.Canceled)
		assert.Equal(s, map[string]int{"m1 Created": 50, "m2 Created": 50, "m3 Failed/Cancelled": 50}, tally(report))
		goleak.VerifyNone(s, before)
	}
}

func answering(server *fleet.Server, code int, method string) *fleet.Server {
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if method != "" && req.Method != method {
			return next.RoundTrip(req)
		}
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader("no")), Request: req}, nil
	})
}

func TestFaultyMemberFailsOnlyItsOwnResults(t *testing.T) {
	t.Parallel()
	faults := map[string]func(s *scene) *fleet.Server{
		"Throttled":     func(*scene) *fleet.Server { return answering(members[1], http.StatusTooManyRequests, "") },
		"RequestFailed": func(*scene) *fleet.Server { return answering(members[1], http.StatusInternalServerError, "") },
		"Unreachable": func(s *scene) *fleet.Server {
			relay := s.relayTo(members[1])
			relay.Close()
			return relay.Server
		},
		"Forbidden": func(s *scene) *fleet.Server {
			s.createIn(members[1], "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [''], resources: ['*'], verbs: [get]}]}")
			s.createIn(members[1], "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: reader}]}")
			config := rest.CopyConfig(members[1].Config)
			config.Impersonate.UserName = "reader"
			return &fleet.Server{Name: "m2", Config: config}
		},
	}
	for reason, faulty := range faults {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.servers = fleet.Fleet{members[0], faulty(s)}
				report, err := s.dispatcher().Sync(s.Context(), s.load(stream(configMap, account)), propagate.SyncOptions{ListReads: true})
				require.Error(s, err)
				assert.Equal(s, map[string]int{"m1 Created": 2, "m2 Failed/" + reason: 2}, tally(report))
				assert.Positive(s, report.RetryAfter())
			})
		})
	}
}

func TestMemberWithoutTheCRD(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(widgetCRD)
		s.knowWidgets()
		s.servers = members[:2]
		report, _ := s.dispatcher().Sync(s.Context(), s.load(stream(widget, configMap)), propagate.SyncOptions{})
		assert.Equal(s, []string{"Created", "Created", "Failed/KindNotServed", "Created"}, summary(report))
	})
}

func TestOneHangingWriteDoesNotCondemnItsCluster(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.RequestTimeout = 4 * time.Second
	s.servers = fleet.Fleet{members[0].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(req)
		if err != nil || req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "configmaps") {
			return response, err
		}
		_ = response.Body.Close()
		<-req.Context().Done()
		return nil, req.Context().Err()
	})}
	opts := propagate.SyncOptions{Set: "lost", Prune: true}
	report, _ := s.dispatcher().Sync(t.Context(), s.load(stream(configMap, deployment)), opts)
	assert.Equal(t, []string{"Failed/Timeout", "Created"}, summary(report))

	assert.Equal(t, []string{"Unchanged", "Deleted/Pruned"}, summary(s.syncWith(s.load(deployment), opts)), "the create had landed")
}

func TestClientRateLimitIsNotADeadCluster(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := rest.CopyConfig(members[0].Config)
	config.QPS, config.Burst = 0.001, 1
	d, err := propagate.New([]propagate.Cluster{{Name: "m1", Client: dynamic.NewForConfigOrDie(config)}}, s.opts)
	require.NoError(t, err)
	report, _ := d.Sync(t.Context(), s.load(configMap), propagate.SyncOptions{})
	assert.Equal(t, []string{"Failed/Throttled"}, summary(report))
}
