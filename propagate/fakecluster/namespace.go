package fakecluster

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

func systemNamespaces() []string {
	return []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}
}

func isPermanentNamespace(name string) bool {
	return name == metav1.NamespaceDefault || name == metav1.NamespaceSystem || name == metav1.NamespacePublic
}

func labelNamespace(namespace *unstructured.Unstructured) {
	tree.Set(namespace.Object, namespace.GetName(), "metadata", "labels", "kubernetes.io/metadata.name")
}

func initializeNamespace(namespace *unstructured.Unstructured) {
	// A generated name is known only now.
	labelNamespace(namespace)
	namespace.Object["spec"] = map[string]any{"finalizers": []any{"kubernetes"}}
	namespace.Object["status"] = map[string]any{"phase": "Active"}
}

// awaitsContents reports whether a Namespace still has the finalizer that stands for its objects.
func awaitsContents(namespace *unstructured.Unstructured) bool {
	return len(tree.List(namespace.Object, "spec", "finalizers")) > 0
}

func (c *Cluster) terminateNamespace(namespace *unstructured.Unstructured) {
	tree.Set(namespace.Object, "Terminating", "status", "phase")
	c.put(namespaces, namespace)
	// The order is fixed, so that a test gets the same resourceVersions in each run.
	byName := func(a, b schema.GroupResource) int { return strings.Compare(a.String(), b.String()) }
	for _, resource := range slices.SortedFunc(maps.Keys(c.tables), byName) {
		c.terminateAll(resource, namespace.GetName())
	}
	c.finalizeNamespace(namespace.GetName())
}

// finalizeNamespace lets a terminating Namespace go once it is empty.
func (c *Cluster) finalizeNamespace(name string) {
	if !c.isTerminating(namespaces, name) {
		return
	}
	for _, t := range c.tables {
		for range allIn(name).scan(t.objects, "") {
			return
		}
	}
	namespace := c.table(namespaces).objects.get(keyOf("", name)).decode()
	if awaitsContents(namespace) {
		tree.Delete(namespace.Object, "spec", "finalizers")
		c.save(namespaces, namespace)
	}
}
