package command

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/propagate"
)

func newDiff() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "diff -f PATH... --cluster SPEC...",
		Short: "Show what apply would change",
		Long: `Show what apply would change, by server dry-run. It writes nothing, and shows no
Secret's values. The exit status is 1 if there are differences.`,
		Example: `  fedctl diff -f manifests/ --cluster eu --cluster us

  # Include what --prune would remove, as one JSON value a line
  fedctl diff -f manifests/ --cluster eu --set shop --prune -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			op, err := prepare(cmd, &flags)
			if err != nil {
				return err
			}
			report, err := op.run("Comparing", true, func(ctx context.Context, opts propagate.SyncOptions) (propagate.Report, error) {
				return op.dispatcher.Plan(ctx, op.resources, propagate.PlanOptions{SyncOptions: opts, DryRun: true})
			})
			if err == nil && slices.ContainsFunc(report.Results, func(r propagate.Result) bool { return r.Diff != nil }) {
				return errDifferences
			}
			return err
		},
	}
	flags.bindFleet(cmd)
	flags.bindSync(cmd)
	flags.bindRelease(cmd)
	cmd.Flags().Var(&flags.waves, "wave", "a wave that apply would be given; with any, the diff shows the workloads that restart for their configuration")
	return cmd
}
