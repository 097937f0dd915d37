// Quickstart propagates a small manifest to three fake clusters, and repairs a
// copy that has drifted. It needs nothing but Go.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
)

//go:embed manifest.yaml
var manifest []byte

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	objs, err := listutil.Read(bytes.NewReader(manifest))
	if err != nil {
		return err
	}
	resources, err := federate.Load(objs, federate.Options{Placement: federate.Everywhere()})
	if err != nil {
		return err
	}
	prod := map[string]string{"tier": "prod"}
	us := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	d, err := propagate.New([]propagate.Cluster{
		{Name: "eu", Labels: prod, Client: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())},
		{Name: "us", Labels: prod, Client: us},
		{Name: "lab", Client: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())},
	}, propagate.Options{Owner: "shop"})
	if err != nil {
		return err
	}
	sync := func(title string) error {
		report, err := d.Sync(ctx, resources, propagate.SyncOptions{})
		show(title, report)
		return err
	}

	if err := sync("First sync"); err != nil {
		return err
	}
	if err := sync("Second sync"); err != nil {
		return err
	}

	deployments := us.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"})
	drift := []byte(`{"spec":{"replicas":1}}`)
	if _, err := deployments.Namespace("shop").Patch(ctx, "web", types.MergePatchType, drift, metav1.PatchOptions{}); err != nil {
		return err
	}
	plan, err := d.Plan(ctx, resources, propagate.PlanOptions{})
	if err != nil {
		return err
	}
	show("Plan, after someone scaled web in us", plan)
	return sync("Third sync")
}

func show(title string, report propagate.Report) {
	fmt.Println("==", title)
	unchanged := 0
	for _, result := range report.Results {
		switch result.Action {
		case propagate.Unchanged:
			unchanged++
		case propagate.Skipped:
		default:
			fmt.Println(result)
		}
		if result.Diff != nil {
			fmt.Print(result.Diff.Unified)
		}
	}
	fmt.Println(unchanged, "unchanged")
}
