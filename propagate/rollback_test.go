package propagate_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

var withRollback = propagate.SyncOptions{Set: "shop", Prune: true, Waves: firstIsA, Wait: time.Minute, Rollback: true}

func named(name string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: shop}}\n"
}

func namedRef(name string) federate.Ref {
	return federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func TestRollback(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1") + named("old"))
		time.AfterFunc(15*time.Second, func() {
			s.patch("a", webRef, `{"metadata":{"annotations":{"note":"theirs"}}}`)
			s.patch("c", webRef, `{"spec":{"template":{"spec":{"nodeName":"hotfix"}}}}`)
		})
		assert.Equal(s, "a=RolledBack a=RolledBack b=RolledBack b=RolledBack c=NotRolledBack c=NotRolledBack a=RemovalWaiting b=RemovalWaiting c=RemovalWaiting",
			s.sync(webAt("2 fails in b")+named("new"), withRollback))
		assert.ErrorContains(s, s.report.Results[2].Err, "its previous content is restored; in the rollout: is current, but Failed")
		assert.ErrorContains(s, s.report.Results[4].Err, "someone else has changed it")
		assert.Zero(s, s.report.RetryAfter())
		assert.Equal(s, []string{"1", "1", "hotfix"}, []string{s.version("a", webRef), s.version("b", webRef), s.version("c", webRef)})
		assert.Equal(s, "theirs", s.get("a", webRef).GetAnnotations()["note"])
		assert.Equal(s, "abc c", s.holders(namedRef("old"))+" "+s.holders(namedRef("new")))

		s.sync(webAt("1")+named("old"), propagate.SyncOptions{Set: "shop"})
		assert.Equal(s, []string{"0s c update web"}, s.takeLog(), "the records are those of the earlier revision")
	})
}

func TestARolloutThatMayBeRolledBackPrunesLast(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + named("old"))
		assert.Equal(s, "a=Updated b=Updated a=Pruned b=Pruned", s.sync(webAt("2"), withRollback))
		assert.Equal(s, []string{"0s a update web", "10s b update web", "20s a delete old", "20s b delete old"}, s.takeLog())
	})
}

func TestOnlyAFailureBeyondTheToleranceRollsBack(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		opts := withRollback
		opts.Pacing.MaxFailures = one
		assert.Equal(s, "a=Updated b=Unhealthy c=Updated", s.sync(webAt("2 fails in b"), opts))
		opts.Pacing.StopAfterWave = 1
		assert.Equal(s, "a=Updated b=WaveWaiting c=WaveWaiting", s.sync(webAt("3"), opts))

		opts.Pacing = federate.Pacing{Soak: time.Hour}
		time.AfterFunc(time.Minute, func() { assert.NoError(s, s.clusters["a"].MarkFailed(webRef, "it leaks")) })
		assert.Equal(s, "a=RolledBack b=WaveWaiting c=WaveWaiting", s.sync(webAt("4"), opts))
		assert.Equal(s, "3", s.version("a", webRef))
	})
}

func TestRollbackWhenThingsGoWrong(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		loseReply := true
		s.clusters["b"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			err := serve()
			if request.Writes() && loseReply {
				loseReply, err = false, errors.New("connection reset")
				s.clusters["a"].TakeDown()
			}
			return err
		})
		assert.Equal(s, "a=NotRolledBack b=RolledBack c=RolledBack", s.sync(webAt("2"), withRollback))
		assert.Equal(s, []string{"2", "1", "1"}, []string{s.version("a", webRef), s.version("b", webRef), s.version("c", webRef)})
	})
}

func TestAnInterruptedCallRollsNothingBack(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + named("old"))
		ctx, cancel := context.WithTimeout(s.Context(), 15*time.Second)
		defer cancel()
		_, err := s.Sync(ctx, fixture.Resources(s, webAt("2")), withRollback)
		require.ErrorContains(s, err, "has the new revision, and is not rolled back")
		assert.Equal(s, "2 2 ab", s.version("a", webRef)+" "+s.version("b", webRef)+" "+s.holders(namedRef("old")))
	})
}

func TestARollbackDoesNotWaitForTheSlowestCluster(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1"))
		s.sync(webAt("2 hangs in a, fails in b"), propagate.SyncOptions{Wait: time.Hour, Rollback: true})
		assert.Equal(s, []string{"a Updated/RolledBack", "b Failed/RolledBack"}, summary(s.report))
		assert.Equal(s, []string{"0s a update web", "0s b update web", "10s a update web", "10s b update web"}, s.takeLog())
	})
}

func TestRollbackKeepsWhatIsTheMembers(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		scaled := func(version string) string {
			return strings.Replace(webAt(version), "namespace: shop", "namespace: shop, annotations: {fedsync.io/member-fields: /spec/replicas}", 1)
		}
		s.install(scaled("1"))
		time.AfterFunc(time.Second, func() { s.patch("a", webRef, `{"spec":{"replicas":7}}`) })
		assert.Equal(s, "a=RolledBack", s.sync(scaled("2 fails in a"), withRollback))
		assert.Equal(s, "1", s.version("a", webRef))
		assert.EqualValues(s, 7, tree.Get(s.get("a", webRef).Object, "spec", "replicas"))
	})
}

