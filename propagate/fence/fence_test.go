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

// storedLock keeps a holder, and checks no versions.
type storedLock struct {
	resourcelock.Interface
	holder string
}

func (*storedLock) Identity() string { return "us" }

func (l *storedLock) Get(context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	return &resourcelock.LeaderElectionRecord{HolderIdentity: l.holder}, nil, nil
}

func (l *storedLock) Update(_ context.Context, record resourcelock.LeaderElectionRecord) error {
	l.holder = record.HolderIdentity
	return nil
}

func TestOnlyOurOwnLockIsGivenUp(t *testing.T) {
	for holder, want := range map[string]string{"us": "", "our successor": "our successor"} {
		inner := &storedLock{}
		lock := fence.New(inner, time.Minute)
		require.NoError(t, lock.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: "us"}))
		inner.holder = holder
		_, _, err := lock.Get(t.Context())
		require.NoError(t, err)
		require.NoError(t, lock.Update(t.Context(), resourcelock.LeaderElectionRecord{}))
		assert.Equal(t, want, inner.holder)
		assert.Error(t, lock.Check())
	}
}
