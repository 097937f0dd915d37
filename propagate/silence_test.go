package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

// These are what a CRD may say about its status.
const (
	noStatus     = "served: true"
	hiddenStatus = "served: true, subresources: {status: {}}"
	shownStatus  = hiddenStatus + ", additionalPrinterColumns: [{name: Phase, type: string, jsonPath: .status.phase}]"
)

// orders returns a custom resource and its CRD.
func orders(traits, metadata string, size int) string {
	return fmt.Sprintf(`---
{apiVersion: example.com/v1, kind: Database, metadata: {name: orders, namespace: shop, %s}, spec: {size: %d}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, storage: true, %s}]}}
`, metadata, size, traits)
}

// operate plays the Database's operator in the canary.
func (s *stage) operate(status string) {
	api := s.clusters["a"].DirectClient().Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "databases"})
	_, err := api.Namespace("shop").Patch(s.Context(), "orders", types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	assert.NoError(s, err)
}

// passesCanary makes a call without a wait, and reports whether it has reached the second wave.
func (s *stage) passesCanary(manifest string) bool {
	return !strings.Contains(s.sync(manifest, propagate.SyncOptions{Waves: firstIsA}), "WaveWaiting")
}

func TestNoStatusIsNoEvidence(t *testing.T) {
	for name, c := range map[string]struct {
		traits, metadata string
		atOnce, later    bool
	}{
		"a kind without a status":       {noStatus, "", true, true},
		"a status that may never come":  {hiddenStatus, "", false, true},
		"a status that its CRD shows":   {shownStatus, "", false, false},
		"an object that has only to be": {shownStatus, "annotations: {fedsync.io/healthy-when: exists}", true, true},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				manifest := orders(c.traits, c.metadata, 1)
				assert.Equal(s, c.atOnce, s.passesCanary(manifest))
				s.pass(9 * time.Second)
				assert.Equal(s, c.atOnce, s.passesCanary(manifest))
				s.pass(2 * time.Second)
				s.restart(propagate.Options{})
				assert.Equal(s, c.later, s.passesCanary(manifest), s.report)
			})
		})
	}
}

func TestAStatusWithoutAGenerationCountsOnceItIsWrittenAgain(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.passesCanary(orders(shownStatus, "", 1))
		s.operate(`{"phase":"Ready","size":1}`)
		require.True(s, s.passesCanary(orders(shownStatus, "", 1)))
		assert.True(s, s.passesCanary(orders(shownStatus, "labels: {a: b}", 1)), "a label asks nothing of the operator")

		assert.False(s, s.passesCanary(orders(shownStatus, "", 2)))
		s.pass(time.Hour)
		s.restart(propagate.Options{})
		assert.False(s, s.passesCanary(orders(shownStatus, "labels: {a: b}", 2)))
		assert.Contains(s, s.report.Rollouts[0].WaitsFor, "its status is older than its spec")
		s.operate(`{"size":2}`)
		assert.True(s, s.passesCanary(orders(shownStatus, "labels: {a: b}", 2)))
	})
}

func TestAFailureInAnOldStatusIsNotTheNewSpecs(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(orders(hiddenStatus, "", 1), propagate.SyncOptions{})
		s.operate(`{"phase":"Failed"}`)
		time.AfterFunc(time.Minute, func() { s.operate(`{"phase":"Ready"}`) })
		started := time.Now()
		assert.Equal(s, "a=Updated a=Unchanged", s.sync(orders(hiddenStatus, "", 2), orRollBack))
		assert.GreaterOrEqual(s, time.Since(started), time.Minute)
	})
}

func TestAShortWaitOutlastsASilenceAndTheResultTellsOfIt(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		assert.Equal(s, "a=Created a=Created", s.sync(orders(hiddenStatus, "", 1), propagate.SyncOptions{Wait: time.Second}))
		assert.Contains(s, s.report.Results[0].Message, "nothing has reported")
	})
}

func TestACRDThatCannotBeReadOpensNoGate(t *testing.T) {
	const onlyTheObject = "---\n{apiVersion: example.com/v1, kind: Database, metadata: {name: orders, namespace: shop}, spec: {size: 2}}"
	types := []federate.Type{{Group: "example.com", Version: "v1", Kind: "Database", Plural: "databases", Namespaced: true}}
	for want, refusal := range map[bool]error{
		false: apierrors.NewInternalError(errors.New("etcd is busy")),
		true:  apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no such right")),
	} {
		onStage(t, "ab", func(s *stage) {
			s.sync(orders(hiddenStatus, "", 1), propagate.SyncOptions{})
			s.clusters["a"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
				if request.Resource.Resource == "customresourcedefinitions" {
					return refusal
				}
				return serve()
			})
			resources, err := federate.Load(fixture.Objects(s, onlyTheObject), federate.Options{Types: types, Placement: federate.Everywhere()})
			require.NoError(s, err)
			report, _ := s.Sync(s.Context(), resources, propagate.SyncOptions{Set: "shop", Waves: firstIsA, Wait: time.Minute})
			assert.Equal(s, want, report.Done(), report)
		})
	}
}

// FEDSYNC_CORPUS may name kube-prometheus, whose ServiceMonitors and rules never get a status.
func TestAStackWithSilentKindsPassesAWave(t *testing.T) {
	manifest := webAt("1") + orders(hiddenStatus, "", 1)
	if dir := os.Getenv("FEDSYNC_CORPUS"); dir != "" {
		manifest = ""
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".yaml" {
				return err
			}
			content, err := os.ReadFile(path)
			manifest += "---\n" + string(content) + "\n"
			return err
		}))
	}
	resources := fixture.Resources(t, manifest)

	onStage(t, "ab", func(s *stage) {
		s.clusters["a"].Intercept(nil)
		opts := propagate.SyncOptions{Waves: firstIsA, Wait: time.Minute, Clusters: []string{"a"}}
		time.AfterFunc(time.Second, func() {
			for _, resource := range resources {
				if slices.Contains([]string{"Deployment", "DaemonSet", "APIService", "Prometheus", "Alertmanager"}, resource.Ref().Kind) {
					assert.NoError(s, s.clusters["a"].MarkHealthy(resource.Ref()))
				}
			}
		})
		report, err := s.Sync(s.Context(), resources, opts)
		require.NoError(s, err)
		assert.Equal(s, 2, report.Rollouts[0].Wave, report.Rollouts[0])
		assert.True(s, slices.ContainsFunc(report.Results, func(r propagate.Result) bool { return strings.Contains(r.Message, "nothing has reported") }))
	})
}

func TestASpecThatIsTakenBackUnansweredNeedsNoAnswer(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.passesCanary(orders(shownStatus, "", 1))
		s.operate(`{"phase":"Ready"}`)
		require.False(s, s.passesCanary(orders(shownStatus, "", 2)))
		assert.True(s, s.passesCanary(orders(shownStatus, "", 1)))
	})
}
