// Package command is fedctl's command line.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
)

// The exit statuses, which are those of diff(1).
const (
	exitOK          = 0
	exitDifferences = 1
	exitFailure     = 2
)

// errDifferences ends a diff or a status that found some. It is not printed.
var errDifferences = errors.New("there are differences")

// Streams are a process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs one command line, without the program's name, and returns its exit status.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := newRoot()
	// Given nil, cobra would read os.Args.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errDifferences):
		return exitDifferences
	case ctx.Err() != nil:
		output.Error(streams.Err, errors.New("interrupted"))
	default:
		output.Error(streams.Err, err)
	}
	return exitFailure
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "fedctl",
		Short: "Keep Kubernetes objects in step across clusters",
		Long: `fedctl keeps Kubernetes objects in step across clusters. It reads plain manifests
and KubeFed's federated ones, and needs nothing installed in any cluster.

Exit status: 0; 1 if diff found differences, or status found that not all is
well; 2 if anything failed, or was held by the removal limit, a wave or
another object.`,
		Example: `  # See what would change in two kubeconfig contexts, then change it
  fedctl diff  -f manifests/ --cluster eu --cluster us
  fedctl apply -f manifests/ --cluster eu --cluster us`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	for _, cmd := range []*cobra.Command{
		newFlatten(), newFederate(), newRender(), newDiff(), newApply(), newDelete(), newHistory(), newRollback(), newStatus(), newSets(), newCRDs(), newTypes(), newVersion(),
	} {
		cmd.Args = noArguments
		cmd.Flags().SortFlags = false
		addCompletions(cmd)
		root.AddCommand(cmd)
	}
	return root
}

func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: each value needs its own flag, as in -f a.yaml -f b.yaml", args[0])
	}
	return nil
}
