package federate

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Pacing slows a rollout down. It applies in each wave, and among the clusters
// that are in none. With the zero value, a wave goes to all its clusters at once,
// and the next one starts as soon as all of those are healthy.
type Pacing struct {
	// MaxInFlight is how many clusters may be changed and not yet healthy: a number, or
	// a percentage that is rounded up. Zero means all. Clusters go in order of name, but
	// an unhealthy one goes first, and one whose copy has failed does not wait for its turn.
	MaxInFlight intstr.IntOrString
	// Soak is how long a wave must stay healthy at this revision before the next starts.
	Soak time.Duration
	// MaxFailures is how many failed or unreachable clusters are passed over: a number,
	// or a percentage that is rounded down. The first wave tolerates none.
	MaxFailures intstr.IntOrString
	// StopAfterWave is the last wave to start, counted from 1. Zero means all.
	StopAfterWave int
}

// Validate returns an error that names the first field whose value cannot be meant.
func (p Pacing) Validate() error {
	switch {
	case p.Soak < 0:
		return errors.New("soak must not be negative")
	case p.StopAfterWave < 0:
		return errors.New("stopAfterWave must not be negative")
	}
	return cmp.Or(checkAmount("maxInFlight", p.MaxInFlight, 1), checkAmount("maxFailures", p.MaxFailures, 0))
}

func checkAmount(field string, amount intstr.IntOrString, leastPercent int) error {
	value, err := intstr.GetScaledValueFromIntOrPercent(&amount, 100, true)
	if err != nil || value < 0 || amount.Type == intstr.String && (value < leastPercent || value > 100) {
		return fmt.Errorf("%s must be a whole number without quotes, or a percentage from %d%% to 100%%", field, leastPercent)
	}
	return nil
}

// pacingFormat is the part of spec.rollout that is a Pacing. Its pointers tell 0 from absent.
type pacingFormat struct {
	MaxInFlight   *intstr.IntOrString `json:"maxInFlight,omitempty"`
	Soak          *string             `json:"soak,omitempty"`
	MaxFailures   intstr.IntOrString  `json:"maxFailures,omitzero"`
	StopAfterWave *int                `json:"stopAfterWave,omitempty"`
}

func (f pacingFormat) parse() (p Pacing, err error) {
	p.MaxFailures = f.MaxFailures
	// Either zero reads like "go nowhere", and would mean "go everywhere".
	if f.MaxInFlight != nil {
		p.MaxInFlight = *f.MaxInFlight
		if p.MaxInFlight == intstr.FromInt32(0) {
			return p, errors.New("spec.rollout.maxInFlight must be at least 1; to hold all changes, use spec.suspend")
		}
	}
	if f.StopAfterWave != nil {
		p.StopAfterWave = *f.StopAfterWave
		if p.StopAfterWave == 0 {
			return p, errors.New("spec.rollout.stopAfterWave counts from 1; to hold all changes, use spec.suspend")
		}
	}
	if f.Soak != nil {
		p.Soak, err = time.ParseDuration(*f.Soak)
		if err != nil {
			return p, errors.New("spec.rollout.soak must be a duration with its unit, as in 90s, 5m or 24h")
		}
	}
	return p, nil
}

func (p Pacing) format() pacingFormat {
	f := pacingFormat{MaxFailures: p.MaxFailures}
	if p.MaxInFlight != intstr.FromInt32(0) {
		f.MaxInFlight = &p.MaxInFlight
	}
	if p.StopAfterWave != 0 {
		f.StopAfterWave = &p.StopAfterWave
	}
	if p.Soak != 0 {
		soak := p.Soak.String()
		f.Soak = &soak
	}
	return f
}

// Pacing returns Spec.Pacing.
func (r *Resource) Pacing() Pacing { return r.spec.Pacing }

// RollsBack returns Spec.Rollback.
func (r *Resource) RollsBack() bool { return r.spec.Rollback }
