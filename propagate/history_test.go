package propagate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var (
	wholeSet    = propagate.SyncOptions{Prune: true, Wait: time.Minute}
	stopsAfterA = propagate.SyncOptions{Prune: true, Wait: time.Minute, Waves: firstIsA, Pacing: federate.Pacing{StopAfterWave: 1}}
	passwordRef = federate.Ref{Kind: "Secret", Namespace: "shop", Name: "password"}
	migrateRef  = federate.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}
)

func password(value string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: shop}, stringData: {value: " + value + "}}\n"
}

func migrationAt(version string) string {
	return "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: shop, annotations: {helm.sh/hook: pre-upgrade}}, spec: {template: {spec: {nodeName: '" + version + "'}}}}\n"
}

func newHistory(s *stage) version.History {
	history, err := version.NewMemoryHistory(version.HistoryOptions{})
	require.NoError(s, err)
	return history
}

// withHistory keeps the history and the records on a hub, and gives the test a way to start a new process.
func withHistory(t *testing.T, letters string, test func(s *stage, restart func())) {
	onStage(t, letters, func(s *stage) {
		s.hub = fakecluster.New(fakecluster.Options{Namespaces: []string{"history"}})
		history, err := version.NewSecretHistory(s.hub.Client(), "history", version.HistoryOptions{})
		require.NoError(s, err)
		opts := propagate.Options{History: history, Tracker: version.NewMemory()}
		s.restart(opts)
		test(s, func() { s.restart(opts) })
	})
}

// revisions returns each one's outcome, with the clusters that have it.
func (s *stage) revisions() string {
	all, err := s.History(s.Context(), propagate.HistoryOptions{Set: "shop"})
	require.NoError(s, err)
	var words []string
	for _, revision := range all {
		words = append(words, fmt.Sprintf("%s(%s)", revision.Outcome, strings.Join(revision.Clusters, "")))
	}
	return strings.Join(words, " ")
}

func (s *stage) remove(cluster string, ref federate.Ref) {
	require.NoError(s, s.api(cluster, ref).Delete(s.Context(), ref.Name, metav1.DeleteOptions{}))
}

func (s *stage) storedSecrets() int {
	list, err := s.hub.DirectClient().Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	return len(list.Items)
}

func TestAClusterThatWaitsIsKeptAtTheStableRevision(t *testing.T) {
	withHistory(t, "abcd", func(s *stage, restart func()) {
		s.sync(webAt("1")+named("old")+password("one"), wholeSet)
		next := webAt("2") + named("new") + password("two")
		s.sync(next, stopsAfterA)
		s.patch("b", webRef, `{"spec":{"template":{"spec":{"nodeName":"tampered"}}}}`)
		for _, ref := range []federate.Ref{webRef, namedRef("old"), passwordRef} {
			s.remove("c", ref)
			s.remove("d", ref)
		}
		restart()
		s.sync(next, stopsAfterA)
		assert.Equal(s, "Succeeded(bcd) Started(a)", s.revisions())
		assert.Equal(s, "bcd a", s.holders(namedRef("old"))+" "+s.holders(namedRef("new")))
		assert.Contains(s, s.report.Warnings, "Deployment.apps/shop/web in b was restored from the history, since the rollout has not reached it")

		s.sync(next, stopsAfterA)
		assert.Empty(s, s.takeLog())
		s.sync(next, propagate.SyncOptions{Prune: true, Wait: time.Minute, Waves: firstIsA})
		assert.Equal(s, "Succeeded() Succeeded(abcd)", s.revisions())
		assert.Empty(s, s.holders(namedRef("old")))
	})
}

func TestNothingWaitsForACopyThatOnlyAnOvertakenRevisionHad(t *testing.T) {
	const onlyInA = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: new, namespace: shop}, spec: {placement: {clusters: [{name: a}]}}}\n"
	withHistory(t, "ab", func(s *stage, _ func()) {
		s.sync(webAt("1")+named("old"), wholeSet)
		s.sync(webAt("2")+named("new"), stopsAfterA)
		s.remove("b", webRef)
		s.sync(webAt("3")+onlyInA, stopsAfterA)
		assert.Equal(s, "1", s.version("b", webRef), "what it had is restored all the same")
		var waiting []string
		for _, result := range s.report.Results {
			if !result.Done() {
				waiting = append(waiting, result.Cluster+" "+result.Ref.Name)
			}
		}
		assert.Equal(s, []string{"b web", "b old"}, waiting)
		assert.Equal(s, "a", s.holders(namedRef("new")))
	})
}

func TestAFailedRevisionIsNotTriedAgainUnlessSomeoneAsks(t *testing.T) {
	withHistory(t, "ab", func(s *stage, restart func()) {
		s.install(webAt("1") + migrationAt("1"))
		bad := webAt("2 fails in b") + migrationAt("2")
		s.sync(bad, withRollback)
		assert.Equal(s, "1 1", s.version("a", webRef)+" "+s.version("b", webRef))
		assert.Equal(s, "2", s.version("a", migrateRef), "the first migration has run again")
		assert.Equal(s, "Succeeded(ab) RolledBack()", s.revisions())

		restart()
		s.takeLog()
		report, err := s.Sync(s.Context(), fixture.Resources(s, bad), withRollback)
		assert.ErrorContains(s, err, "given up for revision 1")
		assert.ErrorContains(s, err, "web in b")
		assert.False(s, report.Done())
		assert.Empty(s, s.takeLog())

		again := withRollback
		again.Retry = true
		s.sync(bad, again)
		assert.Contains(s, s.takeLog(), "0s a update web")
		s.sync(webAt("3"), withRollback)
		assert.Equal(s, "Succeeded() RolledBack() Succeeded(ab)", s.revisions())
	})
}

