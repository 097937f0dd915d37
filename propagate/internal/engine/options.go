package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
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
	Mode Mode
	// Deleting removes the resources, wherever they are placed.
	Deleting bool
	Deletion metav1.DeleteOptions

	Retain             map[schema.GroupKind]merge.Policy
	Transform          func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error
	AllowUnknownFields bool

	Prune         bool
	PruneTypes    []federate.Type
	FinalizerWait time.Duration

	Waves           decide.Waves
	AllowEmptyWaves bool
	Wait            time.Duration
	Health          health.Checks
	// JudgeHealth gives each result of a plan the health that its copy has now.
	JudgeHealth bool

	ListReads      bool
	OmitObjects    bool
	Tracker        version.Tracker
	Concurrency    int
	RequestTimeout time.Duration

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
	case slices.Contains(o.Waves, nil):
		return errors.New("a wave's selector is nil")
	}
	return errors.Join(CheckLabelValue("set", o.Set), checkTypes(o.PruneTypes))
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
