package state

import (
	"maps"
	"slices"
	"time"
)

// Rollout is what is remembered of one rollout.
type Rollout struct {
	// Soaks are by wave.
	Soaks []Soak
	// Failed has the clusters in which Content has failed, each with the wave that it was in.
	Failed  map[string]int
	Content string
}

// Soak says since when a wave has been healthy with some content. The zero value means that it is not.
type Soak struct {
	Content  uint64
	Since    time.Time
	HasEnded bool
}

// WithoutRunningSoaks returns rollouts as they stand after a time in which nobody has watched.
func WithoutRunningSoaks(rollouts map[string]Rollout) map[string]Rollout {
	var lasting map[string]Rollout
	for name, rollout := range rollouts {
		var ended []Soak
		for wave, soak := range rollout.Soaks {
			if soak.HasEnded {
				ended = append(ended, make([]Soak, wave-len(ended))...)
				ended = append(ended, Soak{Content: soak.Content, HasEnded: true})
			}
		}
		rollout.Soaks = ended
		if len(ended)+len(rollout.Failed) == 0 {
			continue
		}
		if len(rollout.Failed) == 0 {
			rollout = Rollout{Soaks: ended}
		}
		if lasting == nil {
			lasting = map[string]Rollout{}
		}
		lasting[name] = rollout
	}
	return lasting
}

// StoreAlike reports whether a bundle's state would hold the same of both.
func StoreAlike(a, b map[string]Rollout) bool {
	return maps.EqualFunc(WithoutRunningSoaks(a), WithoutRunningSoaks(b), func(a, b Rollout) bool {
		return slices.Equal(a.Soaks, b.Soaks) && maps.Equal(a.Failed, b.Failed) && a.Content == b.Content
	})
}

// WithoutFailures returns rollouts as they stand for new content.
func WithoutFailures(rollouts map[string]Rollout) map[string]Rollout {
	next := make(map[string]Rollout, len(rollouts))
	for name, rollout := range rollouts {
		next[name] = Rollout{Soaks: rollout.Soaks}
	}
	return next
}
