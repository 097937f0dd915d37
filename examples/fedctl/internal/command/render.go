package command

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/federate"
)

func newRender() *cobra.Command {
	var (
		flags          manifestFlags
		target, others []string
	)
	cmd := &cobra.Command{
		Use:   "render -f PATH... --cluster SPEC",
		Short: "Print what one cluster would get",
		Long:  "Print the objects that are placed in one cluster, with its overrides. It needs no kubeconfig.",
		Example: `  # What a production cluster named eu would get
  fedctl render -f manifests/ --cluster eu:tier=prod

  # Its share of replicas that are split among three clusters
  fedctl render -f manifests/ --cluster eu --fleet us --fleet lab`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fleet, err := parseRenderFleet(target, others)
			if err != nil {
				return err
			}
			manifests, err := flags.read(cmd)
			if err != nil {
				return err
			}
			resources, err := load(cmd, manifests, flags.loadOptions())
			if err != nil {
				return err
			}
			objs, err := render(resources, fleet[0], fleet, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return output.Objects(cmd.OutOrStdout(), flags.format, objs)
		},
	}
	flags.bind(cmd)
	cmd.Flags().StringArrayVar(&target, "cluster", nil, "the cluster's `SPEC`: NAME[:key=value,...], its name and labels")
	cmd.Flags().StringArrayVar(&others, "fleet", nil, "`SPEC` of another cluster that shares in replica splits; repeatable")
	return cmd
}

// parseRenderFleet returns the target, and then the others. Those may repeat the
// target, so that one list of --fleet flags serves for every cluster.
func parseRenderFleet(target, others []string) ([]federate.Cluster, error) {
	if len(target) != 1 {
		return nil, errors.New("render needs exactly one --cluster")
	}
	others = slices.DeleteFunc(slices.Clone(others), func(spec string) bool { return spec == target[0] })
	return federate.ParseClusters(slices.Concat(target, others))
}

func render(resources []*federate.Resource, cluster federate.Cluster, fleet []federate.Cluster, notes io.Writer) ([]*unstructured.Unstructured, error) {
	var (
		objs []*unstructured.Unstructured
		errs []error
	)
	for _, resource := range resources {
		divided := resource.Among(fleet)
		target := divided.Target(cluster)
		if target.Decision == federate.Hold {
			output.Notef(notes, "%s is held: %s", resource.Ref(), target.Why)
		}
		if target.Decision != federate.Place {
			continue
		}
		if target.Suspended {
			output.Notef(notes, "%s is suspended: apply would not write it", resource.Ref())
		}
		if isSplit := divided != resource; isSplit && len(fleet) == 1 {
			output.Notef(notes, "%s has its replicas split over %s alone: name the other clusters with --fleet", resource.Ref(), cluster.Name)
		}
		obj, err := divided.Render(cluster)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %s: %w", cluster.Name, resource.Ref(), err))
			continue
		}
		objs = append(objs, obj)
	}
	return objs, errors.Join(errs...)
}
