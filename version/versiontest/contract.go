package versiontest

import (
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/version"
)

const (
	namespaceA = "versiontest-a"
	namespaceB = "versiontest-b"
)

type entries = map[string]version.Entry

func deployment(name string) version.Key {
	return version.Key{Group: "apps", Kind: "Deployment", Namespace: namespaceA, Name: name}
}

func source(template string) *version.Source {
	return &version.Source{TemplateVersion: template, OverridesVersion: "overrides"}
}

func fullEntry() version.Entry {
	return version.Entry{
		Resource:    schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"},
		Owner:       "shop",
		Set:         "front",
		Version:     "gen:1",
		UID:         "0b7c1d0e-5c1a-4f6e-9a57-3f1f4a8e2d10",
		DesiredHash: "0123abcd",
		StoredHash:  "4567ef01",
		State:       map[string]string{"example.com/note": "naïve \"text\"\n", "empty": ""},
	}
}

func absentRecordIsZero(s subject) {
	key := deployment("web")
	s.expectGet(key, version.Record{})
	s.update(version.Change{Key: key})
	s.update(version.Change{Key: key, Remove: []string{"eu"}})
	s.expectGet(key, version.Record{})
	s.expectOnly()
}

func roundTripsEveryField(s subject) {
	key := deployment("web")
	clusters := entries{"eu": fullEntry(), "arn:aws:eks:us-east-1:1:cluster/Prod": {}}
	for range 2 {
		s.update(version.Change{Key: key, Source: source("a"), Set: clusters})
		s.expectOnly(version.Record{Key: key, Source: *source("a"), Clusters: clusters})
	}
}

func updateTouchesNamedEntriesOnly(s subject) {
	key := deployment("web")
	s.update(version.Change{Key: key, Set: entries{"kept": fullEntry(), "replaced": fullEntry(), "removed": fullEntry()}})
	s.update(version.Change{Key: key, Set: entries{"replaced": {Version: "gen:2"}, "added": {}}, Remove: []string{"removed", "unknown"}})
	s.expectOnly(version.Record{Key: key, Clusters: entries{"kept": fullEntry(), "replaced": {Version: "gen:2"}, "added": {}}})
}

func setWinsOverRemove(s subject) {
	key := deployment("web")
	s.update(version.Change{Key: key, Set: entries{"eu": fullEntry()}, Remove: []string{"eu"}})
	s.expectOnly(version.Record{Key: key, Clusters: entries{"eu": fullEntry()}})
}

func sourceStaysUntilReplaced(s subject) {
	key := deployment("web")
	both := entries{"eu": {}, "us": {}}
	s.update(version.Change{Key: key, Source: source("a"), Set: entries{"eu": {}}})
	s.update(version.Change{Key: key, Set: entries{"us": {}}})
	s.expectOnly(version.Record{Key: key, Source: *source("a"), Clusters: both})
	s.update(version.Change{Key: key, Source: source("b")})
	s.expectOnly(version.Record{Key: key, Source: *source("b"), Clusters: both})
	s.update(version.Change{Key: key, Source: &version.Source{}})
	s.expectOnly(version.Record{Key: key, Clusters: both})
}

func sourceKeepsEmptyRecord(s subject) {
	key := deployment("web")
	s.update(version.Change{Key: key, Source: &version.Source{}})
	s.expectOnly(version.Record{Key: key})
	s.update(version.Change{Key: key, Set: entries{"eu": {}}})
	s.update(version.Change{Key: key, Source: source("a"), Remove: []string{"eu"}})
	s.expectOnly(version.Record{Key: key, Source: *source("a")})
}

func emptiedRecordIsDeleted(s subject) {
	key := deployment("web")
	s.update(version.Change{Key: key, Source: source("a"), Set: entries{"eu": {}, "us": {}}})
	s.update(version.Change{Key: key, Remove: []string{"eu"}})
	s.expectOnly(version.Record{Key: key, Source: *source("a"), Clusters: entries{"us": {}}})
	s.update(version.Change{Key: key, Remove: []string{"us"}})
	s.expectGet(key, version.Record{})
	s.expectOnly()
	s.update(version.Change{Key: key, Set: entries{"asia": {}}})
	s.expectOnly(version.Record{Key: key, Clusters: entries{"asia": {}}})
}

func deleteIsIdempotent(s subject) {
	key, other := deployment("web"), version.Record{Key: deployment("api"), Clusters: entries{"eu": {}}}
	s.delete(key)
	s.update(version.Change{Key: other.Key, Set: other.Clusters})
	s.update(version.Change{Key: key, Source: source("a"), Set: entries{"eu": {}}})
	s.delete(key)
	s.delete(key)
	s.expectGet(key, version.Record{})
	s.expectOnly(other)
	s.update(version.Change{Key: key, Set: entries{"us": {}}})
	s.expectOnly(other, version.Record{Key: key, Clusters: entries{"us": {}}})
}

