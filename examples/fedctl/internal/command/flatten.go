package command

import (
	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
)

func newFlatten() *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "flatten -f PATH...",
		Short: "Print the objects, with lists expanded",
		Long: `Print the objects, with lists expanded. Nothing else changes, unless -n or --label
is given; those edit each object's own metadata.`,
		Example: `  # List what a folder holds
  fedctl flatten -f manifests/ -o name

  # Give a namespace and a label to every item of a list
  fedctl flatten -f roles.yaml -n shop --label team=web`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manifests, err := flags.read(cmd)
			if err != nil {
				return err
			}
			if flags.namespace != "" {
				if err := manifests.SetDefaultNamespace(string(flags.namespace)); err != nil {
					return err
				}
			}
			if err := manifests.SetLabels(flags.labels); err != nil {
				return err
			}
			return output.Objects(cmd.OutOrStdout(), flags.format, manifests.Objects())
		},
	}
	flags.bind(cmd)
	return cmd
}
