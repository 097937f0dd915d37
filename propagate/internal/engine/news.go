package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/decide"
)

// newsOf returns what workloads and operators have yet to react to after a write.
func newsOf(c *change) marker.News {
	switch {
	case kinds.IsConfiguration(c.GroupKind()):
		return c.configWrite().News(time.Now())
	case kinds.IsCustom(c.GroupKind()):
		return marker.News{Spec: decide.SpecWriteAfter(c.decision, c.desired, c.live, time.Now())}
	}
	return marker.News{}
}

func (c *change) configWrite() decide.ConfigWrite {
	return decide.ConfigWrite{
		Decision: c.decision, Desired: c.desired,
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
	mayBeNoted := c.RestartsOthers || decide.ChangeOn(c.live) != ""
	if mayBeNoted && c.configWrite().ChangesData() {
		dry := *c
		dry.mode = DryRun
		// The write itself reports a failure.
		c.admitted, _ = a.sendUpdate(ctx, &dry)
	}
}
