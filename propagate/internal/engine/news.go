package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// newsOf returns what others have to know of a write.
func newsOf(c *change) marker.News {
	now := time.Now()
	if kinds.IsConfiguration(c.GroupKind()) {
		return c.configWrite().News(now)
	}
	news := marker.News{Share: decide.ShareAfter(c.desired, now)}
	if kinds.IsCustom(c.GroupKind()) {
		news.Spec = decide.SpecWriteAfter(c.decision, c.desired, c.live, now)
	}
	return news
}

func (c *change) configWrite() decide.ConfigWrite {
	return decide.ConfigWrite{
		Decision: c.decision, Desired: c.desired, MayHaveUsers: c.MayHaveUsers,
		Before: cmp.Or(c.live, c.predecessor), After: cmp.Or(c.admitted, c.decision.Merged),
	}
}

// tryIfInDoubt asks the server whether an update changes a Secret. Without a record, one
// that a webhook edits would seem new to each process, and restart its workloads each time.
func (a *applier) tryIfInDoubt(ctx context.Context, c *change) {
	isUnknownSecret := c.GroupKind() == kinds.Secret && c.Entry.DesiredHash == ""
	if c.mode != Write || !isUnknownSecret || isFromStockFake(c.live) {
		return
	}
	mayBeNoted := c.RestartsOthers || c.MayHaveUsers || decide.ChangeOn(c.live) != ""
	if mayBeNoted && c.configWrite().ChangesData() {
		dry := *c
		dry.mode = DryRun
		// The write itself reports a failure.
		c.admitted, _ = a.sendUpdate(ctx, &dry)
	}
}
