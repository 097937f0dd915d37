// Package config parses the command line.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/inventory"
)

// Config is what the flags say.
type Config struct {
	Kubeconfig, Context, Namespace, Owner string
	ServiceAccount                        string
	// Clusters are kubeconfig contexts. With none, Members says where to find them on the hub.
	Clusters []federate.Cluster
	Members  inventory.Options
	Shard    labels.Selector

	MaxRemovals, Workers                         int
	RequestTimeout, ProbeInterval, FailoverAfter time.Duration
	LeaveAfter                                   time.Duration
	ServerSide, DryRun                           bool

	LeaderElect             bool
	LeaseDuration           time.Duration
	MetricsAddr, HealthAddr string
	Verbosity               int
}

// Parse reads args. For --help it writes the usage to out, and returns pflag.ErrHelp.
func Parse(args []string, out io.Writer) (Config, error) {
	var c Config
	flags := pflag.NewFlagSet("controller", pflag.ContinueOnError)
	flags.SetOutput(out)
	flags.SortFlags = false
	flags.StringVar(&c.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	flags.StringVar(&c.Context, "context", "", "the hub's context (default: the current one)")
	clusters := flags.StringArray("cluster", nil, "a member, as `NAME[:key=value,...]`: a context and its labels; repeatable (default: see --members)")
	source := flags.String("members", string(inventory.KubeFed), "where the hub lists the members: kubefed, secrets, clusterapi, clusterprofile or argocd")
	flags.StringVar(&c.Members.Namespace, "members-namespace", "", "their namespace (default: --namespace; argocd for argocd; all for clusterapi and clusterprofile)")
	flags.StringSliceVar(&c.Members.ArgoProjects, "members-argocd-projects", nil, "the Argo CD `projects` whose own clusters are members too (default: none)")
	flags.BoolVar(&c.Members.AllowExec, "members-allow-exec", false, "let credentials from the hub run programs")
	flags.BoolVar(&c.Members.AllowFiles, "members-allow-files", false, "let credentials from the hub read files")
	flags.StringVar(&c.Members.ProviderFile, "clusterprofile-provider-file", "", "the JSON `file` of credential plugins for ClusterProfiles")
	flags.StringVar(&c.Namespace, "namespace", "kube-federation-system", "the namespace of FederatedTypeConfigs, KubeFedClusters and the Lease")
	flags.StringVar(&c.Owner, "owner", "fedsync", "marks copies as this controller's; others' objects are left alone")
	flags.StringVar(&c.ServiceAccount, "service-account", "", "in the members, act as the ServiceAccount of this `name` in each federated object's namespace")
	shard := flags.String("shard", "", "a label `selector` for the federated objects to handle (default: all)")
	flags.IntVar(&c.MaxRemovals, "max-removals", 50, "the most copies that cluster or namespace changes remove unconfirmed from all clusters in ten minutes")
	flags.BoolVar(&c.ServerSide, "server-side", false, "use server-side apply, which also leaves what people add to a copy")
	flags.BoolVar(&c.DryRun, "dry-run", false, "print what would change, write nothing, and exit")
	flags.IntVar(&c.Workers, "workers", 8, "concurrent requests to each member, and of each kind to the hub")
	flags.DurationVar(&c.RequestTimeout, "request-timeout", 15*time.Second, "deadline of a request to a member")
	flags.DurationVar(&c.ProbeInterval, "probe-interval", 5*time.Second, "time between probes of a member")
	flags.DurationVar(&c.FailoverAfter, "failover-after", 0, "move a member's picks and replicas once it has been down this long (default: never)")
	flags.DurationVar(&c.LeaveAfter, "leave-after", time.Minute, "how long a member that has dropped out of the list keeps its place")
	flags.BoolVar(&c.LeaderElect, "leader-elect", false, "work only while holding the shard's Lease")
	flags.DurationVar(&c.LeaseDuration, "lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	flags.StringVar(&c.MetricsAddr, "metrics-addr", "", "`address` to serve /metrics on (default: none)")
	flags.StringVar(&c.HealthAddr, "health-addr", "", "`address` to serve /healthz and /readyz on (default: none)")
	flags.IntVarP(&c.Verbosity, "verbosity", "v", 0, "1 logs each write to a member, and each failure")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	c.Members.Source = inventory.Source(*source)
	namespace, isSource := map[inventory.Source]string{
		inventory.KubeFed: c.Namespace, inventory.Secrets: c.Namespace, inventory.ArgoCD: "argocd", inventory.ClusterAPI: "", inventory.ClusterProfile: "",
	}[c.Members.Source]
	c.Members.Namespace = cmp.Or(c.Members.Namespace, namespace)
	switch {
	case !isSource:
		return c, fmt.Errorf("--members %q must be kubefed, secrets, clusterapi, clusterprofile or argocd", *source)
	case flags.Changed("members") && len(*clusters) > 0:
		return c, errors.New("give either --members or --cluster")
	case (c.Members.Source == inventory.ClusterProfile) != (c.Members.ProviderFile != ""):
		return c, errors.New("--members clusterprofile and --clusterprofile-provider-file need each other")
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return c, fmt.Errorf("--namespace %q is not the name of a namespace", c.Namespace)
	case c.Owner == "" || len(validation.IsValidLabelValue(c.Owner)) > 0:
		return c, fmt.Errorf("--owner %q must be a label value, and not empty", c.Owner)
	case flags.Changed("service-account") && len(validation.IsDNS1123Subdomain(c.ServiceAccount)) > 0:
		return c, fmt.Errorf("--service-account %q is not the name of a ServiceAccount", c.ServiceAccount)
	case c.MaxRemovals < 0 || c.FailoverAfter < 0:
		return c, errors.New("--max-removals and --failover-after must not be negative")
	case c.Workers < 1 || c.RequestTimeout <= 0 || c.ProbeInterval <= 0 || c.LeaveAfter <= 0:
		return c, errors.New("--workers, --request-timeout, --probe-interval and --leave-after must be positive")
	case c.LeaseDuration < time.Second:
		return c, errors.New("--lease-duration must be at least a second")
	}
	var err error
	c.Shard, err = labels.Parse(*shard)
	if err != nil {
		return c, fmt.Errorf("--shard: %w", err)
	}
	c.Clusters, err = federate.ParseClusters(*clusters)
	return c, err
}

// ForShard makes a name the shard's own, so that shards share no Lease and no confirmation.
func (c Config) ForShard(name string) string {
	if c.Shard.Empty() {
		return name
	}
	sum := sha256.Sum256([]byte(c.Shard.String()))
	return fmt.Sprintf("%s-%x", name, sum[:4])
}
