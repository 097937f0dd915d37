package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/propagate"
)

func newDelete() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "delete -f PATH... --cluster SPEC...",
		Short: "Remove our copies from clusters",
		Long: `Remove our copies of the objects, wherever they are placed. Custom resources go first,
and the rest waits for them. Namespaces, CRDs, claims and volumes are deleted only if fedctl created
them, and if nothing of anyone else's would go with them. Otherwise they are released.`,
		Example: `  fedctl delete -f manifests/ --cluster eu --cluster us

  # Delete a whole set, without its manifests
  fedctl delete --set shop --prune --cluster eu --cluster us

  # Stop managing the copies, and leave them running
  fedctl delete -f manifests/ --cluster eu --release`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.prune && flags.hasTypedPaths {
				return errors.New("--prune deletes the whole set, whatever -f has: leave out --prune to delete only those objects, or -f to delete all")
			}
			start := prepare
			if flags.prune && len(flags.paths) == 0 {
				start = connect
			}
			op, err := start(cmd, &flags)
			if err != nil {
				return err
			}
			report, err := op.run("Deleting", flags.dryRun, func(ctx context.Context, opts propagate.SyncOptions) (propagate.Report, error) {
				return op.dispatcher.Delete(ctx, op.resources, propagate.DeleteOptions{
					Clusters: opts.Clusters, DryRun: flags.dryRun, DeleteData: opts.DeleteData,
					Set: opts.Set, Prune: opts.Prune, Release: opts.Release, FinalizerWait: opts.FinalizerWait, Observe: opts.Observe,
				})
			})
			if err != nil {
				return err
			}
			return op.checkSetWasRight(report)
		},
	}
	flags.bindFleet(cmd)
	flags.bindRemoval(cmd)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show what would be removed, and write nothing")
	return cmd
}

// checkSetWasRight fails a deletion that has missed its copies, as it does with a mistyped --set.
func (o *operation) checkSetWasRight(report propagate.Report) error {
	if len(report.Results) == 0 {
		o.warnIfNoRecords()
		return fmt.Errorf("set %q has no copies here: `fedctl sets` lists those that have", o.flags.set)
	}
	for _, r := range report.Results {
		// Several sets may well share a Namespace.
		if r.Reason != propagate.ReasonNotOwned || r.Object == nil || r.Ref.Kind == "Namespace" {
			continue
		}
		labels := r.Object.GetLabels()
		set := labels[propagate.LabelSet]
		if labels[propagate.LabelOwner] == string(o.flags.owner) && set != "" && set != string(o.flags.set) {
			return fmt.Errorf("%s stays, since it is in set %q: to delete it, give that as --set", r.Ref, set)
		}
	}
	return nil
}
