package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// m2 is the canary, since the helpers that play a member act on m1.
var canaryWave = []labels.Selector{labels.Set{"name": "m2"}.AsSelector()}

// cachedDispatcher reads each server through an informer cache, as a controller would.
func (s *scene) cachedDispatcher(servers ...*fleet.Server) *propagate.Dispatcher {
	var clusters []propagate.Cluster
	for _, server := range servers {
		cache := informercache.New(server.Client, informercache.Options{Namespace: s.namespace})
		s.Cleanup(cache.Close)
		clusters = append(clusters, propagate.Cluster{Name: server.Name, Labels: map[string]string{"name": server.Name}, Client: server.Client, Cache: cache})
	}
	d, err := propagate.New(clusters, s.opts)
	require.NoError(s, err)
	return d
}

// syncIn returns the summary of a call for one cluster, whether or not it fails.
func (s *scene) syncIn(d *propagate.Dispatcher, cluster, manifest string) []string {
	report, _ := d.Sync(s.Context(), s.load(manifest), propagate.SyncOptions{Clusters: []string{cluster}, Set: s.namespace, Prune: true, Waves: canaryWave})
	return summary(report)
}

func (s *scene) awaitSyncIn(d *propagate.Dispatcher, cluster, manifest string, want ...string) {
	s.Helper()
	eventually(s.T, func(c *assert.CollectT) { assert.Equal(c, want, s.syncIn(d, cluster, manifest)) })
}

func TestPruningPassesThroughTheWaves(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.RequestTimeout = 2 * time.Second
	canary, err := fleet.NewRelay(members[1])
	require.NoError(t, err)
	t.Cleanup(canary.Close)
	d := s.cachedDispatcher(members[0], canary.Server)
	for _, cluster := range []string{"m2", "m1"} {
		s.awaitSyncIn(d, cluster, stream(configMap, account), "Unchanged", "Unchanged")
	}

	assert.Equal(t, []string{"Unchanged", "Skipped/WaveWaiting"}, s.syncIn(d, "m1", configMap))
	canary.Freeze()
	assert.Equal(t, []string{"Unchanged", "Skipped/WaveWaiting"}, s.syncIn(d, "m1", configMap))
	require.NotNil(t, s.get(account))

	canary.Restore()
	for _, cluster := range []string{"m2", "m1"} {
		s.awaitSyncIn(d, cluster, configMap, "Unchanged")
	}
	assert.Nil(t, s.get(account))
}

func TestDriftIsRepairedBehindAShutGate(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.servers = members[:2]
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: b}}"
		manifest, d := stream(deployment, configMap, secret), s.dispatcher()
		s.syncIn(d, "m2", manifest)
		s.becomeHealthy(members[1])
		require.Equal(s, []string{"Created", "Created", "Created"}, s.syncIn(d, "m1", manifest))

		s.patchIn(members[1], deployment, "{status: {readyReplicas: 0, availableReplicas: 0}}", "status")
		s.remove(deployment)
		s.remove(secret)
		s.patch(configMap, "{data: {a: drifted}}")
		assert.Equal(s, []string{"Created", "Updated", "Created"}, s.syncIn(d, "m1", manifest))

		s.remove(deployment)
		next := strings.Replace(manifest, "web:1", "web:2", 1)
		assert.Equal(s, []string{"Skipped/WaveWaiting", "Unchanged", "Unchanged"}, s.syncIn(d, "m1", next), "a new revision is no repair")
	})
}

func TestCanaryThatMayNotBeWatchedIsAsked(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	d := s.cachedDispatcher(members[0], members[1].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.URL.Query().Has("watch") {
			req = req.Clone(req.Context())
			req.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(req)
	}))
	for revision := range 20 {
		manifest := strings.Replace(configMap, `"1"`, fmt.Sprint("revision-", revision), 1)
		s.syncIn(d, "m2", manifest)
		require.NotEqual(t, []string{"Skipped/WaveWaiting"}, s.syncIn(d, "m1", manifest))
	}
}

func TestContentsWaitForTheWavesOfTheirNamespace(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.servers = members[:2]
		version := func(v, more string) string {
			return stream(`{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: $NS-own, namespace: $NS-own}, spec: {
				template: {metadata: {labels: {v: `+v+`}}}, placement: {clusterSelector: {}}, `+more+`
				rollout: {waves: [{clusterSelector: {matchLabels: {name: m2}}}]}}}`,
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: $NS-own}, data: {v: "+v+"}}")
		}
		assert.Equal(s, []string{"Created", "Created", "Created", "Created"}, summary(s.sync(version("one", ""))))

		stalled := s.load(version("two", "suspendClusters: [m2],"))
		onlyM1 := propagate.SyncOptions{Clusters: []string{"m1"}}
		assert.Equal(s, []string{"Skipped/WaveWaiting", "Skipped/WaveWaiting"}, summary(s.syncWith(stalled, onlyM1)))
		assert.Equal(s, []string{"Skipped/WaveWaiting"}, summary(s.syncWith(stalled[1:], onlyM1)), "also in a call of their own")
		assert.Equal(s, []string{"Updated", "Updated", "Updated", "Updated"}, summary(s.sync(version("two", ""))))
	})
}
