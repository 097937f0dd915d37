package decide_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestPlace(t *testing.T) {
	const labels, annotations = "metadata labels ", "metadata annotations "
	ours, past := written(desire(t, configMap))
	touched := with(ours, "metadata resourceVersion", "6")
	unmarked, rivals := fixture.Object(t, configMap), with(ours, labels+"fedsync.io/owner", "rival")
	controlled := with(unmarked, "metadata ownerReferences", []any{map[string]any{"kind": "Thing", "name": "a", "controller": true}})
	kubeFeds := with(unmarked, labels+"kubefed.io/managed", "true")
	createOnly := strings.Replace(changed(configMap), "name: it", "name: it, annotations: {fedsync.io/write: create}", 1)
	unowned, anything := decide.Policy{Owner: "me", AdoptUnowned: true}, decide.Policy{Owner: "me", AdoptAny: true}

	for name, c := range map[string]struct {
		policy   decide.Policy
		manifest string
		live     *unstructured.Unstructured
		op       decide.Op
		reason   outcome.Reason
	}{
		"absent":                    {policy, configMap, nil, decide.Create, ""},
		"untouched":                 {policy, configMap, ours, decide.Keep, ""},
		"labelled by its member":    {policy, configMap, with(touched, labels+"a", "b"), decide.Keep, ""},
		"drifted":                   {policy, configMap, with(touched, "data a", "x"), decide.Update, ""},
		"new template":              {policy, changed(configMap), ours, decide.Update, ""},
		"going":                     {policy, configMap, deleting(ours), decide.Skip, outcome.Terminating},
		"ignored":                   {anything, configMap, with(ours, annotations+"fedsync.io/ignore", "true"), decide.Skip, outcome.Ignored},
		"refused to KubeFed":        {anything, configMap, with(ours, labels+"kubefed.io/managed", "false"), decide.Skip, outcome.Ignored},
		"unmarked":                  {policy, configMap, unmarked, decide.Refuse, outcome.NotOwned},
		"unmarked, adopting":        {unowned, configMap, unmarked, decide.Update, outcome.Adopted},
		"another owner's":           {unowned, configMap, rivals, decide.Refuse, outcome.NotOwned},
		"another owner's, adopting": {anything, configMap, rivals, decide.Update, outcome.Adopted},
		"another set's":             {decide.Policy{Owner: "me", Set: "a"}, configMap, with(ours, labels+"fedsync.io/set", "b"), decide.Refuse, outcome.NotOwned},
		"with inherited labels":     {policy, configMap, with(unmarked, labels+"fedsync.io/owner", "me"), decide.Refuse, outcome.NotOwned},
		"controlled":                {unowned, configMap, controlled, decide.Refuse, outcome.NotOwned},
		"KubeFed's":                 {unowned, configMap, kubeFeds, decide.Refuse, outcome.NotOwned},
		"KubeFed's, taking over":    {decide.Policy{Owner: "me", KubeFed: true}, configMap, kubeFeds, decide.Update, outcome.Adopted},
		"released by ourselves":     {policy, configMap, policy.Released(ours), decide.Update, outcome.Adopted},
		"a Namespace that is there": {policy, namespace, fixture.Object(t, namespace), decide.Keep, outcome.Shared},
		"only to be created":        {policy, createOnly, unmarked, decide.Keep, outcome.Shared},
	} {
		decision := c.policy.Place(desire(t, c.manifest), c.live, past)
		assert.Equal(t, c.op, decision.Op, name)
		assert.Equal(t, c.reason, decision.Reason, name)
	}
}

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

func TestOnlyAReaderWithoutASetAcceptsACopyInOne(t *testing.T) {
	desired := desire(t, configMap)
	live, _ := written(desired)
	inSet, reader := with(live, "metadata labels fedsync.io/set", "team"), decide.Policy{Owner: "me", AnySet: true}
	assert.Equal(t, decide.Keep, reader.Place(desired, inSet, decide.History{}).Op)
	assert.Equal(t, decide.Keep, policy.Place(desired, live, decide.History{}).Op)
	assert.Equal(t, decide.Refuse, policy.Place(desired, inSet, decide.History{}).Op)
	assert.Equal(t, decide.Skip, policy.Remove(removalOf(inSet, decide.Deletion)).Op)
}
