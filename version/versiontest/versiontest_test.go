package versiontest_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/version"
	"github.com/fedsync/fedsync/version/versiontest"
)

// faultVariable names the fault that the tracker has in a child process. A
// failing suite fails its test, so it cannot run in this process.
const faultVariable = "VERSIONTEST_FAULT"

// tracker is a Memory with the named fault, or with none.
type tracker struct {
	*version.Memory
	fault string
}

var errBroken = errors.New("broken")

func (tr tracker) Get(ctx context.Context, key version.Key) (version.Record, error) {
	record, err := tr.Memory.Get(ctx, key)
	if tr.fault == "an absent record is an error" && record.Key != key {
		return record, errBroken
	}
	return record, err
}

func (tr tracker) List(ctx context.Context, opts version.ListOptions) ([]version.Record, error) {
	if tr.fault == "List ignores the set" {
		opts.Set = ""
	}
	records, err := tr.Memory.List(ctx, opts)
	switch tr.fault {
	case "List fails":
		return nil, errBroken
	case "List is not sorted":
		slices.Reverse(records)
	}
	return records, err
}

func (tr tracker) Update(ctx context.Context, change version.Change) error {
	switch tr.fault {
	case "Update fails":
		return errBroken
	case "Update drops other entries":
		return errors.Join(tr.Memory.Delete(ctx, change.Key), tr.Memory.Update(ctx, change))
	case "Update edits its argument":
		defer clear(change.Set)
	case "State is lost":
		stateless := map[string]version.Entry{}
		for cluster, entry := range change.Set {
			entry.State = nil
			stateless[cluster] = entry
		}
		change.Set = stateless
	case "Remove wins over Set":
		return errors.Join(tr.Memory.Update(ctx, change), tr.Memory.Update(ctx, version.Change{Key: change.Key, Remove: change.Remove}))
	case "no Source is an empty one":
		if change.Source == nil {
			change.Source = &version.Source{}
		}
	case "the Source is ignored":
		change.Source = nil
	}
	return tr.Memory.Update(ctx, change)
}

func (tr tracker) Delete(ctx context.Context, key version.Key) error {
	switch tr.fault {
	case "Delete fails":
		return errBroken
	case "Delete does nothing":
		return nil
	}
	return tr.Memory.Delete(ctx, key)
}

func TestSuite(t *testing.T) {
	versiontest.Run(t, func(*testing.T) version.Tracker { return tracker{version.NewMemory(), os.Getenv(faultVariable)} })
}

func TestSuiteFailsABrokenTracker(t *testing.T) {
	args := []string{"-test.run=^TestSuite$"}
	// Only a failing suite reaches the lines that report failures, so count the child's coverage too.
	if dir := flag.Lookup("test.gocoverdir").Value.String(); dir != "" {
		args = append(args, "-test.gocoverdir="+dir)
	}
	for fault, failing := range map[string][]string{
		"an absent record is an error": {"AbsentRecordIsZero"},
		"List fails":                   {"AbsentRecordIsZero"},
		"List ignores the set":         {"ListFiltersByOneEntry"},
		"List is not sorted":           {"SimilarKeysStayApartAndSorted"},
		"Update fails":                 {"RoundTripsEveryField", "ConcurrentWritersLoseNothing"},
		"Update drops other entries":   {"UpdateTouchesNamedEntriesOnly", "ConcurrentWritersLoseNothing"},
		"Update edits its argument":    {"SharesNoMemory"},
		"State is lost":                {"RoundTripsEveryField"},
		"Remove wins over Set":         {"SetWinsOverRemove"},
		"no Source is an empty one":    {"SourceStaysUntilReplaced", "EmptiedRecordIsDeleted"},
		"the Source is ignored":        {"SourceKeepsEmptyRecord"},
		"Delete fails":                 {"DeleteIsIdempotent"},
		"Delete does nothing":          {"DeleteIsIdempotent"},
	} {
		t.Run(fault, func(t *testing.T) {
			child := exec.CommandContext(t.Context(), os.Args[0], args...)
			child.Env = append(os.Environ(), faultVariable+"="+fault)
			output, err := child.CombinedOutput()
			require.ErrorAs(t, err, new(*exec.ExitError))
			for _, subtest := range failing {
				assert.Contains(t, string(output), "--- FAIL: TestSuite/"+subtest+" ")
			}
		})
	}
}
