package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/examples/fedctl/internal/clusters"
	"github.com/fedsync/fedsync/examples/fedctl/internal/config"
	"github.com/fedsync/fedsync/examples/fedctl/internal/input"
	"github.com/fedsync/fedsync/examples/fedctl/internal/lock"
	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/version"
)

// Above listReadsAbove objects, one list per kind is faster than one GET per object.
const listReadsAbove = 40

// operation is a command that talks to clusters, and whose flags and input have been accepted.
type operation struct {
	cmd        *cobra.Command
	flags      *fleetFlags
	kubeconfig *clusters.Kubeconfig
	fleet      *clusters.Fleet
	// members has all clusters, also those that are not visited.
	members    []federate.Cluster
	dispatcher *propagate.Dispatcher
	// records is nil without a hub.
	records   version.Tracker
	resources []*federate.Resource
	// lock is nil unless the command writes a set.
	lock *lock.Lock
}

// connect checks the flags and makes the clients. It sends no request to a member.
func connect(cmd *cobra.Command, flags *fleetFlags) (*operation, error) {
	if err := flags.check(cmd); err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("as") && flags.as == "" {
		return nil, errors.New("--as needs a user")
	}
	members, visited, err := flags.members(flags.clusters)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := clusters.LoadKubeconfig(flags.kubeconfig)
	if err != nil {
		return nil, err
	}
	var setLock *lock.Lock
	if flags.writesSet(cmd) {
		setLock = lock.New(string(flags.owner), string(flags.set), func(format string, args ...any) { output.Notef(cmd.ErrOrStderr(), format, args...) })
	}
	fleet, err := kubeconfig.As(flags.as).Fleet(members, visited, flags.requestTimeout, setLock)
	if err != nil {
		return nil, err
	}
	opts := flags.dispatcherOptions()
	// Without a hub there are no records to tell what a set holds.
	fleet.SearchEveryKind(flags.hub == "")
	if flags.hub != "" {
		hub, err := kubeconfig.Client(flags.hub)
		if err != nil {
			return nil, fmt.Errorf("--hub: %w", err)
		}
		opts.Tracker, err = version.NewCRStore(hub, version.CROptions{Namespace: string(flags.hubNamespace)})
		if err != nil {
			return nil, err
		}
		opts.History, err = flags.historyOn(cmd, hub)
		if err != nil {
			return nil, err
		}
	}
	dispatcher, err := propagate.New(fleet.Members, opts)
	if err != nil {
		return nil, err
	}
	return &operation{cmd: cmd, flags: flags, kubeconfig: kubeconfig, fleet: fleet, members: plainClusters(members), dispatcher: dispatcher, records: opts.Tracker, lock: setLock}, nil
}

// prepare connects, and loads the input. It writes nothing.
func prepare(cmd *cobra.Command, flags *fleetFlags) (*operation, error) {
	op, err := connect(cmd, flags)
	if err != nil {
		return nil, err
	}
	manifests, emptyFolders, err := flags.readSources(cmd)
	if err != nil {
		return nil, err
	}
	if flags.prune && len(emptyFolders) > 0 {
		return nil, fmt.Errorf("no objects in %s, so --prune would delete whatever came from there; if that is meant, add --allow-empty-source",
			strings.Join(emptyFolders, ", "))
	}
	opts := flags.loadOptions()
	opts.Mapper = op.fleet.Mapper(cmd.Context())
	op.resources, err = load(cmd, manifests, opts)
	if err != nil {
		return nil, err
	}
	if err := op.checkContextNamespaces(manifests, opts.Mapper); err != nil {
		return nil, err
	}
	if flags.hasClusters() && cmd.Name() != "delete" {
		warnOfPlacements(cmd.ErrOrStderr(), op.resources, op.members)
	}
	if cmd.Name() == "apply" || cmd.Name() == "diff" {
		return op, op.rehearse(flags.config != nil || manifests.HasPolicy())
	}
	return op, nil
}

// checkContextNamespaces refuses an object that kubectl would put in another namespace than we would.
func (o *operation) checkContextNamespaces(manifests input.Manifests, mapper meta.RESTMapper) error {
	if o.flags.namespace != "" {
		return nil
	}
	for _, member := range o.fleet.VisitedMembers() {
		context := o.fleet.Context(member.Name)
		namespace := o.kubeconfig.Namespace(context)
		if namespace == metav1.NamespaceDefault {
			continue
		}
		if object, isFound := manifests.WithoutNamespace(mapper); isFound {
			return fmt.Errorf(`%s has no namespace, and context %q has %q where fedctl would use "default": give -n to choose`, object, context, namespace)
		}
		break
	}
	return nil
}

