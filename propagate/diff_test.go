package propagate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
)

// diffs returns the changes of the latest sync, by object.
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

func TestTheDiffOfASyncHidesASecret(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		for _, value := range []string{"aHVudGVyMg==", "aHVudGVyMw=="} {
			s.sync("{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: shop}, data: {key: "+value+"}}", propagate.SyncOptions{Diffs: true})
			require.NotNil(s, s.report.Results[0].Diff)
			assert.NotContains(s, fmt.Sprint(*s.report.Results[0].Diff), "aHVudGVy")
		}
	})
}
