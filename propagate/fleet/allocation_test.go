// The race detector makes pools drop their buffers at random.
//go:build !race

package fleet_test

import (
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAStepAllocatesNothingForTheOtherMembers(t *testing.T) {
	bytesPerRepair := func(size int) (bytes uint64) {
		synctest.Test(t, func(t *testing.T) {
			repair := repairing(t, size, true)
			synctest.Wait()
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range 8 {
				repair()
				synctest.Wait()
			}
			runtime.ReadMemStats(&after)
			bytes = after.TotalAlloc - before.TotalAlloc
		})
		return bytes
	}
	assert.Less(t, float64(bytesPerRepair(200)), 1.15*float64(bytesPerRepair(10)))
}

func TestARolloutStepsAndAllocatesInProportionToItsMembers(t *testing.T) {
	perMember := func(size int) (steps, bytes float64) {
		synctest.Test(t, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			count := rollOut(t, size).steps
			runtime.ReadMemStats(&after)
			steps = float64(count) / float64(size)
			bytes = float64(after.TotalAlloc-before.TotalAlloc) / float64(size)
		})
		return steps, bytes
	}
	_, fewBytes := perMember(50)
	steps, manyBytes := perMember(500)
	assert.LessOrEqual(t, steps, 3.0, "a look, a write, and a look at the write's event")
	assert.Less(t, manyBytes, 1.15*fewBytes)
}