func plainClusters(members []config.Cluster) []federate.Cluster {
	plain := make([]federate.Cluster, len(members))
	for i, member := range members {
		plain[i] = member.Cluster
	}
	return plain
}

// run makes a call, with progress on a terminal, and prints its results. The
// error says why the command did not do all that it was asked.
func (o *operation) run(verb string, plan bool, call func(context.Context, propagate.SyncOptions) (propagate.Report, error)) (propagate.Report, error) {
	stderr := o.cmd.ErrOrStderr()
	ctx, done := o.refusingTwins()
	defer done()
	if ctx.Err() != nil {
		return propagate.Report{}, context.Cause(ctx)
	}
	var report propagate.Report
	var callErr error
	lockErr := o.inTurn(ctx, func(ctx context.Context) {
		progress := output.StartProgress(stderr, verb, o.fleet.VisitedMembers(), len(o.resources))
		defer progress.Stop()
		opts := o.syncOptions(progress.Observe)
		isLongRollout := o.flags.pacing != (federate.Pacing{}) && o.flags.wait > 0
		if progress.IsShown() || isLongRollout {
			opts.OnProgress = progress.Advance
		}
		report, callErr = call(ctx, opts)
	})
	if lockErr != nil && len(report.Results) == 0 {
		return report, lockErr
	}
	if callErr != nil && len(report.Results) == 0 && report.RecordErr == nil {
		// The call has refused its arguments.
		return report, callErr
	}

	o.noteGaps()
	for _, warning := range report.Warnings {
		output.Warningf(stderr, "%s", warning)
	}
	output.ResultWarnings(stderr, report.Results)
	printer := output.Printer{Out: o.cmd.OutOrStdout(), Err: stderr, Format: o.flags.format, Plan: plan, OmitDiffs: o.flags.dryRun}
	printErr := printer.Print(report.Results)
	output.Rollouts(stderr, report.Rollouts)
	return report, errors.Join(printErr, o.flags.shortfall(report, callErr), lockErr)
}

// inTurn does some work under the set's lock, if the command has one. It returns why that was cut short.
func (o *operation) inTurn(ctx context.Context, work func(context.Context)) error {
	if o.lock == nil {
		work(ctx)
		return context.Cause(ctx)
	}
	// A rollback chooses its revision, and notes that, before it writes a copy.
	return o.lock.Do(ctx, o.cmd.Name() == "rollback", work)
}

// refusingTwins returns a context that ends if two contexts turn out to be one cluster.
func (o *operation) refusingTwins() (_ context.Context, done func()) {
	ctx, refuse := context.WithCancelCause(o.cmd.Context())
	o.fleet.RefuseTwins(ctx, refuse)
	return ctx, func() { refuse(nil) }
}

func (o *operation) noteGaps() {
	for _, gap := range o.fleet.Gaps() {
		output.Notef(o.cmd.ErrOrStderr(), "some kinds were not searched: %v", gap)
	}
}

func (o *operation) syncOptions(observe func(propagate.Result)) propagate.SyncOptions {
	opts := propagate.SyncOptions{
		Clusters:                o.fleet.Visited,
		Set:                     string(o.flags.set),
		Prune:                   o.flags.prune,
		PruneDespiteFailures:    o.flags.pruneDespiteFailures,
		FinalizerWait:           o.flags.finalizerWait,
		AllowEmptyWaves:         o.flags.allowEmptyWaves,
		StrictLabels:            !o.flags.hasClusters(),
		DeleteData:              o.flags.deleteData,
		Release:                 o.flags.release,
		DeleteNamespacesAndCRDs: o.flags.deleteNamespacesAndCRDs,
		Waves:                   o.flags.waves,
		Pacing:                  o.flags.pacing,
		Wait:                    o.flags.wait,
		Rollback:                o.flags.rollback,
		Retry:                   o.flags.retry,
		Author:                  o.flags.authorOrUser(),
		ListReads:               len(o.resources) > listReadsAbove,
		OmitObjects:             true,
		Observe:                 observe,
	}
	if o.cmd.Flags().Changed("max-removals") {
		opts.MaxRemovals = &o.flags.maxRemovals
	}
	return opts
}
