package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/internal/decide"
)

func TestRepair(t *testing.T) {
	for _, manifest := range []string{configMap, secret} {
		live, past := written(desire(t, manifest))
		drifted := with(with(live, "data a", "eA=="), "metadata resourceVersion", "6")
		remembered := past
		remembered.SecretUID = live.GetUID()
		for name, c := range map[string]struct {
			manifest string
			live     *unstructured.Unstructured
			past     decide.History
			want     bool
		}{
			"drifted":              {manifest, drifted, past, true},
			"deleted":              {manifest, nil, remembered, true},
			"deleted, UID unknown": {manifest, nil, past, manifest != secret},
			"no record":            {manifest, drifted, decide.History{}, false},
			"new revision":         {changed(manifest), live, past, false},
			"deleted and new":      {changed(manifest), nil, remembered, false},
		} {
			assert.Equal(t, c.want, policy.Place(desire(t, c.manifest), c.live, c.past).Repair, "%s: %s", live.GetKind(), name)
		}
	}
}

func TestEmpties(t *testing.T) {
	live, _ := written(desire(t, configMap))
	for name, c := range map[string]struct {
		updated, live *unstructured.Unstructured
		want          bool
	}{
		"the same":       {live, live, false},
		"only a marker":  {live, with(live, "metadata labels fedsync.io/set", "s"), false},
		"gains a label":  {with(live, "metadata labels a", "b"), live, false},
		"loses its data": {with(live, "data", nil), live, true},
		"loses a label":  {live, with(live, "metadata labels a", "b"), true},
	} {
		assert.Equal(t, c.want, decide.Empties(c.updated, c.live), name)
	}
}

func TestLeaveSets(t *testing.T) {
	desired := desire(t, configMap)
	live, _ := written(desired)
	inSet, strict := with(live, "metadata labels fedsync.io/set", "team"), decide.Policy{Owner: "me", LeaveSets: true}
	assert.Equal(t, decide.Keep, policy.Place(desired, inSet, decide.History{}).Op)
	assert.Equal(t, decide.Keep, strict.Place(desired, live, decide.History{}).Op)
	assert.Equal(t, decide.Refuse, strict.Place(desired, inSet, decide.History{}).Op)
	assert.Equal(t, decide.Skip, strict.Remove(desired.Ref, inSet, decide.Deletion).Op)
}
