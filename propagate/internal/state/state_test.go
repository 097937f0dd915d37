package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

const (
	onProd     = "{clusterSelector: {matchLabels: {tier: prod}}}"
	onProdOrQA = "{clusterSelector: {matchExpressions: [{key: tier, operator: In, values: [prod, qa]}]}}"
	onGold     = "{clusterSelector: {matchLabels: {tier: gold}}}"
	byName     = "{clusters: [{name: eu}]}"
	nowhere    = "{clusters: []}"
	// These two stand for no placement, and for an object that has left the bundle.
	held, pruned = "{}", ""

	none state.Phase = 0
)

var (
	ref        = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "it"}
	it         = state.Copy{Ref: ref, Cluster: "eu"}
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

// placed returns the object with a placement, in a FederatedNamespace if that is given one.
func placed(t *testing.T, placement, namespace string) []*federate.Resource {
	const form = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %s, namespace: shop}, spec: {placement: %s}}\n"
	if placement == pruned {
		return nil
	}
	manifest := fmt.Sprintf(form, "ConfigMap", "it", placement)
	if namespace != "" {
		manifest += fmt.Sprintf(form, "Namespace", "shop", namespace)
	}
	resources, err := federate.Load(fixture.Objects(t, manifest), federate.Options{})
	require.NoError(t, err)
	return resources[:1]
}

func factsOf(resources []*federate.Resource, tier string) state.Facts {
	return state.Facts{Resources: resources, Clusters: []federate.Cluster{{Name: "eu", Labels: map[string]string{"tier": tier}}}, Ready: sets.New("eu")}
}

func TestOnlyWhatAnEditItselfDeselectsIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, namespace, tier string
		phase, want                    state.Phase
	}{
		"a narrower selector":                     {before: onProd, after: onGold, tier: "prod", want: state.Leaving},
		"a shorter list":                          {before: byName, after: nowhere, tier: "prod", want: state.Leaving},
		"from a list to a selector":               {before: byName, after: onGold, tier: "prod", want: state.Leaving},
		"leaving the bundle":                      {before: onProd, after: pruned, tier: "prod", want: state.Leaving},
		"a new label":                             {before: onProd, after: onProd, tier: "prdo", want: state.Placed},
		"a new label, and a wider selector":       {before: onProd, after: onProdOrQA, tier: "prdo", want: state.Placed},
		"a new label, and leaving the bundle":     {before: onProd, after: pruned, tier: "prdo", want: state.Placed},
		"a narrower namespace":                    {before: onProd, after: onProd, namespace: nowhere, tier: "prod", want: state.Placed},
		"a narrower namespace and wider selector": {before: onProd, after: onProdOrQA, namespace: nowhere, tier: "prod", want: state.Placed},
		"a narrower namespace, with a list":       {before: byName, after: byName, namespace: nowhere, tier: "prod", want: state.Placed},
		"a hold, and a wider selector":            {before: onProd, after: onProdOrQA, tier: "prdo", phase: state.Held, want: state.Held},
		"a hold, and a list without the cluster":  {before: onProd, after: nowhere, tier: "prdo", phase: state.Held, want: state.Leaving},
		"a hold, and the label mended":            {before: onProd, after: onProd, tier: "prod", phase: state.Held, want: state.Placed},
		"a found copy, and any edit":              {before: onProd, after: nowhere, tier: "prod", phase: state.Found, want: state.Found},
		"a cleared removal, placed again":         {before: onProd, after: onProd, tier: "prod", phase: state.Leaving, want: state.Placed},
		"a cleared removal, and no placement":     {before: onProd, after: held, tier: "prod", phase: state.Leaving, want: state.Placed},
	} {
		for _, isRestart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart ", isRestart), func(t *testing.T) {
				earlier := placed(t, c.before, "")
				s, _ := state.State{}.Next(factsOf(earlier, "prod"))
				if c.phase != none {
					s.Objects[ref].Phases["eu"] = c.phase
				}
				facts := factsOf(placed(t, c.after, c.namespace), c.tier)
				// Another cluster keeps each selector from matching none.
				facts.Clusters = append(facts.Clusters, federate.Cluster{Name: "other", Labels: map[string]string{"tier": "gold"}})
				if !isRestart {
					facts.Previous = func(federate.Ref) *federate.Resource { return earlier[0] }
				}
				next, uncleared := s.Next(facts)
				assert.Equal(t, string(c.want), string(next.Objects[ref].Phases["eu"]))

				facts.Previous = nil
				again, stillUncleared := next.Next(facts)
				assert.False(t, again.NeedsSaving(next), "a second look changes nothing")
				assert.Equal(t, uncleared, stillUncleared)
			})
		}
	}
}