func TestASoakFailureRollsBackWithThreeWaves(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(webAt("1"))
		time.AfterFunc(time.Minute, func() { assert.NoError(s, s.clusters["a"].MarkFailed(webRef, "it leaks")) })
		got := s.sync(webAt("2"), propagate.SyncOptions{Waves: wavesOf("ab"), Pacing: federate.Pacing{Soak: time.Hour}, Wait: time.Minute, Rollback: true})
		assert.Equal(s, "a=RolledBack b=WaveWaiting c=WaveWaiting", got)
		assert.Equal(s, "1", s.version("a", webRef))
		assert.Equal(s, 1, s.report.Rollouts[0].Failed, s.report.Rollouts)
	})
}

func TestARollbackKeepsARepair(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(webAt("1") + federatedDeployment("api", everywhere))
		api := webRef
		api.Name = "api"
		s.patch("b", api, `{"spec":{"template":{"spec":{"nodeName":"tampered"}}}}`)
		got := s.sync(webAt("2 fails in a")+federatedDeployment("api", everywhere), withRollback)
		assert.Equal(s, "1", s.version("b", api), got)
	})
}

// inBothRollbacks runs a test without a history, and with one.
func inBothRollbacks(t *testing.T, letters string, test func(*stage)) {
	t.Run("from the copies", func(t *testing.T) { onStage(t, letters, test) })
	t.Run("from the history", func(t *testing.T) { withHistory(t, letters, func(s *stage, _ func()) { test(s) }) })
}

func TestARollbackRemovesWhatWasCreatedButForData(t *testing.T) {
	const added = `---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny-all, namespace: shop}, spec: {podSelector: {}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop, annotations: {fedsync.io/healthy-when: exists}}, spec: {volumeName: v}}
`
	policy := federate.Ref{Group: "networking.k8s.io", Kind: "NetworkPolicy", Namespace: "shop", Name: "deny-all"}
	claim := federate.Ref{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	inBothRollbacks(t, "ab", func(s *stage) {
		s.install(webAt("1"))
		opts := withRollback
		opts.DeleteData = true
		s.sync(webAt("2 fails in b")+added, opts)
		assert.Empty(s, s.holders(policy))
		assert.Equal(s, "ab", s.holders(claim))
		assert.Equal(s, []string{"a Updated/RolledBack", "a Deleted/RolledBack", "a Released/RolledBack"}, summary(s.report)[:3])
	})
}

func TestARollbackDeletesNothingThatWasAdopted(t *testing.T) {
	withHistory(t, "a", func(s *stage, _ func()) {
		_, err := s.api("a", configRef).Create(s.Context(), fixture.Object(s, named("config")), metav1.CreateOptions{})
		require.NoError(s, err)
		s.restart(propagate.Options{History: newHistory(s), Adopt: propagate.AdoptUnowned})
		s.install(webAt("1"))
		s.sync(webAt("2 fails in a")+named("config"), withRollback)
		assert.Equal(s, "1 a", s.version("a", webRef)+" "+s.holders(configRef))
	})
}

func TestARollbackOutlastsAFailedRequest(t *testing.T) {
	inBothRollbacks(t, "a", func(s *stage) {
		s.install(webAt("1"))
		run := s.runWorkloads("a")
		writes := 0
		s.clusters["a"].Intercept(func(ctx context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() {
				writes++
			}
			if request.Writes() && writes == 2 {
				return apierrors.NewInternalError(errors.New("etcd has no leader"))
			}
			return run(ctx, request, serve)
		})
		assert.Equal(s, "a=RolledBack", s.sync(webAt("2 fails in a"), withRollback))
		assert.Equal(s, "1", s.version("a", webRef))
	})
}

func TestARollbackSaysWhichPodKubernetesLeaves(t *testing.T) {
	ref := federate.Ref{Group: "apps", Kind: "StatefulSet", Namespace: "shop", Name: "web"}
	setAt := func(version string) string { return strings.Replace(webAt(version), "Deployment", "StatefulSet", 1) }
	inBothRollbacks(t, "a", func(s *stage) {
		time.AfterFunc(time.Second, func() { assert.NoError(s, s.clusters["a"].MarkHealthy(ref)) })
		s.install(setAt("1"))
		time.AfterFunc(70*time.Second, func() {
			status := `{"status":{"observedGeneration":3,"replicas":1,"readyReplicas":0,"updatedReplicas":0}}`
			_, err := s.api("a", ref).Patch(s.Context(), ref.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
			assert.NoError(s, err)
		})
		s.sync(setAt("2"), withRollback)
		assert.Equal(s, "1", s.version("a", ref))
		assert.ErrorContains(s, s.report.Results[0].Err, "delete that Pod")
	})
}

func TestAnObjectCanAskForARollback(t *testing.T) {
	asking := func(version string) string {
		return strings.Replace(federatedDeployment("web", "placement: {clusterSelector: {}}, rollout: {rollback: true}"), "'1'", version, 1)
	}
	onStage(t, "a", func(s *stage) {
		s.install(asking("one"))
		assert.Equal(s, "a=RolledBack", s.sync(asking("two fails in a"), propagate.SyncOptions{Wait: time.Minute}))
		s.sync(asking("one"), propagate.SyncOptions{})
		assert.Contains(s, s.report.Warnings[0], "does not wait")
	})
}
