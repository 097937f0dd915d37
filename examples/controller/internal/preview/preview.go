// Package preview says what the controller would do, and writes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/guard"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/version"
)

const (
	readTimeout  = time.Minute
	pollInterval = 50 * time.Millisecond
)

// Options configures [Run].
type Options struct {
	Hub        hub.Options
	Owner      string
	ServerSide bool
	// Members must be read-only.
	Members              members.Source
	MaxRemovals, Workers int
	RequestTimeout       time.Duration
}

// Run prints a line for each object and member, and a diff for each update. It
// fails if anything would.
func Run(ctx context.Context, client dynamic.Interface, opts Options, out io.Writer) error {
	objects, all, err := read(ctx, client, opts)
	if err != nil {
		return err
	}
	p := printer{out: out}
	var fleet []federate.Cluster
	var clusters []propagate.Cluster
	for _, member := range all {
		if member.Phase != members.Ready {
			p.failure("%s %s: %s", member.Name, member.Phase, member.Message)
		}
		if member.Phase != members.Duplicate {
			fleet = append(fleet, member.Cluster)
			clusters = append(clusters, propagate.Cluster{Name: member.Name, Labels: member.Labels, Client: member.Client})
		}
	}
	records, err := version.NewCRStore(client, version.CROptions{})
	if err != nil {
		return err
	}
	dispatcher, err := propagate.New(clusters, propagate.Options{
		Owner: opts.Owner, LeaveSets: true, KubeFed: true, ServerSideApply: opts.ServerSide, Concurrency: opts.Workers, RequestTimeout: opts.RequestTimeout,
		Tracker: version.NewBuffer(records, version.BufferOptions{CacheFor: time.Hour}),
	})
	if err != nil {
		return err
	}

	resources, keys := p.load(objects)
	verdicts := guard.Judge(guard.Census(objects, fleet), opts.MaxRemovals, "")
	report, err := dispatcher.Plan(ctx, resources, propagate.PlanOptions{DryRun: true, SyncOptions: propagate.SyncOptions{MaxRemovals: new(len(resources))}})
	if len(report.Results) == 0 && err != nil {
		return err
	}
	isSplit := map[federate.Ref]bool{}
	for _, resource := range resources {
		isSplit[resource.Ref()] = resource.Among(fleet) != resource
	}
	for _, result := range report.Results {
		p.result(result, verdicts[keys[result.Ref]].Held.Has(result.Cluster))
		p.remarks(result, isSplit[result.Ref])
	}
	if p.failures > 0 {
		return fmt.Errorf("the dry run found failures: %d", p.failures)
	}
	return nil
}

// read runs the controller's own caches and probes until they have all answered.
func read(ctx context.Context, client dynamic.Interface, opts Options) (objects []*hub.Inputs, all []members.Member, err error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()

	opts.Hub.ReadOnly = true
	store, registry := hub.New(client, opts.Hub, deaf{}), members.NewRegistry(opts.Members, readTimeout, func() {})
	running.Go(func() { store.Run(ctx) })
	running.Go(func() { registry.Run(ctx) })
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		var filling error
		var complete bool
		objects, filling = store.All()
		all, complete = registry.Members()
		return filling == nil && complete && !slices.ContainsFunc(all, func(m members.Member) bool { return m.Phase == members.Probing }), nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("reading the hub: %w", err)
	}
	slices.SortFunc(objects, func(a, b *hub.Inputs) int { return cmp.Compare(a.Key().String(), b.Key().String()) })
	return objects, all, nil
}

type deaf struct{}

func (deaf) ObjectChanged(hub.Key)   {}
func (deaf) KindsChanged()           {}
func (deaf) SystemNamespaceChanged() {}

type printer struct {
	out      io.Writer
	failures int
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

func (p *printer) failure(format string, args ...any) {
	p.failures++
	p.line(format, args...)
}

// load returns the resources to plan, and says what happens to the other objects.
func (p *printer) load(objects []*hub.Inputs) ([]*federate.Resource, map[federate.Ref]hub.Key) {
	var resources []*federate.Resource
	keys := map[federate.Ref]hub.Key{}
	for _, in := range objects {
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
			resources, keys[resource.Ref()] = append(resources, resource), in.Key()
		}
	}
	return resources, keys
}

func (p *printer) result(result propagate.Result, held bool) {
	switch {
	case result.Reason == propagate.ReasonNotSelected:
	case result.Action == propagate.Failed:
		p.failure("%s", result)
	case held:
		p.line("%s, once confirmed: more copies would go than --max-removals allows", result)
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
