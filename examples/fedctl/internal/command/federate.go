package command

import (
	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
)

func newFederate() *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "federate -f PATH...",
		Short: "Print plain or live objects as federated ones",
		Long: `Print plain or live objects as federated ones, placed in every cluster. Live objects
lose what their cluster assigned to them. The output can be read back by itself.`,
		Example: `  # Turn manifests into federated ones, to add placements and overrides
  fedctl federate -f manifests/ > federated.yaml

  # Copy what runs in one cluster to another
  kubectl --context eu -n shop get deploy,svc -o yaml | fedctl federate -f - | fedctl apply -f - --cluster us`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manifests, err := flags.read(cmd)
			if err != nil {
				return err
			}
			resources, err := load(cmd, manifests, flags.loadOptions())
			if err != nil {
				return err
			}
			// The output cannot be loaded again without the type configs. CRDs are
			// already among the resources.
			objs := manifests.TypeConfigs()
			for _, resource := range resources {
				federated, err := resource.Federated()
				if err != nil {
					return err
				}
				objs = append(objs, federated...)
			}
			return output.Objects(cmd.OutOrStdout(), flags.format, objs)
		},
	}
	flags.bind(cmd)
	return cmd
}
