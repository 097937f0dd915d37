package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/version"
)

// SystemNamespace is the controller's default.
const SystemNamespace = "kube-federation-system"

// PrepareHub installs the CRDs, and enables KubeFed's default types in the system namespace.
func PrepareHub(ctx context.Context, hub *Server) error {
	types := federate.DefaultTypes()
	return Apply(ctx, hub, slices.Concat(
		federate.CRDs(types...),
		version.CRDs(version.CROptions{}),
		[]*unstructured.Unstructured{Namespace(SystemNamespace)},
		federate.TypeConfigs(SystemNamespace, types...),
	)...)
}

// Namespace returns a Namespace.
func Namespace(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// Apply applies objects whose plurals are regular, and waits until each CRD is served.
func Apply(ctx context.Context, server *Server, objs ...*unstructured.Unstructured) error {
	for _, obj := range objs {
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		_, err := server.Client.Resource(resource).Namespace(obj.GetNamespace()).Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "e2e", Force: true})
		if err == nil && obj.GetKind() == "CustomResourceDefinition" {
			err = awaitServed(ctx, server, obj)
		}
		if err != nil {
			return fmt.Errorf("applying %s to %s: %w", federate.RefOf(obj), server.Name, err)
		}
	}
	return nil
}

func awaitServed(ctx context.Context, server *Server, crd *unstructured.Unstructured) error {
	types, err := federate.Types([]*unstructured.Unstructured{crd}, federate.Options{})
	if err != nil {
		return err
	}
	defined := schema.ParseGroupResource(crd.GetName())
	typ := types[slices.IndexFunc(types, func(t federate.Type) bool { return t.GroupVersionResource().GroupResource() == defined })]
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := server.Client.Resource(typ.GroupVersionResource()).List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil, nil
	})
}
