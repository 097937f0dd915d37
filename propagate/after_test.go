package propagate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

func after(names, manifest string) string {
	return strings.Replace(manifest, "namespace: shop", "namespace: shop, annotations: {fedsync.io/after: '"+names+"'}", 1)
}

const migration = "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: shop}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {nodeName: one}}}}\n"

// chain is in the opposite order of the stages.
var chain = after("Deployment.apps/shop/web", named("last")) + after("Job/migrate", webAt("1")) + migration

func TestObjectsGoInTheirOrderAndLeaveInReverse(t *testing.T) {
	for name, remove := range map[string]func(*stage){
		"deleted": func(s *stage) {
			_, err := s.Delete(s.Context(), fixture.Resources(s, chain), propagate.DeleteOptions{Set: "shop"})
			require.NoError(s, err)
		},
		"pruned": func(s *stage) { s.sync("", propagate.SyncOptions{Set: "shop", Prune: true, AllowEmpty: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "a", func(s *stage) {
				s.install(strings.Replace(chain, "ttlSecondsAfterFinished: 0, ", "", 1))
				assert.Equal(s, []string{"0s a create migrate", "10s a create web", "20s a create last"}, s.takeLog())
				remove(s)
				assert.Equal(s, []string{"0s a delete last", "0s a delete web", "0s a delete migrate"}, s.takeLog())
			})
		})
	}
}

func TestWithoutAWaitEachCallGoesOneStepFurther(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(named("old"))
		opts := propagate.SyncOptions{Set: "shop", Prune: true}
		assert.Equal(s, "a=DependencyWaiting a=DependencyWaiting a=Created a=RemovalWaiting", s.sync(chain, opts))
		assert.Positive(s, s.report.RetryAfter())
		s.pass(startup)
		assert.Equal(s, "a=DependencyWaiting a=Created a=Unchanged a=RemovalWaiting", s.sync(chain, opts))
		s.pass(startup)
		s.sync(chain, opts)
		assert.True(s, s.report.Done())
	})
}

func TestAFailedPrerequisiteHoldsChangesButNoRepair(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + after("Deployment/web", named("last")))
		require.NoError(s, s.api("b", namedRef("last")).Delete(s.Context(), "last", metav1.DeleteOptions{}))
		manifest := webAt("2 fails in b") + after("Deployment/web", named("last")) + after("Deployment/web", named("new"))
		assert.Equal(s, "a=Updated a=Unchanged a=Created b=Unhealthy b=Created b=DependencyWaiting", s.sync(manifest, propagate.SyncOptions{Wait: time.Minute}))
	})
}

func TestAPrerequisiteThatIsPlacedElsewhereIsNotPassedOver(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		manifest := federatedConfigMap("placement: {clusters: [{name: a}]}") + after("ConfigMap/it", named("last"))
		assert.Equal(s, "a=Created a=Created b=NotSelected b=DependencyWaiting", s.sync(manifest, propagate.SyncOptions{}))
		manifest += `---
{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: free}, spec: {objects: [{name: last}],
  overrides: [{clusterName: b, clusterOverrides: [{op: remove, path: /metadata/annotations/fedsync.io~1after}]}]}}`
		assert.Equal(s, "a=Unchanged a=Unchanged b=NotSelected b=Created", s.sync(manifest, propagate.SyncOptions{}))
	})
}

func TestAPrerequisiteStaysUntilItsDependantHasGone(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(named("first") + after("ConfigMap/first", named("last")))
		s.patch("a", namedRef("last"), `{"metadata":{"finalizers":["example.com/slow"]}}`)
		opts := propagate.SyncOptions{Set: "shop", Prune: true, AllowEmpty: true}
		assert.Equal(s, "a=RemovalWaiting a=Terminating", s.sync("", opts))
		time.AfterFunc(time.Second, func() { s.patch("a", namedRef("last"), `{"metadata":{"finalizers":null}}`) })
		opts.FinalizerWait = time.Minute
		assert.Equal(s, "a=Pruned a=Pruned", s.sync("", opts))
	})
}

func TestABadOrderIsRefusedBeforeAnyRequest(t *testing.T) {
	f := newFakes(t, propagate.Options{})
	for want, manifest := range map[string]string{
		"cycle: ConfigMap/shop/a after ConfigMap/shop/b after ConfigMap/shop/a": after("ConfigMap/b", named("a")) + after("ConfigMap/a", named("b")),
		"Job/gone is not among the objects":                                     after("Job/gone", named("a")),
		"did you mean Job.batch/shop/migrate?":                                  after("jobs/migrate", named("a")) + migration,
		"cycle: Namespace/shop after ConfigMap/shop/a after Namespace/shop":     "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {fedsync.io/after: ConfigMap/shop/a}}}\n" + named("a"),
	} {
		_, err := f.Sync(t.Context(), fixture.Resources(t, manifest), propagate.SyncOptions{})
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, f.eu.Actions())
}
