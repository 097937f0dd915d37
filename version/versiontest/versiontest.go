// Package versiontest checks that a version.Tracker or a version.History keeps the contract that
// the rest of fedsync relies on.
package versiontest

import (
	"testing"

	"github.com/fedsync/fedsync/version"
)

// Run tests a tracker, in subtests that run one after another. Each calls
// newTracker once, which must return a tracker without records. Use -race.
//
// The keys are cluster-scoped or in the namespaces "versiontest-a" and
// "versiontest-b", and one names the Namespace "versiontest-a" itself. A store
// that keeps records beside their objects needs both namespaces to exist.
//
// An empty map counts as equal to a nil one. A Source's Object and Namespace,
// which a store need not return, are never set.
func Run(t *testing.T, newTracker func(t *testing.T) version.Tracker) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"AbsentRecordIsZero", absentRecordIsZero},
		{"RoundTripsEveryField", roundTripsEveryField},
		{"UpdateTouchesNamedEntriesOnly", updateTouchesNamedEntriesOnly},
		{"SetWinsOverRemove", setWinsOverRemove},
		{"SourceStaysUntilReplaced", sourceStaysUntilReplaced},
		{"SourceKeepsEmptyRecord", sourceKeepsEmptyRecord},
		{"EmptiedRecordIsDeleted", emptiedRecordIsDeleted},
		{"DeleteIsIdempotent", deleteIsIdempotent},
		{"SimilarKeysStayApartAndSorted", similarKeysStayApartAndSorted},
		{"ListFiltersByOneEntry", listFiltersByOneEntry},
		{"SharesNoMemory", sharesNoMemory},
		{"ConcurrentWritersLoseNothing", concurrentWritersLoseNothing},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, newTracker(t)}) })
	}
}
