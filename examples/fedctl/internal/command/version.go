package command

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of fedctl, Go and client-go",
		Example: "  fedctl version",
		RunE: func(cmd *cobra.Command, _ []string) error {
			build, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this binary was built without its versions")
			}
			text := fmt.Sprintf("fedctl %s\ngo %s\n", cmp.Or(build.Main.Version, "(devel)"), build.GoVersion)
			for _, module := range build.Deps {
				if module.Path == "k8s.io/client-go" {
					text += "client-go " + module.Version + "\n"
				}
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
}
