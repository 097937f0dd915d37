package propagate_test

import (
	"context"
	"errors"

	"github.com/fedsync/fedsync/version"
)

var errNoReply = errors.New("connection reset")

// faultyTracker fails every request while it is down.
type faultyTracker struct {
	version.Tracker
	down bool
}

var errHubDown = errors.New("the hub is down")

func (f *faultyTracker) Get(ctx context.Context, key version.Key) (version.Record, error) {
	if f.down {
		return version.Record{}, errHubDown
	}
	return f.Tracker.Get(ctx, key)
}

func (f *faultyTracker) List(ctx context.Context, opts version.ListOptions) ([]version.Record, error) {
	if f.down {
		return nil, errHubDown
	}
	return f.Tracker.List(ctx, opts)
}

func (f *faultyTracker) Update(ctx context.Context, change version.Change) error {
	if f.down {
		return errHubDown
	}
	return f.Tracker.Update(ctx, change)
}
