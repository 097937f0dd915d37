package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/examples/fedctl/internal/clusters"
	"github.com/fedsync/fedsync/examples/fedctl/internal/config"
)

// addCompletions has the shell offer contexts, or a config file's clusters. It contacts no cluster.
func addCompletions(cmd *cobra.Command) {
	for _, name := range []string{"output", "adopt"} {
		if flag := cmd.Flags().Lookup(name); flag != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(strings.Split(flag.Value.Type(), "|"), cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
		}
	}
	for _, name := range []string{"cluster", "fleet", "hub"} {
		// This fails only for a command that has no such flag.
		_ = cmd.RegisterFlagCompletionFunc(name, func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			names := slices.DeleteFunc(candidates(cmd, name), func(name string) bool { return !strings.HasPrefix(name, typed) })
			return names, cobra.ShellCompDirectiveNoFileComp
		})
	}
}

// candidates gives none after an error, which a shell could not show.
func candidates(cmd *cobra.Command, flag string) []string {
	if path, _ := cmd.Flags().GetString("config"); path != "" {
		file, err := config.Read(path)
		if err != nil {
			return nil
		}
		if given := (configFlag{config: file}); flag == "cluster" && given.hasClusters() {
			return given.clusterNames()
		}
		_ = applyConfig(cmd, file) // Only its kubeconfig matters here.
	}
	path, _ := cmd.Flags().GetString("kubeconfig")
	kubeconfig, err := clusters.LoadKubeconfig(path)
	if err != nil {
		return nil
	}
	return kubeconfig.Contexts()
}
