package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/propagate"
)

func newDelete() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "delete -f PATH... --cluster SPEC...",
		Short: "Remove our copies from clusters",
		Long: `Remove our copies of the objects, wherever they are placed. Custom resources go first,
and the rest waits for them. Namespaces and CRDs are deleted, with all they hold, only if fedctl
created them and they hold no other copy, and nothing that is marked to stay.`,
		Example: `  fedctl delete -f manifests/ --cluster eu --cluster us

  # Delete a whole set, without its manifests
  fedctl delete --set shop --prune --cluster eu --cluster us

  # Stop managing the copies, and leave them running
  fedctl delete -f manifests/ --cluster eu --release`,
		RunE: func(cmd *cobra.Command, _ []string) error {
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
					Clusters: opts.Clusters, DryRun: flags.dryRun,
					Set: opts.Set, Prune: opts.Prune, Release: opts.Release, FinalizerWait: opts.FinalizerWait, Observe: opts.Observe,
				})
			})
			if err == nil && len(report.Results) == 0 {
				op.warnIfNoRecords()
			}
			return err
		},
	}
	flags.bindFleet(cmd)
	flags.bindRemoval(cmd)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show what would be removed, and write nothing")
	return cmd
}
