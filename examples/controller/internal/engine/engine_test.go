package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRepeatedDriftBacksOff(t *testing.T) {
	var o outcome
	var delays []time.Duration
	now := time.Now()
	for range 100 {
		o.countRepair(now)
		delays, now = append(delays, o.nextRepair().Sub(now)), o.nextRepair()
	}
	assert.Equal(t, []time.Duration{0, 0, time.Second, 2 * time.Second, 4 * time.Second}, delays[:5])
	assert.Equal(t, lastRepairDelay, delays[99])

	now = now.Add(calmPeriod + time.Second)
	o.countRepair(now)
	assert.Equal(t, now, o.nextRepair())
}

func TestPacerYieldsForABoundedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pacer
		yielded := func() time.Duration {
			start := time.Now()
			require.NoError(t, p.yield(t.Context()))
			return time.Since(start)
		}
		assert.Zero(t, yielded())
		p.busy()
		assert.Equal(t, lull, yielded())

		p.busy()
		go func() {
			for ticks := time.Tick(lull / 2); t.Context().Err() == nil; {
				select {
				case <-ticks:
					p.busy()
				case <-t.Context().Done():
				}
			}
		}()
		assert.Equal(t, maxYield, yielded())
	})
}

func TestOutcomeOfAnOldPlanIsDropped(t *testing.T) {
	members := &fleet{lanes: map[string]*lane{"a": nil, "b": nil}}
	obj := &object{plan: &plan{loaded: &loaded{}}, outcomes: map[string]outcome{}}
	first := &plan{loaded: &loaded{fleet: members}, tasks: map[string]task{"a": place, "b": awaitApproval}}
	assert.ElementsMatch(t, []string{"a", "b"}, obj.publish(first))
	obj.note(first, "a", outcome{done: true})

	approved := &plan{loaded: first.loaded, tasks: map[string]task{"a": place, "b": deselect}}
	assert.Equal(t, []string{"b"}, obj.publish(approved))
	obj.note(approved, "b", outcome{done: true})
	_, gone := obj.findings(first.loaded)
	assert.True(t, gone.Has("b"))
	assert.Len(t, obj.outcomes, 2)

	edited := &plan{loaded: &loaded{fleet: members}, tasks: approved.tasks}
	_, gone = obj.findings(edited.loaded)
	assert.Empty(t, gone)
	obj.publish(edited)
	obj.note(approved, "a", outcome{done: true})
	assert.Empty(t, obj.outcomes)
}
