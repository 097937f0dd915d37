package records_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/propagate/internal/records"
	"github.com/fedsync/fedsync/propagate/internal/state"
	"github.com/fedsync/fedsync/version"
)

const timeout = 15 * time.Second

var (
	it, other = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "it"}, federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "other"}
	ours      = version.Entry{Resource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Owner: "me", Set: "s"}
)

// tracker is in memory. Each request first calls before, if set.
type tracker struct {
	version.Tracker
	before            func(context.Context) error
	requests, updates atomic.Int64
}

func newTracker(t *testing.T, stored map[federate.Ref]map[string]version.Entry) *tracker {
	memory := version.NewMemory()
	for ref, entries := range stored {
		require.NoError(t, memory.Update(t.Context(), version.Change{Key: version.Key(ref), Set: entries}))
	}
	return &tracker{Tracker: memory}
}

func (f *tracker) start(ctx context.Context) error {
	f.requests.Add(1)
	if f.before != nil {
		return f.before(ctx)
	}
	return ctx.Err()
}

func (f *tracker) Get(ctx context.Context, key version.Key) (version.Record, error) {
	if err := f.start(ctx); err != nil {
		return version.Record{}, err
	}
	return f.Tracker.Get(ctx, key)
}

func (f *tracker) List(ctx context.Context, opts version.ListOptions) ([]version.Record, error) {
	if err := f.start(ctx); err != nil {
		return nil, err
	}
	return f.Tracker.List(ctx, opts)
}

func (f *tracker) Update(ctx context.Context, change version.Change) error {
	if err := f.start(ctx); err != nil {
		return err
	}
	f.updates.Add(1)
	return f.Tracker.Update(ctx, change)
}

func (f *tracker) clusters(t *testing.T) []string {
	record, err := f.Tracker.Get(t.Context(), version.Key(it))
	require.NoError(t, err)
	return slices.Sorted(maps.Keys(record.Clusters))
}

func (f *tracker) open() (*records.Records, *records.Record) {
	rs := records.New(f, decide.Policy{Owner: "me", Set: "s"}, 1, timeout)
	return rs, rs.Add(it, &version.Source{})
}

func freeze(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestFlushWritesOnlyWhatChanged(t *testing.T) {
	for name, c := range map[string]struct {
		notes   map[string]outcome.Outcome
		want    []string
		updates int
	}{
		"nothing":             {map[string]outcome.Outcome{"eu": {}}, []string{"eu"}, 0},
		"the same entry":      {map[string]outcome.Outcome{"eu": {Entry: &ours}}, []string{"eu"}, 0},
		"forgets what is not": {map[string]outcome.Outcome{"us": {Forget: true}}, []string{"eu"}, 0},
		"moves":               {map[string]outcome.Outcome{"eu": {Forget: true}, "us": {Entry: &ours}}, []string{"us"}, 1},
	} {
		f := newTracker(t, map[federate.Ref]map[string]version.Entry{it: {"eu": ours}})
		rs, r := f.open()
		rs.Load(t.Context(), false)
		rs.Wait()
		for cluster, result := range c.notes {
			r.Note(cluster, result)
		}
		rs.Flush(t.Context())
		assert.Equal(t, c.want, f.clusters(t), name)
		assert.EqualValues(t, c.updates, f.updates.Load(), name)
	}
}

func TestAnnouncementIsTakenBackWhereNoWriteFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTracker(t, nil)
		rs, r := f.open()
		rs.Load(t.Context(), false)
		rs.Announce(t.Context(), r, map[string]version.Entry{"eu": ours, "us": ours})
		assert.Equal(t, []string{"eu", "us"}, f.clusters(t))

		require.True(t, rs.Save(t.Context(), r, "eu", ours))
		assert.False(t, r.Lacks("eu"))
		rs.Wait()
		rs.Flush(t.Context())
		assert.Equal(t, []string{"eu"}, f.clusters(t))
	})
}

func TestFlushOutlivesACancelledCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTracker(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		rs, r := f.open()
		rs.Load(ctx, false)
		r.Note("eu", outcome.Outcome{Entry: &ours})
		cancel()
		rs.Flush(ctx)
		assert.Equal(t, []string{"eu"}, f.clusters(t))
	})
}

func TestListingFindsLeftovers(t *testing.T) {
	f := newTracker(t, map[federate.Ref]map[string]version.Entry{it: {"eu": ours}, other: {"us": ours, "asia": {Resource: ours.Resource, Owner: "rival"}}})
	rs, _ := f.open()
	rs.Load(t.Context(), true)
	assert.Len(t, rs.InSet(), 2)
	assert.Equal(t, decide.History{Entry: ours, Recorded: true}, rs.Of(other).History("us"))
	rs.Wait()
	assert.Equal(t, map[federate.Ref][]string{it: {"eu"}, other: {"us"}}, rs.Clusters())
}

func TestFailedReadIsNotAnEmptyRecord(t *testing.T) {
	f := newTracker(t, nil)
	refused := errors.New("refused")
	f.before = func(context.Context) error { return refused }
	rs, r := f.open()
	rs.Load(t.Context(), true)
	rs.Wait()
	assert.True(t, r.History("eu").Unread)
	assert.False(t, r.Lacks("eu"))
	all, listing := rs.Errors()
	assert.Len(t, all, 2)
	assert.ErrorIs(t, listing, refused)
}

func TestFrozenTrackerCostsOneDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTracker(t, nil)
		f.before = freeze
		rs, r := f.open()
		rs.Add(other, nil)
		start := time.Now()
		rs.Load(t.Context(), true)
		assert.Equal(t, time.Second, time.Since(start), "the members go on")

		r.Note("eu", outcome.Outcome{Entry: &ours})
		rs.Wait()
		rs.Flush(t.Context())
		assert.Equal(t, timeout, time.Since(start))
		assert.EqualValues(t, 1, f.requests.Load())
		all, listing := rs.Errors()
		assert.Len(t, all, 1)
		assert.ErrorContains(t, listing, "the tracker does not answer")
	})
}

func TestSlowAnnouncementsDelayTheMembersOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newTracker(t, nil)
		rs, first := f.open()
		second := rs.Add(other, &version.Source{})
		rs.Load(t.Context(), false)
		f.before = freeze
		start := time.Now()
		for _, r := range []*records.Record{first, second} {
			rs.Announce(t.Context(), r, map[string]version.Entry{"eu": ours})
		}
		assert.Equal(t, time.Second, time.Since(start))
		rs.Wait()
	})
}

func TestStoredFormOfASoakAndAFailure(t *testing.T) {
	rollout := state.Rollout{
		Soaks:   []state.Soak{{}, {Content: 0x9f3a, Since: time.UnixMilli(1798761600001)}},
		Content: "c0ffee", Failed: map[string]int{"eu": 1},
	}
	f := newTracker(t, map[federate.Ref]map[string]version.Entry{it: {"eu": ours}})
	rs, _ := f.open()
	rs.Load(t.Context(), false)
	rs.Wait()
	rs.NoteRollout([]federate.Ref{it}, rollout, map[string]int{"eu": 1})
	rs.Flush(t.Context())
	record, err := f.Get(t.Context(), version.Key(it))
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"fedsync.io/soak": "1 9f3a 1798761600001", "fedsync.io/failed": "1 c0ffee"}, record.Clusters["eu"].State)

	rs, _ = f.open()
	rs.Load(t.Context(), false)
	rs.Wait()
	assert.Equal(t, rollout, rs.ReadRollout([]federate.Ref{it}, 2, "c0ffee"))
	assert.Empty(t, rs.ReadRollout([]federate.Ref{it}, 2, "other content").Failed)
}
