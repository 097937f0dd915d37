package command

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

func newCRDs() *cobra.Command {
	var flags manifestFlags
	cmd := &cobra.Command{
		Use:   "crds [-f PATH...]",
		Short: "Print the CRDs that a hub needs",
		Long: `Print the CRDs that a hub needs: those of records and configuration, and a federated
kind for each of KubeFed's ten default kinds and each kind in PATH.`,
		Example: `  # Prepare a hub for --hub, or for the controller
  fedctl crds -f manifests/ | kubectl --context hub apply -f -`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			types, err := hubTypes(cmd, &flags)
			if err != nil {
				return err
			}
			return output.Objects(cmd.OutOrStdout(), flags.format, append(version.CRDs(version.CROptions{}), federate.CRDs(types...)...))
		},
	}
	flags.bindFiles(cmd)
	return cmd
}

func newTypes() *cobra.Command {
	var (
		flags     manifestFlags
		namespace = namespaceValue("kube-federation-system")
	)
	cmd := &cobra.Command{
		Use:   "types [-f PATH...]",
		Short: "Print the FederatedTypeConfigs that match the CRDs",
		Long:  `Print a FederatedTypeConfig for each federated kind of "fedctl crds". Apply them after the CRDs.`,
		Example: `  kubectl --context hub create namespace kube-federation-system
  fedctl types -f manifests/ | kubectl --context hub apply -f -`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			types, err := hubTypes(cmd, &flags)
			if err != nil {
				return err
			}
			return output.Objects(cmd.OutOrStdout(), flags.format, federate.TypeConfigs(string(namespace), types...))
		},
	}
	flags.bindFiles(cmd)
	cmd.Flags().VarP(&namespace, "namespace", "n", "the controller's namespace")
	return cmd
}

// hubTypes returns the default types that the input does not have, and then the input's.
func hubTypes(cmd *cobra.Command, flags *manifestFlags) ([]federate.Type, error) {
	if len(flags.paths) == 0 {
		return federate.DefaultTypes(), nil
	}
	manifests, err := flags.read(cmd)
	if err != nil {
		return nil, err
	}
	own, err := manifests.Types(federate.Options{})
	if err != nil {
		return nil, err
	}
	defaults := slices.DeleteFunc(federate.DefaultTypes(), func(typ federate.Type) bool {
		return slices.ContainsFunc(own, func(other federate.Type) bool {
			return other.GroupKind() == typ.GroupKind() || other.Federated == typ.Federated
		})
	})
	return append(defaults, own...), nil
}
