// Package preview says what the controller would do, and writes nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/version"
)

// Options configures [Run].
type Options struct {
	Hub     hub.Options
	Fleet   fleet.Options
	Members members.Source
	// ServiceAccount is as in [hub.Inputs.User].
	ServiceAccount string
}

// Run prints a line for each object and member, and a diff for each update. It
// fails if anything would.
func Run(ctx context.Context, client dynamic.Interface, opts Options, out io.Writer) error {
	records, err := version.NewCRStore(client, version.CROptions{})
	if err != nil {
		return err
	}
	opts.Fleet.Dispatch.Tracker, opts.Fleet.Dispatch.Logger = version.NewBuffer(records, version.BufferOptions{CacheFor: time.Hour}), logr.Discard()
	f, err := fleet.New(opts.Fleet)
	if err != nil {
		return err
	}
	opts.Hub.ReadOnly = true
	store := hub.New(client, opts.Hub, hub.Listener{ObjectChanged: func(hub.Key) {}, KindsChanged: func() {}, SystemNamespaceChanged: func() {}})
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.Start(ctx) })
	group.Go(func() error { return opts.Members(ctx, f.SetMembers) })
	group.Go(func() error {
		defer stop()
		go store.Run(ctx)
		return (&printer{out: out}).plan(ctx, store, f, opts.ServiceAccount)
	})
	return group.Wait()
}

// faultOf names a member's state as its KubeFedCluster would.
func faultOf(state fleet.MemberState) string {
	switch state {
	case fleet.MemberUnusable:
		return "ClusterConfigMalformed"
	case fleet.MemberDuplicate:
		return "ClusterDuplicate"
	default:
		return "ClusterNotReachable"
	}
}

func (p *printer) plan(ctx context.Context, store *hub.Store, f *fleet.Fleet, serviceAccount string) error {
	reading, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// A plan of nothing waits for the members and their probes.
	_, err := f.Plan(reading, nil)
	if err != nil || !cache.WaitForCacheSync(reading.Done(), store.IsFilled) {
		return fmt.Errorf("reading the hub: %w", reading.Err())
	}
	if len(f.Members()) == 0 {
		p.line("there are no members")
	}
	for _, member := range f.Members() {
		if member.State != fleet.MemberReady {
			p.failure("%s %s: %s", member.Name, faultOf(member.State), member.Err)
		}
	}
	bundles, isSplit := p.load(store, serviceAccount), map[federate.Ref]bool{}
	for _, bundle := range bundles {
		isSplit[bundle.Resources[0].Ref()] = bundle.Resources[0].Among(nil) != bundle.Resources[0]
	}
	changes, err := f.Plan(ctx, bundles)
	for _, change := range changes {
		p.result(change.Result, change.NeedsConfirmation)
		p.remarks(change.Result, isSplit[change.Ref])
	}
	if err == nil && p.failures > 0 {
		return fmt.Errorf("the dry run found failures: %d", p.failures)
	}
	return err
}

type printer struct {
	out      io.Writer
	failures int
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

func (p *printer) failure(format string, args ...any) {
	p.failures++
	p.line(format, args...)
}

// load returns the bundles to plan, and says what happens to the other objects.
func (p *printer) load(store *hub.Store, serviceAccount string) (bundles []fleet.Bundle) {
	for _, key := range slices.SortedFunc(slices.Values(store.Keys()), func(a, b hub.Key) int { return strings.Compare(a.String(), b.String()) }) {
		in, err := store.Inputs(key)
		if err != nil {
			p.failure("%s cannot be read: %v", key, err)
		}
		if in == nil {
			continue
		}
		ref := federate.RefOf(in.Object)
		switch resource, err := in.Load(); {
		case in.Deleting() && in.Object.GetAnnotations()[annotation.Orphan] == "true":
			p.line("%s is being deleted: its copies would be released", ref)
		case in.Deleting():
			p.line("%s is being deleted: its copies would be deleted", ref)
		case errors.Is(err, hub.ErrNamespaceNotFederated):
			p.line("%s: %v", ref, err)
		case err != nil:
			p.failure("%s is invalid: %v", ref, err)
		default:
			bundles = append(bundles, fleet.Bundle{
				Key: ref.String(), Revision: "1", Resources: []*federate.Resource{resource}, State: annotation.StateOf(in.Object), DeleteData: in.DeletesData(),
				Impersonate: in.User(serviceAccount),
			})
		}
	}
	return bundles
}

func (p *printer) result(result propagate.Result, held bool) {
	switch {
	case result.Reason == propagate.ReasonNotSelected:
	case result.Action == propagate.Failed:
		p.failure("%s", result)
	case held:
		p.line("%s, once confirmed: more copies would go than --max-removals allows, or the object is placed nowhere", result)
	case result.Action == propagate.Updated && result.Diff != nil && !slices.ContainsFunc(result.Diff.Changes, beyondMarkers):
		p.line("%s, fedsync.io markers only", result)
	case result.Action == propagate.Updated && result.Diff != nil:
		p.line("%s\n    %s", result, strings.ReplaceAll(strings.TrimSpace(result.Diff.Unified), "\n", "\n    "))
	default:
		p.line("%s", result)
	}
}

// remarks adds a result's warnings, and points out where a replica split moves what runs.
func (p *printer) remarks(result propagate.Result, isSplit bool) {
	for _, warning := range result.Warnings() {
		p.line("    warning: %q", warning)
	}
	scales := func(change propagate.Change) bool { return change.Path == "/spec/replicas" || change.Path == "/spec" }
	if isSplit && result.Diff != nil && slices.ContainsFunc(result.Diff.Changes, scales) {
		p.line("    warning: its ReplicaSchedulingPreference gives this cluster other replicas than it has; KubeFed divided some differently (see docs/from-kubefed.md)")
	}
}

// beyondMarkers tells the changes that matter from those that every takeover makes.
func beyondMarkers(change propagate.Change) bool {
	if added, ok := change.New.(map[string]any); ok && change.Old == nil && change.Path == "/metadata/annotations" {
		return slices.ContainsFunc(slices.Collect(maps.Keys(added)), func(key string) bool { return !strings.HasPrefix(key, "fedsync.io/") })
	}
	return !strings.HasPrefix(change.Path, "/metadata/labels/fedsync.io~1") && !strings.HasPrefix(change.Path, "/metadata/annotations/fedsync.io~1")
}
