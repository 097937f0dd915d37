package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
)

func TestWait(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile  func(*scene)
		want, said string
	}{
		"healthy":     {func(s *scene) { assert.NoError(s, s.eu.MarkHealthy(s.ref(web))) }, "web Created", ""},
		"failed":      {func(s *scene) { assert.NoError(s, s.eu.MarkFailed(s.ref(web), "bad image")) }, "web Failed/Unhealthy", "is current, but Failed"},
		"slow":        {func(*scene) {}, "web Failed/Unhealthy", "after 1m0s still Progressing"},
		"deleted":     {func(s *scene) { s.remove(web) }, "web Failed/Unhealthy", "deleted or replaced"},
		"unreadable":  {func(s *scene) { s.refuse(errForbidden, "get deployments") }, "web Failed/Unhealthy", "it cannot be read"},
		"unreachable": {func(s *scene) { s.eu.TakeDown() }, "web Failed/Unreachable", ""},
	} {
		inScene(t, func(s *scene) {
			s.opts.Wait = time.Minute
			soon(func() { c.meanwhile(s) })
			assert.Equal(s, []string{c.want}, s.sync(web), name)
			assert.Contains(s, s.said(), c.said, name)
		})
	}
}

func TestWaitForACopyThatSomeoneIsDeleting(t *testing.T) {
	inScene(t, func(s *scene) {
		s.sync(settings)
		s.patch(settings, addFinalizer)
		s.remove(settings)
		assert.Equal(s, []string{"settings Skipped/Terminating"}, s.sync(settings))
		s.opts.Wait = time.Minute
		assert.Equal(s, []string{"settings Failed/Unhealthy"}, s.sync(settings))
		soon(func() { s.patch(settings, removeFinalizer) })
		assert.Equal(s, []string{"settings Created"}, s.sync(settings))
	})
}

func TestJobGetsItsTTLBackOnceItsOutcomeIsOnRecord(t *testing.T) {
	inScene(t, func(s *scene) {
		ttl := func() any { return tree.Get(s.get(hook).Object, "spec", "ttlSecondsAfterFinished") }
		s.opts.Wait = time.Minute
		soon(func() {
			assert.EqualValues(s, 86400, ttl())
			assert.NoError(s, s.eu.MarkHealthy(s.ref(hook)))
		})
		assert.Equal(s, []string{"hook Created"}, s.sync(hook))
		assert.EqualValues(s, 0, ttl())

		s.remove(hook)
		assert.Equal(s, []string{"hook Skipped/Expired"}, s.sync(hook))
		s.opts.Wait = 0
		s.eu.Rebuild()
		assert.Equal(s, []string{"hook Created"}, s.sync(hook), "it has not run in this cluster")
	})
}

func TestNewTemplateRerunsAFailedJob(t *testing.T) {
	inScene(t, func(s *scene) {
		s.sync(hook)
		assert.NoError(s, s.eu.MarkFailed(s.ref(hook), "no"))
		assert.Equal(s, []string{"hook Unchanged"}, s.sync(hook))
		s.refuse(errForbidden, "create jobs")
		assert.Equal(s, []string{"hook Failed/Forbidden"}, s.sync(changed(hook)))
		assert.NotNil(s, s.get(hook))
		s.eu.Intercept(nil)
		assert.Equal(s, []string{"hook Updated/Recreated"}, s.sync(changed(hook)))
	})
}
