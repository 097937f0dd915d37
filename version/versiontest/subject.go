package versiontest

import (
	"reflect"
	"slices"
	"testing"

	"github.com/fedsync/fedsync/version"
)

// subject is a tracker under test, whose errors end the test.
type subject struct {
	*testing.T
	tracker version.Tracker
}

func (s subject) update(change version.Change) {
	s.Helper()
	if err := s.tracker.Update(s.Context(), change); err != nil {
		s.Fatalf("Update(%+v): %v", change.Key, err)
	}
}

func (s subject) delete(key version.Key) {
	s.Helper()
	if err := s.tracker.Delete(s.Context(), key); err != nil {
		s.Fatalf("Delete(%+v): %v", key, err)
	}
}

func (s subject) get(key version.Key) version.Record {
	s.Helper()
	record, err := s.tracker.Get(s.Context(), key)
	if err != nil {
		s.Fatalf("Get(%+v): %v", key, err)
	}
	return record
}

func (s subject) list(opts version.ListOptions) []version.Record {
	s.Helper()
	records, err := s.tracker.List(s.Context(), opts)
	if err != nil {
		s.Fatalf("List(%+v): %v", opts, err)
	}
	return records
}

func (s subject) expectGet(key version.Key, want version.Record) {
	s.Helper()
	if got := s.get(key); !sameRecord(got, want) {
		s.Errorf("Get(%+v)\n got: %+v\nwant: %+v", key, got, want)
	}
}

func (s subject) expectList(opts version.ListOptions, want ...version.Record) {
	s.Helper()
	if got := s.list(opts); !slices.EqualFunc(got, want, sameRecord) {
		s.Errorf("List(%+v)\n got: %+v\nwant: %+v", opts, got, want)
	}
}

// expectOnly checks that the tracker holds these records and no others.
func (s subject) expectOnly(want ...version.Record) {
	s.Helper()
	for _, record := range want {
		s.expectGet(record.Key, record)
	}
	s.expectList(version.ListOptions{}, want...)
}

func sameRecord(a, b version.Record) bool { return reflect.DeepEqual(normalized(a), normalized(b)) }

func normalized(record version.Record) version.Record {
	clusters := entries{}
	for cluster, entry := range record.Clusters {
		if len(entry.State) == 0 {
			entry.State = nil
		}
		clusters[cluster] = entry
	}
	record.Clusters = clusters
	return record
}
