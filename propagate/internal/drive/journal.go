package drive

import (
	"context"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// Announce implements step.Journal. Only a set is pruned by its records, so only
// there does a copy need one before it exists. One write covers all visited clusters.
func (v *visit) Announce(ctx context.Context, ref federate.Ref) {
	c, it := v.call, v.call.inInput[ref]
	if c.Policy.Set == "" || it.account.unread {
		return
	}
	it.account.announcement.Do(func() {
		entries := map[string]version.Entry{}
		for _, cluster := range c.Clusters {
			if cluster.Visit && !it.account.has(cluster.Name) && it.resource.Target(cluster.Cluster).Decision == federate.Place {
				entries[cluster.Name] = version.Entry{Resource: it.Resource, Owner: c.Policy.Owner, Set: c.Policy.Set}
				it.account.announced = append(it.account.announced, cluster.Name)
			}
		}
		c.ledger.write(ctx, version.Change{Key: version.Key(ref), Source: it.account.source, Set: entries})
	})
}

// Save implements step.Journal.
func (v *visit) Save(ctx context.Context, ref federate.Ref, entry version.Entry) bool {
	account := v.call.inInput[ref].account
	account.book(v.Name, outcome.Outcome{Entry: &entry})
	return v.call.ledger.write(ctx, version.Change{Key: version.Key(ref), Source: account.source, Set: map[string]version.Entry{v.Name: entry}})
}
