package engine

import (
	"context"

	"github.com/fedsync/fedsync/version"
)

// promptJobRecords writes a Job's outcome through the buffer. The Job is cleaned
// up right after, and a restart would otherwise not know that it ran.
type promptJobRecords struct{ *version.Buffer }

// Update implements version.Tracker.
func (r promptJobRecords) Update(ctx context.Context, change version.Change) error {
	if err := r.Buffer.Update(ctx, change); err != nil {
		return err
	}
	// Only the entry of a Job with a TTL, or of a recreate under way, has a State.
	for _, entry := range change.Set {
		if len(entry.State) > 0 {
			return r.FlushKey(ctx, change.Key)
		}
	}
	return nil
}

// dropRecord removes the controller's entries, and with the last the record. A
// set that has the same object in another cluster still needs its own.
func (e *Engine) dropRecord(ctx context.Context, key version.Key) error {
	record, err := e.records.Get(ctx, key)
	change, shared := version.Change{Key: key}, false
	for cluster, entry := range record.Clusters {
		if entry.Set == "" && (entry.Owner == "" || entry.Owner == e.opts.Owner) {
			change.Remove = append(change.Remove, cluster)
		} else {
			shared = true
		}
	}
	// A record is only a cache, and must not keep the object from going.
	e.logRecordError(ctx, err)
	if shared {
		err = e.records.Update(ctx, change)
	} else {
		err = e.records.Delete(ctx, key)
	}
	e.logRecordError(ctx, e.records.FlushKey(ctx, key))
	return err
}
