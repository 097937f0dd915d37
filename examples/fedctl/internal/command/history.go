package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/version"
)

// historyFlags are about a set's revisions.
type historyFlags struct {
	history bool
	author  string
	to      int64
}

func (f *historyFlags) bindAuthor(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.author, "author", "", "who or what sends this revision, for the history (default: your login)")
}

func (f *historyFlags) authorOrUser() string {
	if f.author != "" {
		return f.author
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return ""
}

// historyOn returns nil unless the command has a use for the set's history, and that is asked for or exists.
func (f *fleetFlags) historyOn(cmd *cobra.Command, hub dynamic.Interface) (version.History, error) {
	isNeeded := f.history || cmd.Name() == "history" || cmd.Name() == "rollback"
	if !isNeeded && !f.writesSet(cmd) {
		return nil, nil
	}
	history, err := version.NewSecretHistory(hub, cmp.Or(string(f.hubNamespace), metav1.NamespaceDefault), version.HistoryOptions{})
	if err != nil || isNeeded {
		return history, err
	}
	probe, err := propagate.New(nil, propagate.Options{Owner: string(f.owner), History: history, RequestTimeout: min(f.requestTimeout, hubPatience)})
	if err != nil {
		return nil, err
	}
	revisions, err := probe.History(cmd.Context(), propagate.HistoryOptions{Set: string(f.set)})
	switch {
	case len(revisions) > 0:
		return history, nil
	case err != nil && !apierrors.IsForbidden(err):
		output.Warningf(cmd.ErrOrStderr(), "if the set has a history, that misses this run: %v", err)
	}
	return nil, nil
}

// hubPatience is the most that a silent hub delays a run which has not asked for a history.
const hubPatience = 2 * time.Second

func (f *fleetFlags) bindSetOnHub(cmd *cobra.Command) {
	f.bindConfig(cmd)
	f.bindOutput(cmd)
	f.bindClusters(cmd)
	cmd.Flags().Var(&f.set, "set", "the set whose revisions these are")
}

func connectToHistory(cmd *cobra.Command, flags *fleetFlags) (*operation, error) {
	if flags.set == "" || flags.hub == "" {
		return nil, fmt.Errorf("%s needs --set and --hub", cmd.Name())
	}
	return connect(cmd, flags)
}

func newHistory() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:     "history --set NAME --hub CONTEXT [--cluster SPEC...]",
		Short:   "List a set's revisions, and which clusters have which",
		Long:    `List the revisions that "apply --history" has kept. A cluster is listed with the one that it has whole, without drift. It writes nothing.`,
		Example: `  fedctl history --set shop --hub hub --cluster eu --cluster us`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			op, err := connectToHistory(cmd, &flags)
			if err != nil {
				return err
			}
			revisions, err := op.dispatcher.History(cmd.Context(), propagate.HistoryOptions{Set: string(flags.set), Clusters: op.fleet.Visited})
			if len(revisions) == 0 {
				return cmp.Or(err, fmt.Errorf("set %q has no history: apply it with --history, or check --hub-namespace and --owner", flags.set))
			}
			printErr := output.Revisions(cmd.OutOrStdout(), flags.format, revisions)
			for _, member := range op.fleet.VisitedMembers() {
				hasMember := func(revision propagate.Revision) bool { return slices.Contains(revision.Clusters, member.Name) }
				if err == nil && !slices.ContainsFunc(revisions, hasMember) {
					output.Notef(cmd.ErrOrStderr(), "%s has none of these revisions whole: see fedctl status", member.Name)
				}
			}
			return errors.Join(printErr, err)
		},
	}
	flags.bindSetOnHub(cmd)
	flags.bindWriteMode(cmd)
	return cmd
}

func newRollback() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "rollback --set NAME --hub CONTEXT --cluster SPEC... [--to N]",
		Short: "Give a set an earlier revision of its history",
		Long: `Give all clusters an earlier revision at once, without its manifests. What the later ones
have created is removed, unless it holds data. No Job runs again.`,
		Example: `  # Go back to the last revision that was healthy everywhere
  fedctl rollback --config fleet.yaml --wait 5m
  fedctl rollback --set shop --hub hub --cluster eu --cluster us --to 3`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") && flags.to < 1 {
				return errors.New("--to counts from 1")
			}
			op, err := connectToHistory(cmd, &flags)
			if err != nil {
				return err
			}
			_, err = op.run("Rolling back", false, func(ctx context.Context, opts propagate.SyncOptions) (propagate.Report, error) {
				return op.dispatcher.RollBack(ctx, propagate.RollbackOptions{
					Set: opts.Set, To: flags.to, Clusters: opts.Clusters, Wait: opts.Wait, FinalizerWait: opts.FinalizerWait,
					MaxRemovals: opts.MaxRemovals, StrictLabels: opts.StrictLabels, Author: opts.Author, OmitObjects: true, Observe: opts.Observe,
				})
			})
			return err
		},
	}
	flags.bindSetOnHub(cmd)
	cmd.Flags().Int64Var(&flags.to, "to", 0, "the revision's number `N` (default: the last that was healthy everywhere, before the present one)")
	cmd.Flags().DurationVar(&flags.wait, "wait", 0, "how long to wait for each cluster's copies to become healthy")
	cmd.Flags().DurationVar(&flags.finalizerWait, "finalizer-wait", 30*time.Second, "how long to wait for a deleted object to go, where other removals wait for it")
	cmd.Flags().BoolVar(&flags.recreate, "recreate", false, "delete and create a copy to change an immutable field")
	flags.bindMaxRemovals(cmd)
	flags.bindWriteMode(cmd)
	flags.bindAuthor(cmd)
	return cmd
}