func TestAFunctionsEditIsKnownOnlyInMemory(t *testing.T) {
	deciding := func(decision federate.Decision) []*federate.Resource {
		resource, err := federate.New(fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop}}"),
			federate.Spec{Placement: federate.DecidedBy(func(federate.Cluster) federate.Decision { return decision })}, federate.Options{})
		require.NoError(t, err)
		return []*federate.Resource{resource}
	}
	s, _ := state.State{}.Next(factsOf(deciding(federate.Place), ""))
	facts := factsOf(deciding(federate.Remove), "")
	_, uncleared := s.Next(facts)
	assert.Len(t, uncleared, 1)
	facts.Previous = func(federate.Ref) *federate.Resource { return deciding(federate.Place)[0] }
	_, uncleared = s.Next(facts)
	assert.Empty(t, uncleared)
}

func TestFindingsAndVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		phase, verdict, want state.Phase
		gone, found          bool
	}{
		"never placed":            {},
		"found":                   {found: true, want: state.Found},
		"gone":                    {phase: state.Leaving, gone: true},
		"cleared":                 {phase: state.Placed, verdict: state.Leaving, want: state.Leaving},
		"held":                    {phase: state.Placed, verdict: state.Held, want: state.Held},
		"a hold is confirmed":     {phase: state.Held, verdict: state.Leaving, want: state.Leaving},
		"a found one is too":      {phase: state.Found, verdict: state.Leaving, want: state.Leaving},
		"a clearance is not lost": {phase: state.Leaving, verdict: state.Held, want: state.Leaving},
	} {
		t.Run(name, func(t *testing.T) {
			s := state.State{
				Objects: map[federate.Ref]state.Object{ref: {Placement: "selector:tier=prod", Phases: map[string]state.Phase{"eu": c.phase, "left": state.Placed}}},
				Entries: map[state.Copy]version.Entry{it: {}},
			}
			facts := factsOf(placed(t, onProd, ""), "prdo")
			facts.Verdicts = map[state.Copy]state.Phase{it: c.verdict}
			if c.gone {
				facts.Gone = sets.New(it)
			}
			if c.found {
				facts.Found = sets.New(it)
			}
			next, _ := s.Next(facts)
			assert.Equal(t, c.want, next.Objects[ref].Phases["eu"])
			assert.Equal(t, c.want != none, len(next.Entries) == 1, "an entry goes with its phase")
			assert.NotContains(t, next.Clusters(), "left", "a cluster that has left is forgotten")
			facts.KeepsMissing = true
			next, _ = s.Next(facts)
			assert.Contains(t, next.Clusters(), "left", "one that may come back stays listed")
		})
	}
}

func TestAClusterThatIsNotReadyIsNotListed(t *testing.T) {
	facts := factsOf(placed(t, onProd, ""), "prod")
	facts.Ready = nil
	next, _ := state.State{}.Next(facts)
	assert.Empty(t, next.Clusters())
}

func TestJudge(t *testing.T) {
	const P, H, F = state.Placed, state.Held, state.Found
	in := func(cluster string, phase state.Phase) state.Removal {
		return state.Removal{Copy: state.Copy{Cluster: cluster}, Phase: phase}
	}
	eu, us := in("eu", P), in("us", P)
	for name, c := range map[string]struct {
		removals []state.Removal
		spent    int
		want     string
	}{
		"at the limit":                   {removals: []state.Removal{eu, us}, want: "LL"},
		"past it, none goes":             {removals: []state.Removal{eu, eu, us}, want: "HHH"},
		"earlier removals count":         {removals: []state.Removal{eu, us}, spent: 1, want: "HH"},
		"a hold catches later ones":      {removals: []state.Removal{in("eu", H), eu, us}, want: "HHL"},
		"a found copy holds only itself": {removals: []state.Removal{in("eu", F), eu, eu}, want: "FLL"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, string(state.Budget{Limit: 2}.Judge(c.removals, c.spent)))
		})
	}
}

func TestOnlyRecentClearancesAreSpent(t *testing.T) {
	clearances := []state.Clearance{{Cluster: "eu", At: 39, Count: 1}, {Cluster: "eu", At: 40, Count: 2}, {Cluster: "us", At: 99, Count: 4}}
	assert.Equal(t, 6, state.Budget{Window: time.Minute}.Spent(clearances, time.Unix(100, 0)))
}
