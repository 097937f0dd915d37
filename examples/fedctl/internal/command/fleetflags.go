package command

import (
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fedsync/fedsync/propagate"
)

// fleetFlags are those of the commands that talk to clusters. Each binds the ones that it has.
type fleetFlags struct {
	manifestFlags
	rolloutFlags
	historyFlags

	clusters       []string
	kubeconfig     string
	requestTimeout time.Duration
	hub            string
	hubNamespace   namespaceValue
	owner, set     markerValue
	prune          bool

	pruneDespiteFailures    bool
	deleteData              bool
	maxRemovals             int
	deleteNamespacesAndCRDs bool
	adopt                   adoptionValue
	recreate                bool
	serverSide              bool

	as            string
	release       bool
	dryRun        bool
	finalizerWait time.Duration
}

// bindClusters adds the flags that say how to reach the clusters, and whose copies to look at.
func (f *fleetFlags) bindClusters(cmd *cobra.Command) {
	f.owner = "fedsync"
	flags := cmd.Flags()
	flags.StringArrayVar(&f.clusters, "cluster", nil, "a member's `SPEC`: NAME[:key=value,...], a kubeconfig context and its labels, or a name in --config; repeatable")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&f.as, "as", "", "impersonate this `USER` in the members, but not in the hub")
	flags.DurationVar(&f.requestTimeout, "request-timeout", 15*time.Second, "deadline for each request")
	flags.StringVar(&f.hub, "hub", "", "keep records in this `CONTEXT`, which needs \"fedctl crds\"")
	flags.Var(&f.hubNamespace, "hub-namespace", "keep all records in this namespace of the hub, not each in its object's")
	flags.Var(&f.owner, "owner", "marks copies as ours; others' objects are left alone")
}

// bindFleet adds the flags of the commands that take manifests to clusters.
func (f *fleetFlags) bindFleet(cmd *cobra.Command) {
	f.bind(cmd)
	f.bindClusters(cmd)
	flags := cmd.Flags()
	flags.Var(&f.set, "set", "the group that these objects form, for --prune")
	flags.BoolVar(&f.prune, "prune", false, "also remove the copies in --set that are not in the input")
}

// bindSync adds the flags that diff and apply share.
func (f *fleetFlags) bindSync(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.pruneDespiteFailures, "prune-despite-failures", false, "prune also where the input failed, is suspended or is not healthy")
	f.bindMaxRemovals(cmd)
	flags.BoolVar(&f.deleteNamespacesAndCRDs, "delete-namespaces-and-crds", false,
		"delete the Namespaces and CRDs that are pruned or deselected, instead of releasing them")
	flags.Var(&f.adopt, "adopt", "which existing objects to take over")
	flags.BoolVar(&f.recreate, "recreate", false, "delete and create a copy to change an immutable field")
	f.bindWriteMode(cmd)
}

func (f *fleetFlags) bindWriteMode(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.serverSide, "server-side", false, "use server-side apply, which also leaves what people add to a copy")
}

// bindRemoval adds the flags that apply and delete share.
func (f *fleetFlags) bindRemoval(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.finalizerWait, "finalizer-wait", 30*time.Second, "how long to wait for a deleted object to go, where other removals wait for it")
	f.bindRelease(cmd)
}

func (f *fleetFlags) bindRelease(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.release, "release", false, "unmark copies and leave them, instead of deleting them")
	cmd.Flags().BoolVar(&f.deleteData, "delete-data", false, "delete claims, volumes and others' objects in a Namespace or CRD, where those would be spared")
}

func (f *fleetFlags) check(cmd *cobra.Command) error {
	switch {
	case len(f.clusters) == 0 && !f.hasClusters() && cmd.Name() != "history":
		return errors.New("no clusters: give --cluster CONTEXT for each, or a --config that has them")
	case f.prune && f.set == "":
		return errors.New("--prune needs --set")
	case f.pruneDespiteFailures && !f.prune:
		return errors.New("--prune-despite-failures needs --prune")
	case f.finalizerWait < 0:
		return errors.New("--finalizer-wait must not be negative")
	case f.hub == "" && cmd.Flags().Changed("hub"):
		return errors.New("--hub must not be empty")
	case f.hub == "" && f.hubNamespace != "":
		return errors.New("--hub-namespace needs --hub")
	case f.history && f.hub == "":
		return errors.New("--history needs --hub")
	case f.history && f.set == "":
		return errors.New("--history needs --set")
	case f.release && f.deleteNamespacesAndCRDs:
		return errors.New("--release and --delete-namespaces-and-crds contradict each other")
	case f.release && f.deleteData:
		return errors.New("--release and --delete-data contradict each other")
	case f.requestTimeout <= 0:
		return errors.New("--request-timeout must be positive")
	case f.maxRemovals < 0:
		return errors.New("--max-removals must not be negative")
	}
	return f.checkRollout(cmd, f.hub != "")
}

func (f *fleetFlags) writesSet(cmd *cobra.Command) bool {
	return f.set != "" && !f.dryRun && slices.Contains([]string{"apply", "delete", "rollback"}, cmd.Name())
}

func (f *fleetFlags) dispatcherOptions() propagate.Options {
	return propagate.Options{
		Owner:           string(f.owner),
		ServerSideApply: f.serverSide,
		Adopt:           propagate.Adoption(f.adopt),
		Recreate:        f.recreate,
		RequestTimeout:  f.requestTimeout,
		OptionNames: map[string]string{
			"Adopt":                   "--adopt",
			"Cluster.Labels":          "--cluster NAME:key=value",
			"DeleteData":              "--delete-data",
			"DeleteNamespacesAndCRDs": "--delete-namespaces-and-crds",
			"MaxRemovals":             "--max-removals",
			"PruneDespiteFailures":    "--prune-despite-failures",
			"Release":                 "--release",
			"Retry":                   "--retry",
			"To":                      "--to",
			"Set":                     "--set",
		},
	}
}

func (f *fleetFlags) bindMaxRemovals(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.maxRemovals, "max-removals", 50, "remove nothing from a cluster that would lose more than `N` copies; if given, also remove what is placed nowhere")
}
