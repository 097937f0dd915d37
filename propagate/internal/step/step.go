// Package step reads, decides and writes for one object in one cluster. It never sleeps.
package step

import (
	"context"
	"errors"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

// attempts bounds how often a step reads again after a conflict.
const attempts = 6

// Mode says how far a step goes.
type Mode int

// The modes.
const (
	// Write carries decisions out.
	Write Mode = iota
	// Offline reports them.
	Offline
	// DryRun reports what the server would make of them.
	DryRun
	// Glance is Offline for a cluster that the caller should not wait for. It
	// takes the cache's word that the cluster is down, or that a copy differs.
	Glance
)

// Runner runs steps in one cluster. It is safe for concurrent use.
type Runner struct {
	Client *member.Client
	// Cache may be nil.
	Cache   member.Cache
	Policy  decide.Policy
	Journal Journal

	Recreate bool
	Deletion metav1.DeleteOptions
}

// Journal puts on record at once what a later process must know, in case this one
// ends before the call does. It keeps the tracker's failures for the report.
type Journal interface {
	// Announce notes that the cluster is about to get a copy that is not on record.
	Announce(ctx context.Context, ref federate.Ref)
	// Save stores the cluster's entry, and reports whether that worked.
	Save(ctx context.Context, ref federate.Ref, entry version.Entry) bool
}

// Subject is one object in the runner's cluster.
type Subject struct {
	member.Address
	decide.History
	// RepairOnly turns any other write into a WaveWaiting outcome.
	RepairOnly bool
	// Awaited is set if a wait or a later wave depends on the copy's health.
	Awaited bool
	// Predecessor is the copy that was just deleted to be recreated, or nil.
	Predecessor *unstructured.Unstructured
}

// reading is an object, or its absence, and whether the server itself just said so.
type reading struct {
	live  *unstructured.Unstructured
	fresh bool
}

// read asks the cache first. A miss there means only that no copy of ours was
// seen, so it stands only if trustMiss and the record agrees.
func (r *Runner) read(ctx context.Context, subject Subject, mode Mode, trustMiss bool) (reading, *outcome.Fault) {
	if fault := r.Client.Unusable(ctx); fault != nil {
		return reading{}, fault
	}
	if r.Cache != nil {
		live, err := r.Cache.Get(ctx, subject.Resource, subject.Namespace, subject.Name)
		switch {
		case mode == Glance && errors.Is(err, member.ErrSilent):
			return reading{}, &outcome.Fault{Reason: outcome.Unreachable, Err: err}
		case err != nil:
		case live == nil && trustMiss && !subject.Recorded, live != nil && !predates(live, subject.Entry):
			return reading{live: live, fresh: mode == Glance}, nil
		}
	}
	return r.readLive(ctx, subject)
}

func (r *Runner) readLive(ctx context.Context, subject Subject) (reading, *outcome.Fault) {
	live, fault := r.Client.Get(ctx, subject.Address)
	return reading{live: live, fresh: true}, fault
}

// predates reports whether a cached copy is older than our last write. Its health
// would be an earlier version's, and a write over it would only conflict.
func predates(cached *unstructured.Unstructured, entry version.Entry) bool {
	if entry.UID != "" && entry.UID != cached.GetUID() {
		return true
	}
	kind, text, _ := strings.Cut(entry.Version, ":")
	recorded, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return false
	}
	if kind == "gen" {
		return cached.GetGeneration() < recorded
	}
	seen, err := strconv.ParseInt(cached.GetResourceVersion(), 10, 64)
	return err == nil && seen < recorded
}

// uncertain returns an entry that says only that the cluster may hold a copy.
func (r *Runner) uncertain(subject Subject) *version.Entry {
	entry := version.Entry{Resource: subject.Resource, Owner: r.Policy.Owner, Set: r.Policy.Set, State: subject.Entry.State}
	if entry.Set == "" {
		entry.Set = subject.Entry.Set
	}
	return &entry
}
