package operator_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}

const webAndPolicy = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {nodeName: %[1]s, containers: [{name: web, image: web}]}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %[1]s}, spec: {podSelector: {}}}`

// report plays a Deployment's controller, once the copy has a version.
func (s *scene) report(server *servers.Server, version, progress string) {
	api := server.Client.Resource(deployments).Namespace(s.namespace)
	var generation int64
	await(s, "the Deployment in "+server.Name, version, func() string {
		web, err := api.Get(s.Context(), "web", metav1.GetOptions{})
		if err != nil {
			return ""
		}
		generation = web.GetGeneration()
		return tree.String(web.Object, "spec", "template", "spec", "nodeName")
	})
	status := fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,
		"conditions":[{"type":"Available","status":"True"},{"type":"Progressing",%s}]}}`, generation, progress)
	_, err := api.Patch(s.Context(), "web", types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	require.NoError(s, err)
}

const (
	isComplete = `"status":"True","reason":"NewReplicaSetAvailable"`
	hasFailed  = `"status":"False","reason":"ProgressDeadlineExceeded"`
)

func TestAFleetThatIsKilledFinishesItsRollback(t *testing.T) {
	t.Parallel()
	for name, isServerSide := range map[string]bool{"replace": false, "apply": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProcess(t)
			p.dispatch.ServerSideApply = isServerSide
			var err error
			p.dispatch.History, err = version.NewSecretHistory(hub.Client, p.namespace, version.HistoryOptions{})
			require.NoError(t, err)
			var losesWrites atomic.Bool
			lossy := prod.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if losesWrites.Load() && req.Method != http.MethodGet {
					return nil, errKilled
				}
				return next.RoundTrip(req)
			})
			restart := func() {
				p.restart()
				p.setMembers(member(canary, "prod"), member(lossy, "prod"))
			}
			status := func() fleet.Status {
				status, _ := p.Status("shop")
				return status
			}
			b := fleet.Bundle{Key: "shop", Waves: []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}, Rollback: true}
			release := func(version string) {
				p.put(b, webAndPolicy, version)
				p.report(canary, version, isComplete)
				p.report(prod, version, isComplete)
				await(p.scene, version+" to be healthy", true, func() bool { return status().Healthy })
			}
			restart()
			release("first")

			p.put(b, webAndPolicy, "bad")
			p.report(canary, "bad", isComplete)
			await(p.scene, "the bad policy", "networkpolicy.networking.k8s.io/bad", func() string { return p.kubectl(prod, "get", "networkpolicies", "-o", "name") })
			losesWrites.Store(true)
			p.report(prod, "bad", hasFailed)
			p.report(canary, "first", isComplete)
			p.isDead.Store(true)
			p.stop()
			losesWrites.Store(false)

			restart()
			p.report(prod, "first", isComplete)
			await(p.scene, "the rollback", true, func() bool { return status().RolledBack })
			assert.ErrorContains(t, status().Err, "web in prod is Failed")
			for _, server := range []*servers.Server{canary, prod} {
				assert.Equal(t, "networkpolicy.networking.k8s.io/first", p.kubectl(server, "get", "networkpolicies", "-o", "name"))
			}
			assert.Equal(t, "3", p.kubectl(canary, "get", "deployment", "web", "-o", "jsonpath={.metadata.generation}"), "it was tried again")
			release("good")
		})
	}
}

func TestALargeRevisionIsStoredAndReadBack(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	objects := s.parse(configMap, "small", "x")
	if corpus := os.Getenv("FEDSYNC_CORPUS"); corpus != "" {
		top, _ := filepath.Glob(filepath.Join(corpus, "*.yaml"))
		setup, _ := filepath.Glob(filepath.Join(corpus, "setup", "*.yaml"))
		require.Len(t, slices.Concat(top, setup), 95)
		for _, path := range slices.Concat(top, setup) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			objects = append(objects, fixture.Objects(t, string(text))...)
		}
	}
	resources, err := federate.Load(objects, federate.Options{Placement: federate.Everywhere()})
	require.NoError(t, err)
	history, err := version.NewSecretHistory(hub.Client, s.namespace, version.HistoryOptions{})
	require.NoError(t, err)
	for range 2 {
		d, err := propagate.New(nil, propagate.Options{History: history, RequestTimeout: time.Minute})
		require.NoError(t, err)
		report, err := d.Sync(t.Context(), resources, propagate.SyncOptions{Set: "large", Prune: true})
		require.NoError(t, errors.Join(err, report.HistoryErr))
	}
	all, err := history.List(t.Context(), "fedsync/large")
	require.NoError(t, err)
	assert.Len(t, all, 1, "what was read back differs from the input")
}
