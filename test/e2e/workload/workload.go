// Package workload is the work that benchmarks measure, and the bare client
// that sets their baseline.
package workload

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	// Size is the number of Deployments in a run.
	Size = 1000
	// Concurrency is the number of requests in flight to each cluster.
	Concurrency = 8
)

// Resource is where Deployments are served.
var Resource = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}

// Deployments returns count Deployments, whose image is tagged with revision.
func Deployments(namespace string, count, revision int) []*unstructured.Unstructured {
	objs := make([]*unstructured.Unstructured, count)
	for i := range objs {
		name := fmt.Sprintf("web-%04d", i)
		objs[i] = &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "apps/v1",
			"kind":       "Deployment",
			"metadata":   map[string]any{"name": name, "namespace": namespace, "labels": map[string]any{"app": name}},
			"spec": map[string]any{
				"replicas": int64(3),
				"selector": map[string]any{"matchLabels": map[string]any{"app": name}},
				"template": map[string]any{
					"metadata": map[string]any{"labels": map[string]any{"app": name}},
					"spec": map[string]any{"containers": []any{map[string]any{
						"name":      "web",
						"image":     fmt.Sprintf("example.test/web:%d", revision),
						"args":      []any{"--serve", "--quiet"},
						"ports":     []any{map[string]any{"name": "http", "containerPort": int64(8080)}},
						"resources": map[string]any{"requests": map[string]any{"cpu": "500m", "memory": "1Gi"}},
					}}},
				},
			},
		}}
	}
	return objs
}

// Create sends one create for each object to each member, and nothing else.
func Create(ctx context.Context, members fleet.Fleet, objs []*unstructured.Unstructured) error {
	return send(members, objs, func(member *fleet.Server, obj *unstructured.Unstructured) error {
		_, err := member.Client.Resource(Resource).Namespace(obj.GetNamespace()).Create(ctx, obj, metav1.CreateOptions{})
		return err
	})
}

// Update sends one unconditional update for each object to each member, and nothing else.
func Update(ctx context.Context, members fleet.Fleet, objs []*unstructured.Unstructured) error {
	return send(members, objs, func(member *fleet.Server, obj *unstructured.Unstructured) error {
		_, err := member.Client.Resource(Resource).Namespace(obj.GetNamespace()).Update(ctx, obj, metav1.UpdateOptions{})
		return err
	})
}

func send(members fleet.Fleet, objs []*unstructured.Unstructured, write func(*fleet.Server, *unstructured.Unstructured) error) error {
	var clusters errgroup.Group
	for _, member := range members {
		clusters.Go(func() error {
			var requests errgroup.Group
			requests.SetLimit(Concurrency)
			for _, obj := range objs {
				requests.Go(func() error { return write(member, obj) })
			}
			return requests.Wait()
		})
	}
	return clusters.Wait()
}
