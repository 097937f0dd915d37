package members

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/fedsync/fedsync/federate"
)

// Contexts is a fixed [Source] of kubeconfig contexts.
type Contexts []Spec

// NewContexts returns a member for each cluster, whose name is that of a context.
func NewContexts(rules *clientcmd.ClientConfigLoadingRules, clusters []federate.Cluster) (Contexts, error) {
	kubeconfig, err := rules.Load()
	if err != nil {
		return nil, err
	}
	var contexts Contexts
	for _, cluster := range clusters {
		config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, cluster.Name, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
		if err != nil {
			return nil, fmt.Errorf("cluster %q: %w", cluster.Name, err)
		}
		contexts = append(contexts, Spec{Cluster: cluster, Config: config})
	}
	return contexts, nil
}

// Run implements [Source].
func (c Contexts) Run(ctx context.Context, registry *Registry) {
	registry.Set(ctx, c)
	<-ctx.Done()
}

// PhasesChanged implements [Source]. A context has no status.
func (Contexts) PhasesChanged() {}
