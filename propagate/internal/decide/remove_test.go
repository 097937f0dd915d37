package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestKeptCopiesAreReleased(t *testing.T) {
	live, _ := written(desire(t, configMap))
	const release, remove = decide.Release, decide.Delete
	for _, c := range []struct {
		key, value string
		// want is for deselection, pruning and deletion.
		want []decide.Op
	}{
		{"fedsync.io/keep", "false", []decide.Op{remove, remove, remove}},
		{"fedsync.io/keep", "true", []decide.Op{release, release, release}},
		{"helm.sh/resource-policy", "keep", []decide.Op{release, release, release}},
		{"argocd.argoproj.io/sync-options", "Prune=false", []decide.Op{release, release, remove}},
		{"kustomize.toolkit.fluxcd.io/prune", "disabled", []decide.Op{release, release, release}},
		{"argocd.argoproj.io/sync-options", "Delete=false", []decide.Op{release, remove, release}},
	} {
		for i, cause := range []decide.Cause{decide.Deselection, decide.Pruning, decide.Deletion} {
			assert.Equal(t, c.want[i], policy.Remove(removalOf(with(live, "metadata annotations "+c.key, c.value), cause)).Op, c)
		}
	}
}

func TestRemove(t *testing.T) {
	const set, owner = "metadata labels fedsync.io/set", "metadata labels fedsync.io/owner"
	ours, _ := written(desire(t, configMap))
	container, _ := written(desire(t, namespace))
	kept := with(ours, "metadata annotations fedsync.io/keep", "true")
	other := federate.Ref{Kind: "Secret", Namespace: "shop", Name: "other"}
	inSet, cautious, releasing := policy, policy, policy
	inSet.Set, cautious.DeleteContainers, releasing.Release = "mine", false, true

	for name, c := range map[string]struct {
		policy  decide.Policy
		removal decide.Removal
		op      decide.Op
		reason  outcome.Reason
		message string
	}{
		"ours":                {policy, decide.Removal{Live: ours}, decide.Delete, "", ""},
		"absent":              {policy, decide.Removal{}, decide.Skip, outcome.Absent, ""},
		"unread":              {policy, decide.Removal{ReadFault: fault(outcome.Timeout)}, decide.Refuse, outcome.Timeout, ""},
		"unmarked":            {policy, decide.Removal{Live: fixture.Object(t, configMap)}, decide.Skip, outcome.NotOwned, "no owner"},
		"another owner's":     {policy, decide.Removal{Live: with(ours, owner, "rival")}, decide.Skip, outcome.NotOwned, `"rival"`},
		"ignored":             {releasing, decide.Removal{Live: with(ours, "metadata labels fedsync.io/ignore", "true")}, decide.Skip, outcome.Ignored, "marked"},
		"going":               {policy, decide.Removal{Live: deleting(ours)}, decide.Skip, outcome.Terminating, "is being deleted"},
		"released as asked":   {releasing, decide.Removal{Live: deleting(ours)}, decide.Release, "", ""},
		"pruned from its set": {inSet, decide.Removal{Live: with(ours, set, "mine"), Cause: decide.Pruning}, decide.Delete, "", ""},
		"pruned from no set":  {inSet, decide.Removal{Live: ours, Cause: decide.Pruning}, decide.Skip, outcome.NotOwned, "not in the set"},
		"kept by the input":   {policy, decide.Removal{Live: ours, Rendered: kept}, decide.Release, "", "fedsync.io/keep"},
		"container":           {policy, decide.Removal{Live: container}, decide.Delete, "", ""},
		"container, unasked":  {cautious, decide.Removal{Live: container}, decide.Release, "", "others' objects"},
		"container, adopted":  {policy, decide.Removal{Live: with(container, "metadata annotations fedsync.io/adopted", "true")}, decide.Release, "", "adopted"},
		"with a dependent":    {policy, decide.Removal{Live: container, Dependent: other}, decide.Release, "", "would take " + other.String()},
		"with finalized ones": {policy, decide.Removal{Live: container, Finalized: other}, decide.Delete, "", "finalizers, such as those of " + other.String()},
	} {
		if c.removal.Live != nil {
			c.removal.Ref = federate.RefOf(c.removal.Live)
		}
		decision := c.policy.Remove(&c.removal)
		assert.Equal(t, c.op, decision.Op, name)
		assert.Equal(t, c.reason, decision.Reason, name)
		assert.Contains(t, decision.Message, c.message, name)
	}
}

