package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestKeptCopiesAreReleased(t *testing.T) {
	desired := desire(t, configMap)
	live, _ := written(desired)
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
		{"kustomize.toolkit.fluxcd.io/prune", "disabled", []decide.Op{release, release, remove}},
	} {
		for i, cause := range []decide.Cause{decide.Deselection, decide.Pruning, decide.Deletion} {
			assert.Equal(t, c.want[i], policy.Remove(desired.Ref, with(live, "metadata annotations "+c.key, c.value), cause).Op, c)
		}
	}
}

func TestProtects(t *testing.T) {
	const set = "metadata labels fedsync.io/set"
	container, _ := written(desire(t, namespace))
	container = with(container, set, "mine")
	ours, _ := written(desire(t, configMap))
	unmarked := fixture.Object(t, configMap)
	kept := with(unmarked, "metadata annotations fedsync.io/keep", "true")
	for name, c := range map[string]struct {
		obj  *unstructured.Unstructured
		want bool
	}{
		"in the container's set": {with(ours, set, "mine"), false},
		"in another set":         {with(ours, set, "other"), true},
		"in no set":              {ours, true},
		"another owner's":        {with(with(ours, set, "mine"), "metadata labels fedsync.io/owner", "rival"), true},
		"ignored":                {with(with(ours, set, "mine"), "metadata labels fedsync.io/ignore", "true"), true},
		"KubeFed's":              {with(unmarked, "metadata labels kubefed.io/managed", "true"), true},
		"kept":                   {kept, true},
		"released":               {with(unmarked, "metadata managedFields", []any{map[string]any{"manager": "fedsync"}}), true},
		"unmarked":               {unmarked, false},
		"with inherited labels":  {with(unmarked, "metadata labels fedsync.io/owner", "rival"), false},
		"made by a controller":   {with(kept, "metadata ownerReferences", []any{map[string]any{"name": "parent"}}), false},
		"already going":          {deleting(ours), false},
	} {
		assert.Equal(t, c.want, policy.Protects(c.obj, container, decide.Deletion), name)
	}
}

func TestWhatRemovalsWaitFor(t *testing.T) {
	failed := func(reason string) outcome.Outcome { return outcome.Fail(&outcome.Fault{Reason: reason}) }
	terminating := outcome.Outcome{Action: outcome.Deleted, Reason: outcome.Terminating}
	const waiting, suspended, wave = outcome.RemovalWaiting, outcome.Suspended, outcome.WaveWaiting
	for _, c := range []struct {
		result outcome.Outcome
		// The reasons with which pruning waits for a write, and later stages for a removal.
		pruning, despiteFailures, afterCustomResource, afterWorkload string
	}{
		{outcome.Outcome{Action: outcome.Updated}, "", "", "", ""},
		{outcome.Skip(outcome.Held, ""), "", "", "", ""},
		{outcome.Skip(outcome.Ignored, ""), "", "", "", ""},
		{failed(outcome.Invalid), waiting, "", waiting, waiting},
		{failed(outcome.Unhealthy), waiting, "", waiting, waiting},
		{terminating, waiting, "", waiting, ""},
		{outcome.Skip(suspended, ""), suspended, "", suspended, ""},
		{outcome.Skip(wave, ""), wave, wave, wave, ""},
	} {
		var ref federate.Ref
		assert.Equal(t, c.pruning, policy.PruningWaitsFor(ref, c.result).Reason, c)
		assert.Equal(t, c.despiteFailures, decide.Policy{PruneDespiteFailures: true}.PruningWaitsFor(ref, c.result).Reason, c)
		assert.Equal(t, c.afterCustomResource, decide.DeletionWaitsFor(ref, decide.CustomResources, c.result).Reason, c)
		assert.Equal(t, c.afterWorkload, decide.DeletionWaitsFor(ref, decide.Workloads, c.result).Reason, c)
		assert.Empty(t, decide.DeletionWaitsFor(ref, decide.Referents, c.result).Reason, c)
	}
	asked, broken := decide.Wait{Reason: suspended, Message: "a"}, decide.Wait{Reason: waiting, Message: "b"}
	assert.Equal(t, broken, asked.Or(broken))
	assert.Equal(t, broken, broken.Or(asked).Or(decide.Wait{}))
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
