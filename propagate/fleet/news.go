package fleet

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
)

// news is what the user has yet to be told.
type news struct {
	statuses sets.Set[string]
	orphans  sets.Set[federate.Ref]
	members  bool
	lines    []logLine
}

type logLine struct {
	message       string
	keysAndValues []any
}

func noNews() news { return news{statuses: sets.New[string](), orphans: sets.New[federate.Ref]()} }

func (f *Fleet) statusChangedLocked(b *bundle) {
	b.reports.changes++
	if f.opts.OnStatus != nil {
		f.news.statuses.Insert(b.key)
		signal(f.newsReady)
	}
}

func (f *Fleet) membersChangedLocked() {
	if f.opts.OnMembers != nil {
		f.news.members = true
		signal(f.newsReady)
	}
}

func (f *Fleet) mayBeOrphanLocked(ref federate.Ref) {
	if f.opts.OnOrphan != nil {
		f.news.orphans.Insert(ref)
		signal(f.newsReady)
	}
}

// logLocked has a line logged once the lock is free, since the logger is the user's.
func (f *Fleet) logLocked(message string, keysAndValues ...any) {
	if f.log.GetSink() != nil {
		f.news.lines = append(f.news.lines, logLine{message, keysAndValues})
		signal(f.newsReady)
	}
}

// runCallbacks calls the user's functions from a goroutine of its own, so that they
// may call the Fleet, and a slow one holds up no write.
func (f *Fleet) runCallbacks(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.newsReady:
		}
		f.mu.Lock()
		latest := f.news
		f.news = noNews()
		f.mu.Unlock()

		for _, line := range latest.lines {
			f.log.Info(line.message, line.keysAndValues...)
		}
		if latest.members {
			f.opts.OnMembers()
		}
		for key := range latest.statuses {
			f.opts.OnStatus(key)
		}
		for ref := range latest.orphans {
			f.opts.OnOrphan(ref)
		}
	}
}
