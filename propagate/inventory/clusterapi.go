package inventory

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/tree"
)

func clusterAPI(hub dynamic.Interface, opts Options) source {
	const key, suffix = "value", "-kubeconfig"
	clusters := &watch{
		hub: hub, namespace: opts.Namespace,
		resource: schema.GroupResource{Group: "cluster.x-k8s.io", Resource: "clusters"}, versions: []string{"v1beta2", "v1beta1"},
	}
	// The Secrets of a cluster's authorities have this label too, and those of its machines even this key.
	secrets := secretsIn(hub, opts.Namespace, "cluster.x-k8s.io/cluster-name", key)
	secrets.suffix = suffix
	joined := sets.New[string]()
	return source{watches: []*watch{clusters, secrets}, entries: func() (entries []entry) {
		before := joined
		joined = sets.New[string]()
		for _, cluster := range clusters.list(opts.Selector) {
			e := newEntry(qualifiedName(cluster), cluster)
			// A cluster that is still being built must not take a share of replicas, or shut a gate.
			if cluster.GetDeletionTimestamp() != nil || !hasComeUp(cluster) && !before.Has(e.name) {
				continue
			}
			secret := cluster.GetName() + suffix
			e.access, e.err = kubeconfigIn(secrets.get(cluster.GetNamespace(), secret), secret, key)
			if isPaused(cluster) {
				e.access, e.err = nil, errors.New("its Cluster is paused")
			}
			joined.Insert(e.name)
			entries = append(entries, e)
		}
		return entries
	}}
}

// hasComeUp reports whether the cluster's API server has ever answered. It does not ask
// for Available, which needs workers, and those may need a network plugin from us.
func hasComeUp(cluster *unstructured.Unstructured) bool {
	return tree.Bool(cluster.Object, "status", "initialization", "controlPlaneInitialized") || tree.Bool(cluster.Object, "status", "controlPlaneReady") ||
		tree.Find(tree.Maps(cluster.Object, "status", "conditions"), "type", "ControlPlaneInitialized")["status"] == "True"
}

func isPaused(cluster *unstructured.Unstructured) bool {
	_, isAnnotated := cluster.GetAnnotations()["cluster.x-k8s.io/paused"]
	return isAnnotated || tree.Bool(cluster.Object, "spec", "paused")
}
