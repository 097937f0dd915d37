package state_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func TestFormat1OpensWhole(t *testing.T) {
	s, err := state.Decode(`{"clusters":["a","b","c,\"d"],"leaving":["b"],"found":["b","c,\"d"],"placement":"0123456789abcdef"}`)
	require.NoError(t, err)
	assert.False(t, s.IsBound())
	s = s.Bind(placed(t, onProd, ""))
	assert.Equal(t, map[string]state.Phase{"a": state.Placed, "b": state.Leaving, `c,"d`: state.Found}, s.Objects[ref].Phases)
}

func TestTakeoverSavesNothingAndCountsWhatItFinds(t *testing.T) {
	s, err := state.Decode(`{"clusters":["eu"]}`)
	require.NoError(t, err)
	s = s.Bind(placed(t, byName, ""))
	next, _ := s.Next(factsOf(placed(t, byName, ""), "prod"))
	assert.False(t, next.NeedsSaving(s))

	for range 2 {
		var uncleared []state.Removal
		s, uncleared = s.Next(factsOf(placed(t, nowhere, ""), "prod"))
		assert.Len(t, uncleared, 1)
	}
}

func TestFormat2OpensWhole(t *testing.T) {
	job := federate.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}
	jobs := schema.GroupVersionResource{Group: "batch", Version: "v1", Resource: "jobs"}
	both := map[string]state.Phase{"eu": state.Placed, "team/us": state.Held}
	s := state.State{
		Objects: map[federate.Ref]state.Object{
			ref:                               {Resource: configMaps, Placement: "selector:tier=prod", Phases: both},
			job:                               {Resource: jobs, Placement: "selector:tier=prod", Phases: both},
			{Kind: "Namespace", Name: "shop"}: {Resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, Placement: "other", Phases: map[string]state.Phase{"ap": state.Found, "eu": state.Leaving}},
		},
		Clearances: []state.Clearance{{Cluster: "eu", At: 1798761600, Count: 1}},
	}
	s, isChanged := s.WithEntry(state.Copy{Ref: job, Cluster: "eu"},
		version.Entry{Resource: jobs, UID: "u", DesiredHash: "d", StoredHash: "s", State: map[string]string{"fedsync.io/outcome": "succeeded"}})
	require.True(t, isChanged)
	assertOpens(t, "testdata/format2/state.json", s)
}

func TestFormat2OfRolloutsAndHandovers(t *testing.T) {
	s := state.State{
		Objects:  map[federate.Ref]state.Object{ref: {Resource: configMaps, Placement: "other", Phases: map[string]state.Phase{"ap": state.Placed, "eu": state.Placed}}},
		Entries:  map[state.Copy]version.Entry{},
		Rollouts: map[string]state.Rollout{"": {Soaks: []state.Soak{{}, {Content: 0x9f3a, HasEnded: true}}}},
		Away:     []string{"eu"},
		Handovers: map[federate.Ref]state.Handover{
			ref: {StandIns: []string{"ap"}, Replicas: map[string]int32{"ap": 2, "eu": 4}, Home: map[string]int32{"eu": 4}, Limits: map[string]int32{"ap": 2}},
		},
	}
	assertOpens(t, "testdata/format2/handover.json", s)
}

func TestGarbledStateIsRefused(t *testing.T) {
	const group = `{"format":2,"clusters":["eu"],"groups":[{"objects":[%q],"phases":%q}]}`
	for text, want := range map[string]string{
		"[1":                         "unexpected end",
		"{}":                         "no list of clusters",
		`{"format":4,"clusters":[]}`: "format 4",
		fmt.Sprintf(group, "/v1/pods/Pod/a/b", "PP"):              "2 phases for 1",
		fmt.Sprintf(group, "/v1/pods/Pod/a/b", "X"):               "unknown phase",
		fmt.Sprintf(group, "/v1/pods/Pod/a/", "P"):                "names no object",
		fmt.Sprintf(group, "/v1/pods/Pod/../b", "P"):              "names no object",
		`{"format":2,"clusters":[],"entries":[{"object":"a/b"}]}`: "names no object",
		`{"format":2,"clusters":[],"cleared":[{"count":-9}]}`:     "negative",
	} {
		_, err := state.Decode(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestStateOfAWideFleetIsSmall(t *testing.T) {
	facts := state.Facts{Resources: fixture.Resources(t, fixture.ConfigMaps(100, "a")), Ready: sets.New[string](), IDs: map[string]state.ID{}}
	for i := range 1000 {
		name := fmt.Sprintf("%s-%04d", strings.Repeat("x", 15), i)
		facts.Clusters = append(facts.Clusters, federate.Cluster{Name: name})
		facts.Ready.Insert(name)
		facts.IDs[name] = state.IDOf(types.UID(name))
	}
	s, _ := state.State{}.Next(facts)
	require.Len(t, s.Clusters(), 1000)
	assert.Less(t, len(s.Encode()), 40_000)
}

// assertOpens checks that a stored state is read whole, and that nothing is lost when it is stored again.
func assertOpens(t *testing.T, path string, want state.State) {
	t.Helper()
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	for _, text := range []string{string(golden), want.Encode()} {
		decoded, err := state.Decode(text)
		require.NoError(t, err)
		assert.Equal(t, want, decoded)
	}
}

func TestFormat3IsPinned(t *testing.T) {
	s := state.State{
		Objects:    map[federate.Ref]state.Object{ref: {Resource: configMaps, Placement: "other", Phases: map[string]state.Phase{"ap": state.Placed, "eu": state.Placed}}},
		Entries:    map[state.Copy]version.Entry{},
		Rollouts:   map[string]state.Rollout{"": {Content: "9f3a", Failed: map[string]int{"eu": 1}}},
		IDs:        map[string]state.ID{"eu": state.IDOf("a UID")},
		FirstNames: map[string]string{"eu": "europe"},
	}
	const path = "testdata/format3/state.json"
	assertOpens(t, path, s)
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.JSONEq(t, string(golden), s.Encode())
}

func TestFormat3Packed(t *testing.T) {
	s := state.State{Objects: map[federate.Ref]state.Object{}, Entries: map[state.Copy]version.Entry{}}
	for i := range 500 {
		at := federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("settings-", i)}
		s.Objects[at] = state.Object{Resource: configMaps, Placement: "other", Phases: map[string]state.Phase{"eu": state.Placed}}
	}
	assertOpens(t, "testdata/format3/packed.json", s)
	assert.Contains(t, s.Encode(), `"clusters":["eu"],"packed":`)
}
