package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate"
)

// syncAsPlanned syncs a manifest of one object, and requires that a dry run foretold the change.
func (s *scene) syncAsPlanned(manifest string) {
	s.Helper()
	before := s.get(manifest)
	plan, err := s.dispatcher().Plan(s.Context(), s.load(manifest), propagate.PlanOptions{DryRun: true})
	require.NoError(s, err)
	s.sync(manifest)
	var foretold string
	if diff := plan.Results[0].Diff; diff != nil {
		foretold = diff.Unified
	}
	require.Equal(s, foretold, propagate.Diff(before, s.get(manifest)).Unified)
	s.requireQuiet(manifest)
}

func TestServiceAccountLeavesWithTheTemplate(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		for _, step := range []struct {
			field string
			want  any
		}{{"serviceAccountName: admin", "admin"}, {"", nil}, {"serviceAccount: one", "one"}, {"serviceAccount: two", "two"}, {"", nil}} {
			s.sync(deployment + "      " + step.field + "\n")
			assert.Equal(s, step.want, at(s.T, s.get(deployment).Object, "/spec/template/spec/serviceAccountName"))
			s.requireQuiet(deployment + "      " + step.field + "\n")
		}
	})
}

func TestApplyWritesWhateverReplaceCan(t *testing.T) {
	t.Parallel()
	repeated := strings.Replace(deployment, "ports:", "env: [{name: A, value: one}, {name: A, value: two}], ports:", 1)
	withAndWithoutRecords(t, func(s *scene) {
		s.sync(repeated)
		s.requireQuiet(repeated)
		for _, next := range []string{strings.Replace(repeated, "two", "three", 1), deployment, repeated} {
			s.syncAsPlanned(next)
		}
		assert.Len(s, at(s.T, s.get(deployment).Object, "/spec/template/spec/containers/0/env"), 2)

		s.knowWidgets()
		s.sync(stream(widgetCRD, strings.Replace(widget, "size: 1", "size: null", 1)))
		s.syncAsPlanned(widget)
		s.syncAsPlanned(strings.Replace(widget, "size: 1", "size: null, colour: null", 1))
		assert.Nil(s, at(s.T, s.get(widget).Object, "/spec/size"))
	})
}

func TestCustomResourceMovesToANewVersion(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.knowWidgets()
		s.sync(stream(widgetCRD, widget))
		_, first, _ := strings.Cut(widgetCRD, "versions:\n")
		second := strings.NewReplacer("name: v1", "name: v2", "size:", "width:").Replace(first)
		moved := strings.NewReplacer("/v1", "/v2", "size: 1", "colour: blue, width: 1").Replace(widget)
		s.sync(stream(strings.Replace(widgetCRD, "storage: true", "storage: false", 1)+second, moved))
		assert.Equal(s, map[string]any{"colour": "blue", "width": int64(1)}, s.get(moved).Object["spec"])

		s.patch(widgetCRD, "{status: {storedVersions: [v2]}}", "status")
		last := strings.Replace(moved, "colour: blue, width: 1", "width: 2", 1)
		s.sync(stream(strings.Replace(widgetCRD, first, second, 1), last))
		assert.Equal(s, map[string]any{"colour": "red", "width": int64(2)}, s.get(last).Object["spec"])
		s.requireQuiet(last)
	})
}

func TestDiffAndApplyAgreeOnAChangeOfMode(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		s.mutateOnCreation(`[{"op":"add","path":"/spec/minReadySeconds","value":77}]`, deployment, "minReadySeconds:77")
		s.sync(deployment + "  progressDeadlineSeconds: 900\n  revisionHistoryLimit: 3\n")
		s.patch(deployment, "[{op: add, path: /spec/template/spec/containers/-, value: {name: proxy, image: proxy}}]")
		for _, rest := range []string{"  progressDeadlineSeconds: 900\n", "  progressDeadlineSeconds: 950\n  paused: true\n", "  progressDeadlineSeconds: 960\n"} {
			s.opts.ServerSideApply = !s.opts.ServerSideApply
			s.syncAsPlanned(deployment + rest)
			assert.EqualValues(s, 10, at(s.T, s.get(deployment).Object, "/spec/revisionHistoryLimit"))
		}
		assert.Nil(s, at(s.T, s.get(deployment).Object, "/spec/paused"))
	})
}
