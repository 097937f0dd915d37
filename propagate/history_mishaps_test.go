package propagate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
)

const onAOrB = "placement: {clusterSelector: {matchExpressions: [{key: name, operator: In, values: [a, b]}]}}"

func placedWebAt(version, spec string) string {
	return strings.Replace(federatedDeployment("web", spec), "'1'", "'"+version+"'", 1)
}

func (s *stage) webVersions() string {
	var versions []string
	for _, member := range s.members {
		versions = append(versions, s.version(member.Name, webRef))
	}
	return strings.Join(versions, " ")
}

func (s *stage) goBack(opts propagate.RollbackOptions) error {
	opts.Set = "shop"
	_, err := s.RollBack(s.Context(), opts)
	return err
}

func TestARollbackKeepsTheGuardsOfOtherRemovals(t *testing.T) {
	limited := withRollback
	limited.MaxRemovals = new(int)
	withHistory(t, "ab", func(s *stage, restart func()) {
		s.sync(placedWebAt("1", onAOrB), limited)
		s.members[1].Labels = map[string]string{"name": "typo"}
		restart()
		for range 2 {
			s.sync(placedWebAt("2 fails in a", onAOrB)+named("new"), limited)
			assert.Equal(s, "1 1", s.webVersions())
			assert.Empty(s, s.holders(namedRef("new")))
		}
	})
	withHistory(t, "ab", func(s *stage, restart func()) {
		s.sync(placedWebAt("1", onAOrB), wholeSet)
		s.sync(placedWebAt("2", onAOrB), wholeSet)
		s.members[0].Labels = nil
		s.members[1].Labels = nil
		restart()
		require.ErrorContains(s, s.goBack(propagate.RollbackOptions{}), "check the clusters' labels")
		assert.Equal(s, "Succeeded() Succeeded()", s.revisions())

		s.members[0].Labels = map[string]string{"name": "a"}
		restart()
		require.NoError(s, s.goBack(propagate.RollbackOptions{StrictLabels: true}))
		assert.Equal(s, "1 2", s.webVersions())
	})
}

func TestARollbackSparesWhatTheHistoryHasMissed(t *testing.T) {
	t.Run("a wider placement", func(t *testing.T) {
		withHistory(t, "ab", func(s *stage, _ func()) {
			s.sync(placedWebAt("1", "placement: {clusters: [{name: a}]}"), wholeSet)
			s.hub.TakeDown()
			s.sync(placedWebAt("1", onAOrB)+password("x"), wholeSet)
			s.hub.Resume()
			s.sync(placedWebAt("2 fails in a", onAOrB)+password("x"), withRollback)
			assert.Equal(s, "1 1 ab", s.webVersions()+" "+s.holders(passwordRef))
		})
	})
	t.Run("a new label", func(t *testing.T) {
		withHistory(t, "ab", func(s *stage, restart func()) {
			s.sync(placedWebAt("1", onAOrB), withRollback)
			s.members[1].Labels = map[string]string{"name": "bee"}
			restart()
			s.sync(placedWebAt("2 fails in a", strings.Replace(onAOrB, "b]", "b, bee]", 1)), withRollback)
			assert.Equal(s, "1 1", s.webVersions())
		})
	})
	t.Run("all that came before it", func(t *testing.T) {
		onStage(t, "ab", func(s *stage) {
			s.install(webAt("1") + named("other"))
			s.restart(propagate.Options{History: newHistory(s)})
			s.sync(named("other"), propagate.SyncOptions{Wait: time.Minute})
			s.sync(webAt("2 fails in a")+named("other"), withRollback)
			assert.Equal(s, "1 1", s.webVersions())
		})
	})
}

func TestASlipDoesNotBecomeStable(t *testing.T) {
	limited := withRollback
	limited.MaxRemovals = new(int)
	for placement, opts := range map[string]propagate.SyncOptions{
		"placement: {clusterSelector: {matchLabels: {name: typo}}}": wholeSet,
		"placement: {clusters: [{name: a}]}":                        limited,
	} {
		withHistory(t, "ab", func(s *stage, _ func()) {
			s.sync(placedWebAt("1", onAOrB)+named("other"), opts)
			s.sync(placedWebAt("1", placement)+named("other"), opts)
			s.sync(placedWebAt("2 fails in a", onAOrB)+named("other"), withRollback)
			assert.Equal(s, "1 1", s.webVersions())
			assert.Regexp(s, `^Succeeded\S+ Started\S+ RolledBack\S+$`, s.revisions())
		})
	}
}

func TestACallForOtherObjectsApprovesNothing(t *testing.T) {
	withHistory(t, "ab", func(s *stage, _ func()) {
		held := stopsAfterA
		held.Prune = false
		s.sync(webAt("1"), wholeSet)
		s.sync(webAt("2"), held)
		s.sync(named("other"), propagate.SyncOptions{Wait: time.Minute})
		s.remove("b", webRef)
		s.sync(webAt("2"), held)
		assert.Equal(s, "2 1", s.webVersions())
	})
}

func TestWhatWasRolledBackStaysSoUntilNewContentFollows(t *testing.T) {
	withHistory(t, "ab", func(s *stage, restart func()) {
		release := func(version string) string { return webAt(version) + password("x") }
		s.sync(release("1"), wholeSet)
		s.sync(release("2"), wholeSet)
		require.NoError(s, s.goBack(propagate.RollbackOptions{Wait: time.Minute}))
		for _, opts := range []propagate.SyncOptions{{Prune: true, Wait: time.Minute, Rollback: true}, {Prune: true}, {}} {
			restart()
			s.sync(release("2"), opts)
			assert.Equal(s, "1 1", s.webVersions())
			assert.ErrorContains(s, s.report.Setback, "given up")
			s.sync(password("x"), propagate.SyncOptions{})
		}
		s.sync(release("3"), wholeSet)
		s.sync(release("2"), wholeSet)
		assert.Equal(s, "2 2", s.webVersions())

		require.NoError(s, s.goBack(propagate.RollbackOptions{}))
		s.sync(release("2"), propagate.SyncOptions{Prune: true, Wait: time.Minute, Retry: true})
		s.sync(release("2"), wholeSet)
		assert.Equal(s, "2 2", s.webVersions())
	})
}

func TestARepeatedRollbackFinishesTheFirst(t *testing.T) {
	for to, want := range map[int64]string{0: "2 2 2", 1: "1 1 1"} {
		withHistory(t, "abc", func(s *stage, _ func()) {
			for _, version := range []string{"1", "2", "3"} {
				s.sync(webAt(version), wholeSet)
			}
			s.clusters["c"].TakeDown()
			require.Error(s, s.goBack(propagate.RollbackOptions{To: to, Wait: time.Minute}))
			s.clusters["c"].Resume()
			require.NoError(s, s.goBack(propagate.RollbackOptions{Wait: time.Minute}))
			assert.Equal(s, want, s.webVersions())
		})
	}
}

func TestAHistoryGoesWithTheLastClusterOfItsSet(t *testing.T) {
	withHistory(t, "ab", func(s *stage, _ func()) {
		s.sync(webAt("1")+password("x"), wholeSet)
		for _, cluster := range []string{"a", "b"} {
			assert.NotZero(s, s.storedSecrets())
			_, err := s.Delete(s.Context(), nil, propagate.DeleteOptions{Set: "shop", Prune: true, Clusters: []string{cluster}})
			require.NoError(s, err)
		}
		assert.Zero(s, s.storedSecrets())
	})
}