func similarKeysStayApartAndSorted(s subject) {
	const rbac = "rbac.authorization.k8s.io"
	long := strings.Repeat("n", 252)
	sorted := []version.Key{
		{Kind: "ConfigMap", Namespace: namespaceA, Name: long + "a"},
		{Kind: "ConfigMap", Namespace: namespaceA, Name: long + "b"},
		{Kind: "Event", Namespace: namespaceA, Name: "web"},
		{Kind: "Namespace", Name: namespaceA},
		{Kind: "Secret", Namespace: namespaceA, Name: "web"},
		{Kind: "Service", Namespace: namespaceA, Name: "web"},
		{Kind: "Service", Namespace: namespaceB, Name: "web"},
		{Group: "events.k8s.io", Kind: "Event", Namespace: namespaceA, Name: "web"},
		{Group: "example.com", Kind: "Widget", Name: "web"},
		{Group: "example.com", Kind: "Widget", Namespace: namespaceA, Name: "web"},
		{Group: rbac, Kind: "ClusterRole", Name: "System:view"},
		{Group: rbac, Kind: "ClusterRole", Name: "system-view"},
		{Group: rbac, Kind: "ClusterRole", Name: "system:view"},
		{Group: "serving.knative.dev", Kind: "Service", Namespace: namespaceA, Name: "web"},
	}
	want := make([]version.Record, len(sorted))
	for i := len(sorted) - 1; i >= 0; i-- {
		want[i] = version.Record{Key: sorted[i], Clusters: entries{"eu": {Version: fmt.Sprint("rv:", i)}}}
		s.update(version.Change{Key: want[i].Key, Set: want[i].Clusters})
	}
	s.expectOnly(want...)
}

func listFiltersByOneEntry(s subject) {
	both := version.Record{Key: deployment("both"), Clusters: entries{"eu": {Owner: "shop", Set: "front"}, "us": {}}}
	neither := version.Record{Key: deployment("neither"), Clusters: entries{"eu": {Owner: "bank", Set: "back"}}}
	split := version.Record{Key: deployment("split"), Clusters: entries{"eu": {Owner: "shop"}, "us": {Set: "front"}}}
	for _, record := range []version.Record{both, neither, split} {
		s.update(version.Change{Key: record.Key, Set: record.Clusters})
	}
	s.expectList(version.ListOptions{Owner: "shop"}, both, split)
	s.expectList(version.ListOptions{Set: "front"}, both, split)
	s.expectList(version.ListOptions{Owner: "shop", Set: "front"}, both)
	s.expectList(version.ListOptions{Owner: "nobody"})
}

func sharesNoMemory(s subject) {
	key := deployment("web")
	want := version.Record{Key: key, Source: *source("a"), Clusters: entries{"eu": fullEntry()}}
	scribble := func(clusters entries) {
		clear(clusters["eu"].State)
		clear(clusters)
	}
	change := version.Change{Key: key, Source: source("a"), Set: entries{"eu": fullEntry()}, Remove: []string{"us"}}
	s.update(change)
	if !sameRecord(version.Record{Key: key, Source: *change.Source, Clusters: change.Set}, want) {
		s.Errorf("Update changed its argument to %+v", change)
	}
	scribble(change.Set)
	change.Source.TemplateVersion, change.Remove[0] = "scribbled", "eu"
	scribble(s.get(key).Clusters)
	for _, record := range s.list(version.ListOptions{}) {
		scribble(record.Clusters)
	}
	s.expectOnly(want)
}

func concurrentWritersLoseNothing(s subject) {
	const writers, rounds = 8, 3
	key, want := deployment("web"), entries{}
	var group sync.WaitGroup
	for writer := range writers {
		cluster := fmt.Sprint("cluster-", writer)
		want[cluster] = version.Entry{Version: fmt.Sprint("gen:", rounds-1)}
		group.Go(func() {
			for round := range rounds {
				entry := version.Entry{Version: fmt.Sprint("gen:", round)}
				if err := s.tracker.Update(s.Context(), version.Change{Key: key, Set: entries{cluster: entry}}); err != nil {
					s.Errorf("Update for %s: %v", cluster, err)
					return
				}
				record, err := s.tracker.Get(s.Context(), key)
				if got := record.Clusters[cluster].Version; err != nil || got != entry.Version {
					s.Errorf("Get after writing %s for %s: got %q, error %v", entry.Version, cluster, got, err)
				}
			}
		})
	}
	group.Wait()
	s.expectOnly(version.Record{Key: key, Clusters: want})
}
