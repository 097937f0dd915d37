package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func hookJob(name, annotations, version string) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: {name: %s, namespace: shop, annotations: {%s}}, spec: {template: {spec: {nodeName: %q}}}}\n",
		name, annotations, version)
}

func chartAt(version string) string {
	return hookJob("uninstall", "helm.sh/hook: pre-delete", version) +
		hookJob("notify", `helm.sh/hook: "post-install,post-upgrade"`, version) +
		webAt(version) + named("settings") +
		hookJob("seed", "helm.sh/hook: pre-install", "1") +
		hookJob("migrate", `helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "-5"`, version)
}

var waiting = propagate.SyncOptions{Wait: time.Minute}

func TestHooksRunInTheirOrderAndOnceForEachContent(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(chartAt("1"))
		assert.Equal(s, []string{"0s a create settings", "0s a create migrate", "10s a create seed", "20s a create web", "30s a create notify"}, s.takeLog())

		s.install(chartAt("1"))
		assert.Empty(s, s.takeLog())

		// No record is needed to tell that a hook has changed.
		s.restart(propagate.Options{})
		s.install(chartAt("2"))
		assert.Equal(s, []string{"0s a delete migrate", "0s a create migrate", "10s a update web", "20s a delete notify", "20s a create notify"}, s.takeLog())
	})
}

func TestAFailedHookHoldsTheWorkloadsUntilItsFix(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		migrate := func(version string) string { return hookJob("migrate", "argocd.argoproj.io/hook: PreSync", version) }
		s.install(migrate("1") + webAt("1"))
		assert.Equal(s, "a=Unhealthy a=DependencyWaiting", s.sync(migrate("2 fails in a")+webAt("2"), waiting))
		assert.Equal(s, "a=Unhealthy a=DependencyWaiting", s.sync(migrate("2 hangs in a")+webAt("2"), waiting))
		assert.Equal(s, "a=Recreated a=Updated", s.sync(migrate("2")+webAt("2"), waiting))
	})
}

func TestAHookThatHasGoneDoesNotRunAgain(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		chart := hookJob("migrate", "helm.sh/hook: pre-install", "1") + webAt("1")
		s.install(chart)
		require.NoError(s, s.api("a", s.report.Results[0].Ref).Delete(s.Context(), "migrate", metav1.DeleteOptions{}))
		assert.Equal(s, "a=Expired a=Unchanged", s.sync(chart, waiting))
	})
}

func TestAHookOutlastsItsTTL(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		job := strings.Replace(hookJob("migrate", "helm.sh/hook: pre-install", "1"), "spec: {template", "spec: {ttlSecondsAfterFinished: 0, template", 1)
		s.install(job)
		s.install(job)
		assert.Empty(s, s.takeLog())
		assert.EqualValues(s, math.MaxInt32, tree.Get(s.get("a", s.report.Results[0].Ref).Object, "spec", "ttlSecondsAfterFinished"))
	})
}

func TestAnOrderOfTheAuthorsOwnWinsOverAHooks(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		db := strings.Replace(webAt("1"), "name: web", "name: db", 1)
		s.install(webAt("1") + db + hookJob("migrate", "helm.sh/hook: pre-install, fedsync.io/after: Deployment/db", "1"))
		assert.Equal(s, []string{"0s a create db", "10s a create migrate", "20s a create web"}, s.takeLog())
	})
}

func TestAWorkloadWaitsForWhatHasJustFailed(t *testing.T) {
	release := func(version string) string {
		web := strings.Replace(webAt(version), "spec: {nodeName", "spec: {containers: [{name: web, envFrom: [{secretRef: {name: login}}]}], nodeName", 1)
		other := strings.Replace(webAt(version), "name: web", "name: other", 1)
		crd := strings.Replace(databaseCRD, "metadata: {", "metadata: {labels: {v: v"+version+"}, ", 1)
		return crd + "---\n{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {v: v" + version + "}}\n" + web + other
	}
	for refused, want := range map[string]string{
		"secrets":                   "a=Updated a=Forbidden a=DependencyWaiting a=Updated",
		"customresourcedefinitions": "a=Forbidden a=Updated a=DependencyWaiting a=DependencyWaiting",
	} {
		onStage(t, "a", func(s *stage) {
			s.install(release("1"))
			s.clusters["a"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
				if request.Writes() && request.Resource.Resource == refused {
					return apierrors.NewForbidden(request.Resource.GroupResource(), request.Name, errors.New("no"))
				}
				return serve()
			})
			assert.Equal(s, want, s.sync(release("2"), propagate.SyncOptions{}))
			assert.Contains(s, s.report.Results[2].Message, "which has failed")
			assert.Equal(s, "1", s.version("a", webRef))
		})
	}
}

func TestSyncWavesOrderOrdinaryObjectsAroundAHook(t *testing.T) {
	inWave := func(name, wave string) string {
		return strings.Replace(webAt("1"), "name: web", "name: "+name+", annotations: {argocd.argoproj.io/sync-wave: '"+wave+"'}", 1)
	}
	onStage(t, "a", func(s *stage) {
		s.install(inWave("web", "2") + inWave("db", "-2") + hookJob("migrate", "argocd.argoproj.io/hook: Sync, argocd.argoproj.io/sync-wave: '-1'", "1"))
		assert.Equal(s, []string{"0s a create db", "10s a create migrate", "20s a create web"}, s.takeLog())
	})
}

func TestAFailedHookShowsWithoutAWaitAndHoldsPruning(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		chart := hookJob("notify", "helm.sh/hook: post-install", "1 fails in a")
		s.sync(chart+named("old"), waiting)
		assert.Equal(s, "a=JobFailed a=RemovalWaiting", s.sync(chart, pruning))
		assert.Contains(s, s.report.Results[0].Message, "it runs again when")
	})
}

func TestAClaimThatIsAHookHoldsNoWorkload(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		hook := strings.Replace(claim, "name: data", "name: data, annotations: {helm.sh/hook: pre-install}", 1)
		assert.Equal(s, "a=Created a=Created", s.sync(hook+webAt("1"), propagate.SyncOptions{}))
	})
}

func TestASecretOfTheInstallationKeepsItsFirstValue(t *testing.T) {
	for events, want := range map[string]string{"pre-install": "a=Unchanged", "pre-install,pre-upgrade": "a=Updated"} {
		secret := func(password string) string {
			return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: pw, namespace: shop, annotations: {helm.sh/hook: %q}}, stringData: {pw: %s}}", events, password)
		}
		onStage(t, "a", func(s *stage) {
			s.install(secret("first"))
			assert.Equal(s, want, s.sync(secret("second"), propagate.SyncOptions{}))
		})
	}
}

func TestASkippedObjectIsNotPruned(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(named("settings"), pruning)
		skipped := strings.Replace(named("settings"), "name: settings", "name: settings, annotations: {argocd.argoproj.io/hook: Skip}", 1)
		assert.Equal(s, "a=Held", s.sync(skipped, pruning))
	})
}
