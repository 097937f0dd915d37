package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/propagate"
)

func newApply() *cobra.Command {
	var flags fleetFlags
	cmd := &cobra.Command{
		Use:   "apply -f PATH... --cluster SPEC...",
		Short: "Bring clusters in step with the manifests",
		Long: `Create and repair copies where objects are placed, and remove ours where they are not.
Plain objects go to every cluster. Clusters proceed independently, unless --wave orders them.`,
		Example: `  # Apply a folder to two contexts, with labels for placements to select
  fedctl apply -f manifests/ --cluster eu:tier=prod --cluster lab:tier=test

  # Also remove what has left the folder
  fedctl apply -f manifests/ --cluster eu --cluster us --set shop --prune

  # Go on to eu only once lab is healthy
  fedctl apply -f manifests/ --cluster lab:tier=test --cluster eu --wave tier=test --wait 5m

  # Let the canary run for ten minutes, go on two clusters at a time, and undo it all on a failure
  fedctl apply --config fleet.yaml --wave ring=canary --soak 10m --max-in-flight 2 --wait 5m --rollback`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			op, err := prepare(cmd, &flags)
			if err != nil {
				return err
			}
			_, err = op.run("Applying", false, func(ctx context.Context, opts propagate.SyncOptions) (propagate.Report, error) {
				return op.dispatcher.Sync(ctx, op.resources, opts)
			})
			return err
		},
	}
	flags.bindFleet(cmd)
	flags.bindSync(cmd)
	flags.bindRemoval(cmd)
	flags.bindRollout(cmd)
	cmd.Flags().BoolVar(&flags.history, "history", false, "keep the set's revisions, Secrets included, on --hub; a set that has a history goes on getting one")
	flags.bindAuthor(cmd)
	return cmd
}
