package holding_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/holding"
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

	none holding.Phase = 0
)

var (
	ref        = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "it"}
	it         = holding.Copy{Ref: ref, Cluster: "eu"}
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

func factsOf(resources []*federate.Resource, tier string) holding.Facts {
	return holding.Facts{Resources: resources, Clusters: []federate.Cluster{{Name: "eu", Labels: map[string]string{"tier": tier}}}, Ready: sets.New("eu")}
}

func TestOnlyWhatAnEditItselfDeselectsIsCleared(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, namespace, tier string
		phase, want                    holding.Phase
	}{
		"a narrower selector":                     {before: onProd, after: onGold, tier: "prod", want: holding.Leaving},
		"a shorter list":                          {before: byName, after: nowhere, tier: "prod", want: holding.Leaving},
		"from a list to a selector":               {before: byName, after: onGold, tier: "prod", want: holding.Leaving},
		"leaving the bundle":                      {before: onProd, after: pruned, tier: "prod", want: holding.Leaving},
		"a new label":                             {before: onProd, after: onProd, tier: "prdo", want: holding.Placed},
		"a new label, and a wider selector":       {before: onProd, after: onProdOrQA, tier: "prdo", want: holding.Placed},
		"a new label, and leaving the bundle":     {before: onProd, after: pruned, tier: "prdo", want: holding.Placed},
		"a narrower namespace":                    {before: onProd, after: onProd, namespace: nowhere, tier: "prod", want: holding.Placed},
		"a narrower namespace and wider selector": {before: onProd, after: onProdOrQA, namespace: nowhere, tier: "prod", want: holding.Placed},
		"a narrower namespace, with a list":       {before: byName, after: byName, namespace: nowhere, tier: "prod", want: holding.Placed},
		"a hold, and a wider selector":            {before: onProd, after: onProdOrQA, tier: "prdo", phase: holding.Held, want: holding.Held},
		"a hold, and a list without the cluster":  {before: onProd, after: nowhere, tier: "prdo", phase: holding.Held, want: holding.Leaving},
		"a hold, and the label mended":            {before: onProd, after: onProd, tier: "prod", phase: holding.Held, want: holding.Placed},
		"a found copy, and any edit":              {before: onProd, after: nowhere, tier: "prod", phase: holding.Found, want: holding.Found},
		"a cleared removal, placed again":         {before: onProd, after: onProd, tier: "prod", phase: holding.Leaving, want: holding.Placed},
		"a cleared removal, and no placement":     {before: onProd, after: held, tier: "prod", phase: holding.Leaving, want: holding.Placed},
	} {
		for _, isRestart := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restart ", isRestart), func(t *testing.T) {
				earlier := placed(t, c.before, "")
				state, _ := holding.State{}.Next(factsOf(earlier, "prod"))
				if c.phase != none {
					state.Objects[ref].Phases["eu"] = c.phase
				}
				facts := factsOf(placed(t, c.after, c.namespace), c.tier)
				// Another cluster keeps each selector from matching none.
				facts.Clusters = append(facts.Clusters, federate.Cluster{Name: "other", Labels: map[string]string{"tier": "gold"}})
				if !isRestart {
					facts.Previous = map[federate.Ref]*federate.Resource{ref: earlier[0]}
				}
				next, uncleared := state.Next(facts)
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
	state, _ := holding.State{}.Next(factsOf(deciding(federate.Place), ""))
	facts := factsOf(deciding(federate.Remove), "")
	_, uncleared := state.Next(facts)
	assert.Len(t, uncleared, 1)
	facts.Previous = map[federate.Ref]*federate.Resource{ref: deciding(federate.Place)[0]}
	_, uncleared = state.Next(facts)
	assert.Empty(t, uncleared)
}

func TestFindingsAndVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		phase, verdict, want holding.Phase
		gone, found          bool
	}{
		"never placed":            {},
		"found":                   {found: true, want: holding.Found},
		"gone":                    {phase: holding.Leaving, gone: true},
		"cleared":                 {phase: holding.Placed, verdict: holding.Leaving, want: holding.Leaving},
		"held":                    {phase: holding.Placed, verdict: holding.Held, want: holding.Held},
		"a hold is confirmed":     {phase: holding.Held, verdict: holding.Leaving, want: holding.Leaving},
		"a found one is too":      {phase: holding.Found, verdict: holding.Leaving, want: holding.Leaving},
		"a clearance is not lost": {phase: holding.Leaving, verdict: holding.Held, want: holding.Leaving},
	} {
		t.Run(name, func(t *testing.T) {
			state := holding.State{
				Objects: map[federate.Ref]holding.Object{ref: {Placement: "selector:tier=prod", Phases: map[string]holding.Phase{"eu": c.phase, "left": holding.Placed}}},
				Entries: map[holding.Copy]version.Entry{it: {}},
			}
			facts := factsOf(placed(t, onProd, ""), "prdo")
			facts.Verdicts = map[holding.Copy]holding.Phase{it: c.verdict}
			if c.gone {
				facts.Gone = sets.New(it)
			}
			if c.found {
				facts.Found = sets.New(it)
			}
			next, _ := state.Next(facts)
			assert.Equal(t, c.want, next.Objects[ref].Phases["eu"])
			assert.Equal(t, c.want != none, len(next.Entries) == 1, "an entry goes with its phase")
			assert.Contains(t, next.Clusters(), "left", "a cluster that has left stays listed")
		})
	}
}

func TestAClusterThatIsNotReadyIsNotListed(t *testing.T) {
	facts := factsOf(placed(t, onProd, ""), "prod")
	facts.Ready = nil
	next, _ := holding.State{}.Next(facts)
	assert.Empty(t, next.Clusters())
}

func TestJudge(t *testing.T) {
	const P, H, F = holding.Placed, holding.Held, holding.Found
	in := func(cluster, namespace string, phase holding.Phase) holding.Removal {
		return holding.Removal{Copy: holding.Copy{Cluster: cluster}, Namespace: namespace, Phase: phase}
	}
	eu, us := in("eu", "", P), in("us", "", P)
	for name, c := range map[string]struct {
		removals []holding.Removal
		spent    int
		want     string
	}{
		"at the limit":                   {removals: []holding.Removal{eu, eu, us, us}, want: "LLLL"},
		"past it, none goes":             {removals: []holding.Removal{eu, eu, eu, us}, want: "HHHL"},
		"earlier removals count":         {removals: []holding.Removal{eu, eu, us}, spent: 1, want: "HHL"},
		"a hold catches later ones":      {removals: []holding.Removal{in("eu", "", H), eu, us}, want: "HHL"},
		"a found copy holds only itself": {removals: []holding.Removal{in("eu", "", F), eu, eu}, want: "FLL"},
		"one namespace over two":         {removals: []holding.Removal{in("eu", "a", P), in("eu", "a", P), in("us", "a", P), in("us", "b", P)}, want: "PPPL"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, string(holding.Budget{Limit: 2}.Judge(c.removals, map[string]int{"eu": c.spent})))
		})
	}
}

func TestOnlyRecentClearancesAreSpent(t *testing.T) {
	clearances := []holding.Clearance{{Cluster: "eu", At: 39, Count: 1}, {Cluster: "eu", At: 40, Count: 2}, {Cluster: "eu", At: 99, Count: 4}}
	assert.Equal(t, map[string]int{"eu": 6}, holding.Budget{Window: time.Minute}.Spent(clearances, time.Unix(100, 0)))
}

func TestFormat1OpensWhole(t *testing.T) {
	state, err := holding.Decode(`{"clusters":["a","b","c,\"d"],"leaving":["b"],"found":["b","c,\"d"],"placement":"0123456789abcdef"}`)
	require.NoError(t, err)
	assert.False(t, state.IsBound())
	state = state.Bind(placed(t, onProd, ""))
	assert.Equal(t, map[string]holding.Phase{"a": holding.Placed, "b": holding.Leaving, `c,"d`: holding.Found}, state.Objects[ref].Phases)
}

func TestTakeoverSavesNothingAndCountsWhatItFinds(t *testing.T) {
	state, err := holding.Decode(`{"clusters":["eu"]}`)
	require.NoError(t, err)
	state = state.Bind(placed(t, byName, ""))
	next, _ := state.Next(factsOf(placed(t, byName, ""), "prod"))
	assert.False(t, next.NeedsSaving(state))

	for range 2 {
		var uncleared []holding.Removal
		state, uncleared = state.Next(factsOf(placed(t, nowhere, ""), "prod"))
		assert.Len(t, uncleared, 1)
	}
}

