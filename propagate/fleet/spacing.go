package fleet

import (
	"hash/fnv"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/backoff"
)

// This file spaces the hub's writes about a bundle that is in many members. Each is as
// large as the fleet, so one for each member's news would cost its square.

const (
	// wideBundle is the number of members from which writes are spaced.
	wideBundle = 50
	// These are for each member: 2 and 10 seconds with 1,000 of them.
	layoutDelay    = 2 * time.Millisecond
	rewordInterval = 10 * time.Millisecond
)

// reports is what is known of the writes of a bundle's status.
type reports struct {
	// width is the most members that this revision has had work in.
	width int
	// changes counts those of the status.
	changes int
	// latest is a digest of the report that has last had its turn, at latestAt.
	latest   uint64
	latestAt time.Time
	repeats  backoff.Repeats
}

func (r *reports) spacing(perMember time.Duration) time.Duration {
	if r.width < wideBundle {
		return 0
	}
	return time.Duration(r.width) * perMember
}

// requestLayoutSoonLocked is requestLayoutLocked for one member's news. It lets that of others come in.
func (f *Fleet) requestLayoutSoonLocked(b *bundle) {
	if delay := b.reports.spacing(layoutDelay); delay > 0 {
		f.layouts.addAt(b.key, time.Now().Add(delay))
		return
	}
	f.requestLayoutLocked(b)
}

// TurnToReport says how long to wait before you write a bundle's status to your hub. With zero, write it now.
// Call it only if the stored status differs from the report, which is what you would write, less any times.
//
// A report that has to be written again and again, since someone undoes it, meets a backoff. For a bundle
// in 50 members or more, one that is not urgent also waits 10 ms for each member after the one before.
func (f *Fleet) TurnToReport(key string, report []byte, isUrgent bool) (wait time.Duration) {
	hash := fnv.New64a()
	hash.Write(report)
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.bundles[key]
	if b == nil {
		return 0
	}

	r := &b.reports
	now := time.Now()
	isRepeat := hash.Sum64() == r.latest
	if !isUrgent {
		wait = r.latestAt.Add(r.spacing(rewordInterval)).Sub(now)
	}
	if isRepeat {
		wait = max(wait, r.repeats.Next().Sub(now))
	}
	if wait > 0 {
		return wait
	}
	if isRepeat {
		r.repeats.Count(now)
	} else {
		r.repeats = backoff.Repeats{}
	}
	r.latest = hash.Sum64()
	r.latestAt = now
	return 0
}
