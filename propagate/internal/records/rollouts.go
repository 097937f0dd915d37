package records

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/version"
)

// These keys of an entry's State, and their values, are a stored format.
const (
	// soakKey says since when the cluster's wave has been healthy. One entry of each wave has it.
	soakKey = "fedsync.io/soak"
	// soakFormat is the wave, its content and the start in milliseconds since 1970.
	soakFormat = "%d %x %d"
	// failureKey says that a revision has failed in the cluster.
	failureKey = "fedsync.io/failed"
	// failureFormat is the wave that the cluster was in, and the revision's content.
	failureFormat = "%d %s"
)

// ReadRollout returns what the records of a rollout's objects have of it. Failures count only if they are of content.
func (rs *Records) ReadRollout(objects []federate.Ref, waves int, content string) state.Rollout {
	rollout := state.Rollout{Soaks: make([]state.Soak, waves), Failed: map[string]int{}, Content: content}
	for _, ref := range objects {
		for cluster, entry := range rs.Of(ref).Entries() {
			if len(entry.State) == 0 || !rs.policy.Owns(entry) {
				continue
			}
			if wave, soak := soakOn(entry); wave < waves && soak.Since.After(rollout.Soaks[wave].Since) {
				rollout.Soaks[wave] = soak
			}
			if wave, failedContent := failureOn(entry); failedContent == content {
				rollout.Failed[cluster] = wave
			}
		}
	}
	return rollout
}

// NoteRollout puts each wave's soak in its first entry and each failure in its cluster's, and takes all others out.
// Waves has the wave of each member.
func (rs *Records) NoteRollout(objects []federate.Ref, rollout state.Rollout, waves map[string]int) {
	soaks := slices.Clone(rollout.Soaks)
	failed := maps.Clone(rollout.Failed)
	for _, ref := range objects {
		record := rs.Of(ref)
		entries := record.Entries()
		for _, cluster := range slices.Sorted(maps.Keys(entries)) {
			entry := entries[cluster]
			wave, isMember := waves[cluster]
			if !isMember || !rs.policy.Owns(entry) {
				continue
			}
			var soak, failure string
			if wave < len(soaks) {
				soak = formatSoak(wave, soaks[wave])
				soaks[wave] = state.Soak{}
			}
			if failedIn, hasFailed := failed[cluster]; hasFailed {
				failure = fmt.Sprintf(failureFormat, failedIn, rollout.Content)
				delete(failed, cluster)
			}
			if entry.State[soakKey] != soak || entry.State[failureKey] != failure {
				entry.State = decide.WithState(decide.WithState(entry.State, soakKey, soak), failureKey, failure)
				record.Note(cluster, outcome.Outcome{Entry: &entry})
			}
		}
	}
}

// soakOn returns the soak that an entry carries for its wave, or the zero Soak.
func soakOn(entry version.Entry) (wave int, soak state.Soak) {
	var since int64
	if _, err := fmt.Sscanf(entry.State[soakKey], soakFormat, &wave, &soak.Content, &since); err != nil || wave < 0 {
		return 0, state.Soak{}
	}
	soak.Since = time.UnixMilli(since)
	return wave, soak
}

func formatSoak(wave int, soak state.Soak) string {
	if soak.Since.IsZero() {
		return ""
	}
	// Rounded up, so that no soak is cut short.
	return fmt.Sprintf(soakFormat, wave, soak.Content, soak.Since.Add(time.Millisecond-1).UnixMilli())
}

// failureOn returns no content if the entry has no failure.
func failureOn(entry version.Entry) (wave int, content string) {
	if _, err := fmt.Sscanf(entry.State[failureKey], failureFormat, &wave, &content); err != nil || wave < 0 {
		return 0, ""
	}
	return wave, content
}
