package deadline_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/deadline"
)

func TestRunLeavesACallThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, started := make(chan struct{}), time.Now()
		_, err := deadline.Run(t.Context(), time.Second, func(context.Context) (int, error) { <-release; return 1, nil })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Less(t, time.Since(started), 2*time.Second)

		close(release)
		value, err := deadline.Run(t.Context(), time.Second, func(context.Context) (int, error) { return 1, nil })
		require.NoError(t, err)
		assert.Equal(t, 1, value)
	})
}
