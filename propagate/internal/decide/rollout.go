package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
)

// Rollout is the rules by which some objects go to the clusters together.
type Rollout struct {
	// Object is the one object that has these rules. It is zero for those of a call or a bundle.
	Object federate.Ref
	Waves  Waves
	federate.Pacing
	AllowEmptyWaves bool
}

// IsPaced reports whether the clusters of a wave take turns.
func (r Rollout) IsPaced() bool { return r.MaxInFlight != intstr.FromInt32(0) }

// HasRules is false if every cluster may always be changed.
func (r Rollout) HasRules() bool { return len(r.Waves) > 0 || r.IsPaced() }

// For returns a resource's own rollout, if it has one. That takes from r what it leaves open, and stops where either does.
func (r Rollout) For(resource *federate.Resource) (_ Rollout, hasOwn bool) {
	own := Rollout{Object: resource.Ref(), Waves: resource.Waves(), Pacing: resource.Pacing(), AllowEmptyWaves: r.AllowEmptyWaves || inside.Of(resource).AllowsEmptyWaves()}
	if len(own.Waves) == 0 && own.Pacing == (federate.Pacing{}) {
		return r, false
	}
	own.MaxInFlight = cmp.Or(own.MaxInFlight, r.MaxInFlight)
	own.MaxFailures = cmp.Or(own.MaxFailures, r.MaxFailures)
	own.Soak = cmp.Or(own.Soak, r.Soak)
	stopsEarlier := r.StopAfterWave != 0 && r.StopAfterWave < own.StopAfterWave
	if own.StopAfterWave == 0 || stopsEarlier {
		own.StopAfterWave = r.StopAfterWave
	}
	return own, true
}

// Check refuses rules that would not hold back what their author thinks they do.
func (r Rollout) Check(resources []*federate.Resource) error {
	if slices.Contains(r.Waves, nil) {
		return errors.New("a wave's selector is nil")
	}
	hasWaves := len(r.Waves) > 0
	for _, resource := range resources {
		own, hasOwn := r.For(resource)
		if hasOwn && len(own.Waves) == 0 && len(r.Waves) > 0 {
			return fmt.Errorf("%s has a rollout without waves, and so would not follow the common ones: give it waves, or pace all objects together", own.Object)
		}
		hasWaves = hasWaves || len(own.Waves) > 0
	}
	needsWaves := r.Soak > 0 || r.StopAfterWave > 0
	if !hasWaves && needsWaves {
		return errors.New("a soak, and a wave to stop after, need waves")
	}
	return r.Validate()
}

// Limits returns how many of a wave's clusters may be in flight, and how many may fail.
func (r Rollout) Limits(wave, size int) (inFlight, failures int) {
	// Check has refused what cannot be scaled.
	inFlight, _ = intstr.GetScaledValueFromIntOrPercent(&r.MaxInFlight, size, true)
	if wave > 0 || len(r.Waves) == 0 {
		failures, _ = intstr.GetScaledValueFromIntOrPercent(&r.MaxFailures, size, false)
	}
	return max(inFlight, 1), failures
}
