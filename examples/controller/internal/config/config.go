// Package config parses the command line.
package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
)

// Config is what the flags say.
type Config struct {
	Kubeconfig, Context, Namespace string
	Owner                          string
	// Clusters are kubeconfig contexts. With none, members are KubeFedCluster objects.
	Clusters []federate.Cluster
	Shard    labels.Selector

	MaxRemovals, Workers          int
	RequestTimeout, ProbeInterval time.Duration
	ServerSide                    bool
	DryRun                        bool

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
	clusters := flags.StringArray("cluster", nil, "a member, as `NAME[:key=value,...]`: a context and its labels; repeatable (default: the KubeFedCluster objects)")
	flags.StringVar(&c.Namespace, "namespace", "kube-federation-system", "the namespace of FederatedTypeConfigs, KubeFedClusters and the Lease")
	flags.StringVar(&c.Owner, "owner", "fedsync", "marks copies as this controller's; others' objects are left alone")
	shard := flags.String("shard", "", "a label `selector` for the federated objects to handle (default: all)")
	flags.IntVar(&c.MaxRemovals, "max-removals", 50, "the most copies that a cluster or namespace change removes unconfirmed")
	flags.BoolVar(&c.ServerSide, "server-side", false, "use server-side apply: own the template's fields, not the whole object")
	flags.BoolVar(&c.DryRun, "dry-run", false, "print what would change, write nothing, and exit")
	flags.IntVar(&c.Workers, "workers", 8, "concurrent requests to each member, and of each kind to the hub")
	flags.DurationVar(&c.RequestTimeout, "request-timeout", 15*time.Second, "deadline of a request to a member")
	flags.DurationVar(&c.ProbeInterval, "probe-interval", 5*time.Second, "time between probes of a member")
	flags.BoolVar(&c.LeaderElect, "leader-elect", false, "work only while holding the shard's Lease")
	flags.DurationVar(&c.LeaseDuration, "lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	flags.StringVar(&c.MetricsAddr, "metrics-addr", "", "`address` to serve /metrics on (default: none)")
	flags.StringVar(&c.HealthAddr, "health-addr", "", "`address` to serve /healthz and /readyz on (default: none)")
	flags.IntVarP(&c.Verbosity, "verbosity", "v", 0, "1 logs each write to a member, and each failure")
	if err := flags.Parse(args); err != nil {
		return c, err
	}
	switch {
	case flags.NArg() > 0:
		return c, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return c, fmt.Errorf("--namespace %q is not the name of a namespace", c.Namespace)
	case c.Owner == "" || len(validation.IsValidLabelValue(c.Owner)) > 0:
		return c, fmt.Errorf("--owner %q must be a label value, and not empty", c.Owner)
	case c.MaxRemovals < 0:
		return c, errors.New("--max-removals must not be negative")
	case c.Workers < 1 || c.RequestTimeout <= 0 || c.ProbeInterval <= 0:
		return c, errors.New("--workers, --request-timeout and --probe-interval must be positive")
	case c.LeaseDuration < time.Second:
		return c, errors.New("--lease-duration must be at least a second")
	}
	var err error
	c.Shard, err = labels.Parse(*shard)
	if err != nil {
		return c, fmt.Errorf("--shard: %w", err)
	}
	c.Clusters, err = parseClusters(*clusters)
	return c, err
}

func parseClusters(specs []string) ([]federate.Cluster, error) {
	var clusters []federate.Cluster
	for _, spec := range specs {
		cluster := federate.Cluster{Name: spec}
		// A context's name may hold colons, as an ARN does.
		if i := strings.LastIndex(spec, ":"); i >= 0 && strings.Contains(spec[i:], "=") {
			set, err := labels.ConvertSelectorToLabelsMap(spec[i+1:])
			if err != nil {
				return nil, fmt.Errorf("--cluster %q: %w", spec, err)
			}
			cluster = federate.Cluster{Name: spec[:i], Labels: set}
		}
		if cluster.Name == "" {
			return nil, fmt.Errorf("--cluster %q has no name", spec)
		}
		if slices.ContainsFunc(clusters, func(c federate.Cluster) bool { return c.Name == cluster.Name }) {
			return nil, fmt.Errorf("--cluster %q is given twice", cluster.Name)
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// ForShard makes a name the shard's own, so that shards share no Lease and no confirmation.
func (c Config) ForShard(name string) string {
	if c.Shard.Empty() {
		return name
	}
	sum := sha256.Sum256([]byte(c.Shard.String()))
	return fmt.Sprintf("%s-%x", name, sum[:4])
}
