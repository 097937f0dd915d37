package annotation_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

func TestHoldingNext(t *testing.T) {
	a, only := []string{"a"}, sets.New("a")
	listed := annotation.Holding{Clusters: a, Placement: "p"}
	leaving := annotation.Holding{Clusters: a, Leaving: a, Placement: "p"}
	found := annotation.Holding{Clusters: a, Found: a, Placement: "p"}
	empty := annotation.Holding{Clusters: []string{}, Placement: "p"}
	for name, c := range map[string]struct {
		before, want annotation.Holding
		decision     federate.Decision
		facts        annotation.Facts
		unapproved   []string
	}{
		"placing lists a cluster":           {decision: federate.Place, want: listed},
		"placing again cancels a removal":   {before: leaving, decision: federate.Place, want: listed},
		"a hold cancels a removal":          {before: leaving, decision: federate.Hold, want: listed},
		"a hold lists nothing":              {decision: federate.Hold, want: empty},
		"never placed":                      {decision: federate.Remove, want: empty},
		"deselected from outside":           {before: listed, decision: federate.Remove, want: listed, unapproved: a},
		"deselected under KubeFed":          {before: annotation.Holding{Clusters: a}, decision: federate.Remove, want: listed, unapproved: a},
		"deselected by its author":          {before: annotation.Holding{Clusters: a, Placement: "old"}, decision: federate.Remove, want: leaving},
		"approved":                          {before: listed, decision: federate.Remove, facts: annotation.Facts{Approved: only}, want: leaving},
		"an approval lasts":                 {before: leaving, decision: federate.Remove, want: leaving},
		"gone":                              {before: leaving, decision: federate.Remove, facts: annotation.Facts{Gone: only}, want: empty},
		"a sighted copy still needs review": {before: empty, decision: federate.Remove, facts: annotation.Facts{Sighted: only}, want: found, unapproved: a},
		"an edit clears no found copy":      {before: annotation.Holding{Clusters: a, Found: a, Placement: "old"}, decision: federate.Remove, want: found, unapproved: a},
		"placing makes a found copy ours":   {before: found, decision: federate.Place, want: listed},
	} {
		t.Run(name, func(t *testing.T) {
			c.facts.Decisions, c.facts.Placement = map[string]federate.Decision{"a": c.decision}, "p"
			next, unapproved := c.before.Next(c.facts)
			assert.Equal(t, c.want.String(), next.String())
			assert.Equal(t, c.unapproved, unapproved)
		})
	}
	next, _ := listed.Next(annotation.Facts{Placement: "p"})
	assert.True(t, next.Has("a"), "a cluster that has left stays listed")
}

func TestHoldingFormat(t *testing.T) {
	const value = `{"clusters":["a","b,\"c"],"leaving":["a"],"found":["a"],"placement":"0123456789abcdef"}`
	obj := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"clusters": []any{map[string]any{"name": "z"}, "garbled"}}}}
	obj.SetAnnotations(map[string]string{"fedsync.io/clusters": value})
	holding, stored := annotation.HoldingOf(obj)
	assert.True(t, stored)
	assert.True(t, holding.Has(`b,"c`))
	assert.Equal(t, value, holding.String())

	for _, garbled := range []string{"", "{}", "null", "[1"} {
		obj.SetAnnotations(map[string]string{annotation.Clusters: garbled})
		holding, stored = annotation.HoldingOf(obj)
		assert.False(t, stored, garbled)
		assert.Equal(t, annotation.Holding{Clusters: []string{"z"}}, holding, garbled)
	}
}

func TestLists(t *testing.T) {
	assert.True(t, annotation.Lists("a, b", "b"))
	assert.True(t, annotation.Lists("a,b", "a,b"))
	assert.False(t, annotation.Lists("ab", "a"))
	assert.False(t, annotation.Lists("", "a"))
}

func TestDeleteOptions(t *testing.T) {
	for value, want := range map[string]propagate.DeleteOptions{
		`{"propagationPolicy":"Foreground","gracePeriodSeconds":3}`: {PropagationPolicy: new(metav1.DeletePropagationForeground), GracePeriodSeconds: new(int64(3))},
		`{"orphanDependents":true,"dryRun":["All"]}`:                {PropagationPolicy: new(metav1.DeletePropagationOrphan)},
	} {
		got, err := annotation.DeleteOptions(map[string]string{annotation.DeleteOption: value})
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := annotation.DeleteOptions(map[string]string{annotation.DeleteOption: "{"})
	require.ErrorContains(t, err, annotation.DeleteOption)
	got, err := annotation.DeleteOptions(map[string]string{annotation.DeleteOption: "{", annotation.Orphan: "true"})
	require.NoError(t, err)
	assert.True(t, got.Release)
}
