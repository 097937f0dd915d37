package version_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/version"
)

var errConflict = apierrors.NewConflict(namespacedRecords.GroupResource(), "a", errors.New("changed"))

// updateAgainst makes one update on a hub that refuses the first creations. It returns how many it tried.
func updateAgainst(ctx context.Context, t *testing.T, refusal error, refusals int) (attempts int, _ error) {
	hub := listableHub()
	hub.PrependReactor("create", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		attempts++
		return attempts <= refusals, nil, refusal
	})
	err := storeOn(t, hub, "").Update(ctx, version.Change{Key: configMap("a"), Set: map[string]version.Entry{"eu": {}}})
	return attempts, err
}

func TestUpdateRetriesOnlyLostRaces(t *testing.T) {
	forbidden := apierrors.NewForbidden(namespacedRecords.GroupResource(), "a", errors.New("no"))
	for name, c := range map[string]struct {
		refusal            error
		refusals, attempts int
		want               error
	}{
		"a conflict":                     {errConflict, 1, 2, nil},
		"another writer created it":      {apierrors.NewAlreadyExists(namespacedRecords.GroupResource(), "a"), 1, 2, nil},
		"retries go on at the top delay": {errConflict, 49, 50, nil},
		"endless conflicts":              {errConflict, 1000, 50, errConflict},
		"any other error":                {forbidden, 1, 1, forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				attempts, err := updateAgainst(t.Context(), t, c.refusal, c.refusals)
				require.ErrorIs(t, err, c.want)
				assert.Equal(t, c.attempts, attempts)
			})
		})
	}
}

func TestUpdateThatRunsOutOfTimeGivesItsLastErrorToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := updateAgainst(ctx, t, errConflict, 1000)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errConflict)
	})
}