func TestALaterCallUndoesAnInterruptedOne(t *testing.T) {
	for name, interruptAfter := range map[string]time.Duration{"in the rollout": 15 * time.Second, "in the rollback": 21 * time.Second} {
		t.Run(name, func(t *testing.T) {
			withHistory(t, "ab", func(s *stage, restart func()) {
				s.install(webAt("1"))
				time.AfterFunc(19*time.Second, s.clusters["a"].Freeze)
				ctx, cancel := context.WithTimeout(s.Context(), interruptAfter)
				defer cancel()
				_, err := s.Sync(ctx, fixture.Resources(s, webAt("2 fails in b")+named("new")), withRollback)
				require.Error(s, err)
				s.pass(time.Minute)
				s.clusters["a"].Resume()
				require.Equal(s, "2 fails in b", s.version("a", webRef))

				restart()
				report, err := s.RollBack(s.Context(), propagate.RollbackOptions{Set: "shop", Wait: time.Minute})
				require.NoError(s, err)
				assert.True(s, report.Done())
				assert.Equal(s, "Succeeded() RolledBack() Succeeded(ab)", s.revisions())
				assert.Empty(s, s.holders(namedRef("new")))
			})
		})
	}
}

func TestARevisionIsStableOnceTheNextCallFindsItHealthy(t *testing.T) {
	withHistory(t, "ab", func(s *stage, _ func()) {
		s.sync(webAt("1"), propagate.SyncOptions{})
		_, err := s.RollBack(s.Context(), propagate.RollbackOptions{Set: "shop"})
		assert.ErrorContains(s, err, "no earlier revision is known to have been healthy")
		_, err = s.RollBack(s.Context(), propagate.RollbackOptions{Set: "shop", To: 7})
		assert.ErrorIs(s, err, version.ErrNoRevision)
		s.pass(time.Minute)
		s.sync(webAt("2"), propagate.SyncOptions{})
		assert.Equal(s, "Succeeded() Started(ab)", s.revisions())
	})
}

func TestACallThatDoesNotPruneKeepsTheRestInItsRevision(t *testing.T) {
	withHistory(t, "a", func(s *stage, _ func()) {
		s.install(webAt("1") + named("first"))
		s.install(named("second"))
		s.install(webAt("2") + named("first") + named("third"))
		_, err := s.RollBack(s.Context(), propagate.RollbackOptions{Set: "shop"})
		require.NoError(s, err)
		assert.Equal(s, "1 a a ", strings.Join([]string{s.version("a", webRef), s.holders(namedRef("first")), s.holders(namedRef("second")), s.holders(namedRef("third"))}, " "))
	})
}

func TestAnUnchangedCallWritesNoHistoryAndADeletionLeavesNone(t *testing.T) {
	withHistory(t, "a", func(s *stage, restart func()) {
		manifest := webAt("1") + password("one")
		s.install(manifest)
		digest := s.report.Digest
		s.hub.TakeRequests()
		restart()
		s.install(manifest)
		assert.Equal(s, digest, s.report.Digest)
		assert.False(s, slices.ContainsFunc(s.hub.TakeRequests(), fakecluster.Request.Writes))

		_, err := s.Delete(s.Context(), fixture.Resources(s, password("one")), propagate.DeleteOptions{Set: "shop"})
		require.NoError(s, err)
		s.sync(webAt("2 fails in a"), withRollback)
		assert.Empty(s, s.holders(passwordRef), "a rollback has brought a deleted object back")

		_, err = s.Delete(s.Context(), fixture.Resources(s, manifest), propagate.DeleteOptions{Set: "shop"})
		require.NoError(s, err)
		assert.Zero(s, s.storedSecrets())
	})
}

func TestAHistoryThatHasMissedARevisionIsNoGuide(t *testing.T) {
	withHistory(t, "ab", func(s *stage, _ func()) {
		s.install(webAt("1"))
		s.hub.TakeDown()
		s.install(webAt("2"))
		assert.ErrorContains(s, s.report.HistoryErr, "the history cannot be read")
		s.hub.Resume()

		s.sync(webAt("3 fails in a"), withRollback)
		assert.Equal(s, "2 2", s.version("a", webRef)+" "+s.version("b", webRef))
		assert.Contains(s, s.report.Warnings[0], "content that the history lacks")
	})
}

func TestAPlacementFunctionIsNotStored(t *testing.T) {
	withHistory(t, "a", func(s *stage, _ func()) {
		placement := federate.DecidedBy(func(federate.Cluster) federate.Decision { return federate.Place })
		resource, err := federate.New(fixture.Object(s, named("config")), federate.Spec{Placement: placement}, federate.Options{})
		require.NoError(s, err)
		report, err := s.Sync(s.Context(), []*federate.Resource{resource}, propagate.SyncOptions{Set: "shop"})
		require.NoError(s, err)
		assert.ErrorContains(s, report.HistoryErr, "no later process can repair with it or go back to it: ConfigMap/shop/config: its placement is a function")
	})
}