func TestRemoveAgain(t *testing.T) {
	ours, _ := written(desire(t, configMap))
	kept := with(ours, "metadata annotations fedsync.io/keep", "true")
	for name, c := range map[string]struct {
		before, now *unstructured.Unstructured
		op          decide.Op
		conflict    bool
	}{
		"changed":        {ours, with(ours, "data a", "x"), decide.Delete, false},
		"now kept":       {ours, kept, decide.Release, false},
		"no longer kept": {kept, ours, decide.Release, false},
		"given away":     {ours, with(ours, "metadata labels fedsync.io/owner", "rival"), decide.Skip, false},
		"replaced":       {ours, with(ours, "metadata uid", "second"), decide.Skip, true},
	} {
		before := removalOf(c.before, decide.Deletion)
		before.Decision = policy.Remove(before)
		decision, fault := policy.RemoveAgain(before, removalOf(c.now, decide.Deletion))
		assert.Equal(t, c.op, decision.Op, name)
		assert.Equal(t, c.conflict, fault.Is(outcome.Conflict), name)
	}
}

func TestCountsAsAbsent(t *testing.T) {
	for name, c := range map[string]struct {
		removal decide.Removal
		search  outcome.Reason
		want    bool
	}{
		"never placed":         {decide.Removal{}, outcome.KindNotServed, true},
		"may not search":       {decide.Removal{}, outcome.Forbidden, true},
		"the search timed out": {decide.Removal{}, outcome.Timeout, false},
		"on record":            {decide.Removal{History: decide.History{Recorded: true}}, outcome.KindNotServed, false},
		"to be deleted":        {decide.Removal{Cause: decide.Deletion}, outcome.KindNotServed, false},
	} {
		assert.Equal(t, c.want, decide.CountsAsAbsent(&c.removal, fault(c.search)), name)
	}
}

func TestReleasePatchGivesTheReleasedObject(t *testing.T) {
	for _, p := range []decide.Policy{{Owner: "me"}, {Owner: "me", Release: true}, {Owner: "me", Set: "s", KubeFed: true}} {
		live := with(with(p.Declared(desire(t, configMap), nil), "metadata labels a", "b"), "metadata annotations a", "b")
		content, err := live.MarshalJSON()
		require.NoError(t, err)
		patch, err := p.ReleasePatch(live).MarshalJSON()
		require.NoError(t, err)
		patched, err := jsonpatch.MergePatch(content, patch)
		require.NoError(t, err)

		released := p.Released(live)
		assert.Equal(t, fixture.Object(t, string(patched)), released)
		assert.Equal(t, map[string]string{"a": "b"}, released.GetLabels())
		assert.Equal(t, !p.Release, released.GetAnnotations()["fedsync.io/released"] != "", "only what we release by ourselves is taken back")
	}
}

func TestStageOfRemoval(t *testing.T) {
	widget := federate.Ref{Group: "example.com", Kind: "Widget", Name: "one"}
	apiService := func(name string) federate.Ref {
		return federate.Ref{Group: "apiregistration.k8s.io", Kind: "APIService", Name: name}
	}
	for ref, want := range map[federate.Ref]decide.RemovalStage{
		apiService("v1.other.com"):          decide.Interceptors,
		widget:                              decide.CustomResources,
		apiService("v1.example.com"):        decide.Workloads,
		{Group: "apps", Kind: "Deployment"}: decide.Workloads,
		{Kind: "Secret"}:                    decide.Bindings,
		{Kind: "ServiceAccount"}:            decide.Referents,
		{Kind: "Namespace"}:                 decide.Containers,
	} {
		assert.Equal(t, want, decide.StageOfRemoval(ref, []federate.Ref{widget}), ref)
	}
}
