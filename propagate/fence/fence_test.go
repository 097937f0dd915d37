package fence_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/fedsync/fedsync/propagate/fence"
)

type slowLock struct {
	resourcelock.Interface
	latency time.Duration
	err     error
}

func (*slowLock) Identity() string { return "us" }

func (l *slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(l.latency)
	return l.err
}

func TestOnlyARecentRenewalCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner := &slowLock{}
		lock := fence.New(inner, 10*time.Second)
		ours := resourcelock.LeaderElectionRecord{HolderIdentity: "us"}
		assert.Error(t, lock.Check(), "before the election")
		require.NoError(t, lock.Update(t.Context(), ours))
		assert.NoError(t, lock.Check())

		*inner = slowLock{latency: 11 * time.Second}
		require.NoError(t, lock.Update(t.Context(), ours))
		assert.Error(t, lock.Check(), "after a pause before the answer")

		*inner = slowLock{err: assert.AnError}
		require.Error(t, lock.Update(t.Context(), ours))
		assert.Error(t, lock.Check(), "after a refusal")

		*inner = slowLock{}
		require.NoError(t, lock.Update(t.Context(), ours))
		require.NoError(t, lock.Update(t.Context(), resourcelock.LeaderElectionRecord{}))
		assert.Error(t, lock.Check(), "after giving it up")
	})
}