func TestFormat2IsPinned(t *testing.T) {
	job := federate.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}
	jobs := schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	both := map[string]holding.Phase{"eu": holding.Placed, "team/us": holding.Held}
	state := holding.State{
		Objects: map[federate.Ref]holding.Object{
			ref:                               {Resource: configMaps, Placement: "selector:tier=prod", Phases: both},
			job:                               {Resource: jobs, Placement: "selector:tier=prod", Phases: both},
			{Kind: "Namespace", Name: "shop"}: {Resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Placement: "other", Phases: map[string]holding.Phase{"ap": holding.Found, "eu": holding.Leaving}},
		},
		Clearances: []holding.Clearance{{Cluster: "eu", At: 1798761600, Count: 1}},
	}
	state, isChanged := state.WithEntry(holding.Copy{Ref: job, Cluster: "eu"},
		version.Entry{Resource: jobs, UID: "u", DesiredHash: "d", StoredHash: "s", State: map[string]string{"fedsync.io/outcome": "succeeded"}})
	require.True(t, isChanged)
	golden, err := os.ReadFile("testdata/format2/state.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(golden), state.Encode())
	decoded, err := holding.Decode(string(golden))
	require.NoError(t, err)
	assert.Equal(t, state, decoded)
}

func TestFormat2OfRolloutsAndHandovers(t *testing.T) {
	state := holding.State{
		Objects: map[federate.Ref]holding.Object{ref: {Resource: configMaps, Placement: "other", Phases: map[string]holding.Phase{"ap": holding.Placed, "eu": holding.Placed}}},
		Entries: map[holding.Copy]version.Entry{},
		Soaked:  map[string][]string{"": {"", "9f3a"}},
		Away:    []string{"eu"},
		Handovers: map[federate.Ref]holding.Handover{
			ref: {StandIns: []string{"ap"}, Replicas: map[string]int32{"ap": 2, "eu": 4}, Home: map[string]int32{"eu": 4}, Limits: map[string]int32{"ap": 2}},
		},
	}
	golden, err := os.ReadFile("testdata/format2/handover.json")
	require.NoError(t, err)
	assert.JSONEq(t, string(golden), state.Encode())
	decoded, err := holding.Decode(string(golden))
	require.NoError(t, err)
	assert.Equal(t, state, decoded)
}

func TestGarbledStateIsRefused(t *testing.T) {
	const group = `{"format":2,"clusters":["eu"],"groups":[{"objects":[%q],"phases":%q}]}`
	for text, want := range map[string]string{
		"[1":                         "unexpected end",
		"{}":                         "no list of clusters",
		`{"format":3,"clusters":[]}`: "format 3",
		fmt.Sprintf(group, "/v1/pods/Pod/a/b", "PP"):              "2 phases for 1",
		fmt.Sprintf(group, "/v1/pods/Pod/a/b", "X"):               "unknown phase",
		fmt.Sprintf(group, "/v1/pods/Pod/a/", "P"):                "names no object",
		fmt.Sprintf(group, "/v1/pods/Pod/../b", "P"):              "names no object",
		`{"format":2,"clusters":[],"entries":[{"object":"a/b"}]}`: "names no object",
		`{"format":2,"clusters":[],"cleared":[{"count":-9}]}`:     "negative",
	} {
		_, err := holding.Decode(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestStateOfAWideFleetIsSmall(t *testing.T) {
	facts := holding.Facts{Resources: fixture.Resources(t, fixture.ConfigMaps(100, "a")), Ready: sets.New[string]()}
	for i := range 1000 {
		name := fmt.Sprintf("%s-%04d", strings.Repeat("x", 15), i)
		facts.Clusters = append(facts.Clusters, federate.Cluster{Name: name})
		facts.Ready.Insert(name)
	}
	state, _ := holding.State{}.Next(facts)
	require.Len(t, state.Clusters(), 1000)
	assert.Less(t, len(state.Encode()), 32<<10)
}
