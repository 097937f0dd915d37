// Package version records what was last propagated to which cluster, so that an
// unchanged copy needs no write. Give a [Tracker] to a dispatcher, and ask it later:
//
//	tracker := version.NewMemory()
//	d, err := propagate.New(clusters, propagate.Options{Tracker: tracker})
//	record, err := tracker.Get(ctx, version.Key(resource.Ref()))
//
// Records are a cache. Losing one may cost a needless write, leave a copy
// unpruned or rerun a Job with a TTL; it never deletes anything.
//
// A [Tracker] stores records: [Memory] for the life of a process, [CRStore] in
// custom resources on a hub cluster. A [Buffer] in front of either takes writes
// off the caller's path. [NewEntry] and [Entry.Current] let a controller use a
// tracker without the rest of fedsync.
//
// A [History] stores the revisions of a set or a bundle, for rollbacks: [MemoryHistory] for the
// life of a process, [SecretHistory] in Secrets on a hub.
package version
