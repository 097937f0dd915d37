package propagate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

// diffs returns the changes of the latest sync, by object, in the last cluster that has any.
func (s *stage) diffs() map[string]string {
	all := map[string]string{}
	for _, result := range s.report.Results {
		switch {
		case result.Diff == nil:
		case strings.HasPrefix(result.Diff.Unified, "--- /dev/null"):
			all[result.Ref.Name] = "new"
		case strings.Contains(result.Diff.Unified, "+++ /dev/null"):
			all[result.Ref.Name] = "gone"
		default:
			all[result.Ref.Name] = fmt.Sprint(result.Diff.Changes)
		}
	}
	return all
}

func TestSyncReturnsWhatItHasChanged(t *testing.T) {
	for name, opts := range map[string]propagate.SyncOptions{
		"at once":         {},
		"with a wait":     {Wait: time.Minute},
		"without objects": {Wait: time.Minute, OmitObjects: true},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "a", func(s *stage) {
				s.install(named("same") + named("old") + webAt("1"))
				assert.Empty(s, s.diffs())
				opts.Diffs = true
				opts.Prune = true
				s.sync(named("same")+named("added")+webAt("2"), opts)
				assert.Equal(s, map[string]string{"added": "new", "old": "gone", "web": "[{/spec/template/spec/nodeName 1 2}]"}, s.diffs())
			})
		})
	}
}

func TestAWriteThatFailsItsWaitHasItsDiff(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		s.sync(webAt("fails in a"), propagate.SyncOptions{Diffs: true, Wait: time.Minute})
		assert.Equal(s, map[string]string{"web": "[{/spec/template/spec/nodeName 1 fails in a}]"}, s.diffs())
	})
}

func TestTheDiffOfARollbackIsTheWayBack(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		s.sync(webAt("hangs in a"), propagate.SyncOptions{Diffs: true, Rollback: true, Wait: time.Minute})
		require.Equal(s, "1", s.version("a", webRef))
		assert.Equal(s, map[string]string{"web": "[{/spec/template/spec/nodeName hangs in a 1}]"}, s.diffs())
	})
}

func TestTheDiffOfACopyThatIsWrittenTwiceHasBothChanges(t *testing.T) {
	split := func(version string, weightOfA int) string {
		return fmt.Sprintf(`{apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, metadata: {name: web, namespace: shop},
  spec: {placement: {clusterSelector: {}}, template: {spec: {revisionHistoryLimit: 1, template: {spec: {nodeName: %q}}}}}}
---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: shop},
  spec: {targetKind: FederatedDeployment, totalReplicas: 10, clusters: {a: {weight: %d}, b: {weight: 1}}}}`, version, weightOfA)
	}
	onStage(t, "ab", func(s *stage) {
		s.install(split("1", 1))
		s.sync(split("2", 4), propagate.SyncOptions{Diffs: true, Wait: time.Minute})
		assert.Equal(s, map[string]string{"web": "[{/spec/replicas 5 2} {/spec/template/spec/nodeName 1 2}]"}, s.diffs())
	})
}

func TestARepairOfAWaitingCopyHasItsDiff(t *testing.T) {
	withHistory(t, "ab", func(s *stage, _ func()) {
		s.install(webAt("1"))
		s.patch("b", webRef, `{"spec":{"revisionHistoryLimit":7}}`)
		s.sync(webAt("2"), propagate.SyncOptions{Diffs: true, Waves: firstIsA})
		assert.Equal(s, map[string]string{"web": "[{/spec/revisionHistoryLimit 7 1}]"}, s.diffs())
	})
}

func TestARecreationThatStopsHalfwaySaysThatTheCopyHasGone(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.restart(propagate.Options{Recreate: true})
		s.install(webAt("1"))
		s.clusters["a"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			switch {
			case request.Verb == "update":
				return apierrors.NewInvalid(webRef.GroupKind(), "web", field.ErrorList{field.Invalid(field.NewPath("spec", "selector"), "", "field is immutable")})
			case request.Verb == "create" && !request.DryRun:
				return apierrors.NewForbidden(request.Resource.GroupResource(), "web", assert.AnError)
			}
			return serve()
		})
		s.sync(webAt("2"), propagate.SyncOptions{Diffs: true})
		assert.ErrorContains(s, s.report.Results[0].Err, "was deleted to be recreated")
		assert.Equal(s, map[string]string{"web": "gone"}, s.diffs())
	})
}

func TestTheDiffOfASyncHidesASecret(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		for _, value := range []string{"aHVudGVyMg==", "aHVudGVyMw=="} {
			s.sync("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}, data: {key: "+value+"}}", propagate.SyncOptions{Diffs: true})
			require.NotNil(s, s.report.Results[0].Diff)
			assert.NotContains(s, fmt.Sprint(*s.report.Results[0].Diff), "aHVudGVy")
		}
	})
}
