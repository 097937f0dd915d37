// Package clusters turns --cluster flags into clients, and asks the clusters
// which kinds they serve.
package clusters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fedsync/fedsync/examples/fedctl/internal/lock"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl takes such a kubeconfig too.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fedsync/fedsync/examples/fedctl/internal/config"
	"github.com/fedsync/fedsync/propagate"
)

// Kubeconfig makes clients for the contexts of a kubeconfig. It contacts no cluster.
type Kubeconfig struct {
	rules  *clientcmd.ClientConfigLoadingRules
	config *clientcmdapi.Config
	// user is who the clients impersonate, if that is not empty.
	user string
}

// As returns the kubeconfig with clients that impersonate a user, unless that is empty.
func (k *Kubeconfig) As(user string) *Kubeconfig {
	return &Kubeconfig{rules: k.rules, config: k.config, user: user}
}

// LoadKubeconfig reads path or, if that is empty, the files that kubectl would.
func LoadKubeconfig(path string) (*Kubeconfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return &Kubeconfig{rules: rules, config: config}, nil
}

// Client returns a client for a context.
func (k *Kubeconfig) Client(context string) (dynamic.Interface, error) { return k.client(context, nil) }

// client is guarded by a lock, unless that is nil.
func (k *Kubeconfig) client(context string, guard *lock.Lock) (dynamic.Interface, error) {
	config, err := k.restConfig(context)
	if err == nil && guard != nil {
		config, err = guard.Guard(context, config)
	}
	if err != nil {
		return nil, err
	}
	client, err := propagate.NewClient(config)
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", context, err)
	}
	return client, nil
}

// Contexts returns the names of all contexts, sorted.
func (k *Kubeconfig) Contexts() []string { return slices.Sorted(maps.Keys(k.config.Contexts)) }

// Namespace returns the namespace that a context gives kubectl.
func (k *Kubeconfig) Namespace(context string) string {
	return cmp.Or(k.config.Contexts[context].Namespace, metav1.NamespaceDefault)
}

// Fleet is the clusters of one command.
type Fleet struct {
	Members []propagate.Cluster
	// Visited names the members to work on. Nil means all.
	Visited []string

	contexts map[string]string
	// discovery has only the members that are visited.
	discovery map[string]discovery.DiscoveryInterface
	addresses map[string]string
	timeout   time.Duration

	mu   sync.Mutex
	gaps map[string]error
}

// Fleet returns clients for clusters. The timeout bounds their discovery. Writes wait for setLock, unless that is nil.
func (k *Kubeconfig) Fleet(clusters []config.Cluster, visited []string, timeout time.Duration, setLock *lock.Lock) (*Fleet, error) {
	fleet := &Fleet{
		Visited: visited, timeout: timeout, contexts: map[string]string{},
		discovery: map[string]discovery.DiscoveryInterface{}, addresses: map[string]string{}, gaps: map[string]error{},
	}
	for _, cluster := range clusters {
		guard := setLock
		if !fleet.Visits(cluster.Name) {
			guard = nil
		}
		client, err := k.client(cluster.Context, guard)
		var unusable error
		switch {
		case err != nil && fleet.Visits(cluster.Name):
			return nil, err
		case err != nil:
			// A job may have only its own cluster's credentials. Only a gate would ask this one.
			unusable = err
		case fleet.Visits(cluster.Name):
			if server := k.config.Clusters[k.config.Contexts[cluster.Context].Cluster]; server != nil {
				fleet.addresses[cluster.Name] = server.Server + " " + server.ProxyURL + " " + server.TLSServerName
			}
			fleet.discovery[cluster.Name], err = k.discoveryClient(cluster.Context, timeout)
			if err != nil {
				return nil, err
			}
		}
		fleet.contexts[cluster.Name] = cluster.Context
		fleet.Members = append(fleet.Members, propagate.Cluster{Name: cluster.Name, Labels: cluster.Labels, Values: cluster.Values, Client: client, Err: unusable})
	}
	return fleet, nil
}

// Visits reports whether a member is to be worked on.
func (f *Fleet) Visits(name string) bool { return f.Visited == nil || slices.Contains(f.Visited, name) }

// VisitedMembers returns the members to work on.
func (f *Fleet) VisitedMembers() []propagate.Cluster {
	return slices.DeleteFunc(slices.Clone(f.Members), func(member propagate.Cluster) bool { return !f.Visits(member.Name) })
}

// Context returns a member's context.
func (f *Fleet) Context(member string) string { return cmp.Or(f.contexts[member], member) }

func (k *Kubeconfig) discoveryClient(context string, timeout time.Duration) (*discovery.DiscoveryClient, error) {
	config, err := k.restConfig(context)
	if err != nil {
		return nil, err
	}
	config.Timeout, config.WarningHandlerWithContext = timeout, rest.NoWarnings{}
	return discovery.NewDiscoveryClientForConfig(config)
}

func (k *Kubeconfig) restConfig(context string) (*rest.Config, error) {
	if k.config.Contexts[context] == nil {
		known := "none"
		if len(k.config.Contexts) > 0 {
			known = strings.Join(k.Contexts(), ", ")
		}
		return nil, fmt.Errorf("the kubeconfig has no context %q (it has %s)", context, known)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*k.config, context, &clientcmd.ConfigOverrides{}, k.rules).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("context %q: %w", context, err)
	}
	// The dispatcher bounds the requests in flight, and the limiter would use up their deadlines.
	config.QPS = -1
	if k.user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: k.user}
	}
	return config, nil
}
