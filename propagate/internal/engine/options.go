package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/narrow"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// Mode says what becomes of a decision to write.
type Mode int

// The modes.
const (
	// Write carries it out.
	Write Mode = iota
	// Offline reports it.
	Offline
	// DryRun reports what the server would make of it.
	DryRun
)

// ErrHold is the error by which a Transform leaves a copy as it is.
var ErrHold = errors.New("held by the transform")

// Options is all that configures a Batch. Every part of the engine reads this one
// value. Package propagate documents the fields under the same names.
type Options struct {
	decide.Policy
	Mode     Mode
	Deletion metav1.DeleteOptions

	Retain             map[schema.GroupKind]merge.Policy
	Transform          func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error
	AllowUnknownFields bool

	Prune         bool
	AllowEmpty    bool
	PruneTypes    []federate.Type
	FinalizerWait time.Duration

	Rollout  decide.Rollout
	Rollback bool
	// OnProgress may be nil. It is not called concurrently.
	OnProgress func(decide.Progress)
	Wait       time.Duration
	Health     health.Checks
	// JudgeHealth gives each result of a plan the health that its copy has now.
	JudgeHealth bool

	ListReads   bool
	OmitObjects bool
	Tracker     version.Tracker
	// ReadNarrowly is nil unless the Tracker can read a part of a record.
	ReadNarrowly   narrow.Read[version.Key, version.Record]
	Concurrency    int
	RequestTimeout time.Duration
	// WriteGrace is how long a write that was sent may still take after the call was cancelled.
	WriteGrace time.Duration

	// Known is nil for a driver that remembers nothing between calls.
	Known *Known
}

// Check refuses the options of a call that cannot be meant.
func (o *Options) Check() error {
	switch {
	case o.Prune && o.Set == "":
		return errors.New("pruning needs a set")
	case o.MaxRemovals < 0, o.Wait < 0, o.FinalizerWait < 0:
		return errors.New("the removal limit and the waits must not be negative")
	case o.Rollback && o.Wait == 0:
		return errors.New("a rollback needs a time to wait, in which the rollout can fail")
	}
	return errors.Join(CheckLabelValue("set", o.Set), checkTypes(o.PruneTypes))
}

// CheckInput refuses resources that cannot go to some clusters with these options.
func (o *Options) CheckInput(resources []*federate.Resource, clusters []*member.Member) error {
	if err := CheckResources(resources); err != nil || o.Deleting {
		return err
	}
	if o.Prune && len(resources) == 0 && !o.AllowEmpty {
		return fmt.Errorf("there are no resources, so pruning would remove all of set %q: if that is meant, set AllowEmpty, or call Delete", o.Set)
	}
	for _, m := range clusters {
		if _, err := decide.OrderIn(m.Cluster, resources); err != nil {
			return err
		}
	}
	return o.Rollout.Check(resources)
}

// SetTracker sets Tracker and ReadNarrowly. A user's own type is read whole, even if it
// embeds one of ours, since it may have a Get of its own.
func (o *Options) SetTracker(tracker version.Tracker) {
	o.Tracker, o.ReadNarrowly = tracker, nil
	switch ours := tracker.(type) {
	case *version.Memory:
		o.ReadNarrowly = narrow.Of[version.Key, version.Record](ours)
	case *version.Buffer:
		o.ReadNarrowly = narrow.Of[version.Key, version.Record](ours)
	}
}

// CheckLabelValue refuses an owner or a set that cannot be put on a copy.
func CheckLabelValue(what, value string) error {
	if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		return fmt.Errorf("%s %q: %s", what, value, faults[0])
	}
	return nil
}

// followsWaves is false for a plan, which shows where a rollout ends, and for a deletion.
func (o *Options) followsWaves() bool { return o.Mode == Write && !o.Deleting }
