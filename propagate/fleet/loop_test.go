package fleet_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/propagate/fleet"
)

// putAfterEachStatus acts as a controller does, and returns how many puts that made in ten seconds.
func (s *scene) putAfterEachStatus(next func(round int64) fleet.Bundle) int64 {
	var rounds atomic.Int64
	s.opts.OnStatus = func(string) {
		// A loop must let the clock move.
		<-time.After(5 * time.Millisecond)
		assert.NoError(s, s.Put(next(rounds.Add(1))))
	}
	s.restart()
	require.NoError(s, s.Put(next(0)))
	s.pass(10 * time.Second)
	return rounds.Load()
}

func TestASaveThatFailsBacksOffAlthoughTheStateIsLost(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		resources := s.resources(configMap("settings", "a"))
		s.opts.Save = func(context.Context, string, string) error { return errHubDown }
		rounds := s.putAfterEachStatus(func(round int64) fleet.Bundle {
			b := fleet.Bundle{Key: shop.Key, Revision: "1", Resources: resources}
			if round == 0 {
				b.State = `{"clusters":["eu"]}`
			}
			return b
		})
		assert.InDelta(t, 10, rounds, 9)
	})
}

func TestAnErrorWhoseWordsVaryMakesNoLoop(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		failing := func(port int64) fleet.Bundle {
			return fleet.Bundle{Key: shop.Key, Revision: "1", Err: fmt.Errorf("port %d was reset", port)}
		}
		assert.EqualValues(t, 1, s.putAfterEachStatus(failing))
		require.NoError(t, s.Put(failing(7)))
		assert.EqualError(t, s.status(shop.Key).Err, "port 7 was reset")
		s.settle()
	})
}

func TestBundlesSwapObjectsInPlace(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		a, b := fleet.Bundle{Key: "a"}, fleet.Bundle{Key: "b"}
		s.put(a, configMap("one", "a"))
		s.put(b, configMap("two", "b"))
		require.Error(t, s.tryPut(a, configMap("two", "a")))
		s.takeWrites()
		s.put(b, configMap("one", "b"))
		assert.NotContains(t, s.takeWrites(), "eu delete configmaps")
		assert.Equal(t, "b", s.value("eu", configMapRef("one")))
		assert.Equal(t, "a", s.value("eu", configMapRef("two")))
	})
}
