package parallel_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/parallel"
)

func TestEachKeepsItsLimit(t *testing.T) {
	for limit, want := range map[int]time.Duration{1: 6 * time.Second, 4: 2 * time.Second, 100: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var sum atomic.Int64
			start := time.Now()
			parallel.Each(limit, []int64{1, 2, 3, 4, 5, 6}, func(value int64) {
				time.Sleep(time.Second)
				sum.Add(value)
			})
			assert.EqualValues(t, 21, sum.Load())
			assert.Equal(t, want, time.Since(start))
		})
	}
}

func TestEachOfNothing(t *testing.T) {
	parallel.Each(0, nil, func(int) { t.Error("called without a value") })
}

func TestOnceLetsAFakeClockRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var once parallel.Once
		calls := 0
		parallel.Each(3, []int{1, 2, 3}, func(int) {
			once.Do(func() {
				time.Sleep(time.Hour)
				calls++
			})
			assert.Equal(t, 1, calls)
		})
	})
}
