package drive

import (
	"context"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Announce implements step.Journal. Only a set is pruned by its records, so only
// there does a copy need one before it exists. One write covers all visited clusters.
func (v *visit) Announce(ctx context.Context, ref federate.Ref) {
	c, it := v.call, v.call.inInput[ref]
	if c.Policy.Set == "" || !it.account.lacks(v.Name) {
		return
	}
	it.account.announcement.Do(func() {
		entries := map[string]version.Entry{}
		for _, cluster := range c.Clusters {
			if cluster.Visit && it.account.lacks(cluster.Name) && it.resource.Target(cluster.Cluster).Decision == federate.Place {
				entries[cluster.Name] = version.Entry{Resource: it.Resource, Owner: c.Policy.Owner, Set: c.Policy.Set}
				it.account.announced = append(it.account.announced, cluster.Name)
			}
		}
		c.ledger.writeBriefly(ctx, it.account.setting(entries))
	})
}

// Save implements step.Journal.
func (v *visit) Save(ctx context.Context, ref federate.Ref, entry version.Entry) bool {
	account := v.call.inInput[ref].account
	account.book(v.Name, outcome.Outcome{Entry: &entry})
	return v.call.ledger.write(ctx, account.setting(map[string]version.Entry{v.Name: entry}))
}

// awaitRecordOfRun lets a Job with a TTL wait for a slow Tracker, since only its record shows that it has run.
func (v *visit) awaitRecordOfRun(ctx context.Context, j *job) {
	if j.GroupKind() != kinds.Job || !j.account.history(v.Name).Unread {
		return
	}
	if desired, _ := v.call.desire(ctx, j, v.Cluster.Cluster)(nil); desired != nil && decide.Expires(desired.Object) {
		v.call.ledger.awaitLoaded()
	}
}
