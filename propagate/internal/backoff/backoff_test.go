package backoff_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/propagate/internal/backoff"
)

func TestDoubled(t *testing.T) {
	for times, want := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 6: time.Minute, 1000: time.Minute} {
		assert.Equal(t, want, backoff.Doubled(time.Second, time.Minute, times))
	}
}

func TestRepeatsSlowDownUntilThereIsCalm(t *testing.T) {
	var repeats backoff.Repeats
	now := time.Unix(1000, 0)
	var delays []float64
	for range 14 {
		repeats.Count(now)
		delays = append(delays, repeats.Next().Sub(now).Seconds())
		now = repeats.Next()
	}
	assert.Equal(t, []float64{0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300}, delays)

	now = now.Add(2 * time.Minute)
	repeats.Count(now)
	assert.Equal(t, now, repeats.Next())
}
