package propagate_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func read(manifest string) []*unstructured.Unstructured {
	objs, err := listutil.Read(strings.NewReader(manifest))
	if err != nil {
		log.Fatal(err)
	}
	return objs
}

func load(manifest string) []*federate.Resource {
	resources, err := federate.Load(read(manifest), federate.Options{Placement: federate.Everywhere()})
	if err != nil {
		log.Fatal(err)
	}
	return resources
}

// twoFakeClusters returns a dispatcher for eu, the canary, and us.
func twoFakeClusters() *propagate.Dispatcher {
	d, err := propagate.New([]propagate.Cluster{
		{Name: "eu", Labels: map[string]string{"tier": "canary"}, Client: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())},
		{Name: "us", Client: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())},
	}, propagate.Options{Owner: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	return d
}

func show(report propagate.Report, err error) {
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range report.Results {
		fmt.Println(strings.TrimSpace(fmt.Sprint(result.Cluster, " ", result.Ref, " ", result.Action, " ", result.Reason)))
	}
}

// One object, from its manifest to a diff and a write.
func Example() {
	ctx, d := context.Background(), twoFakeClusters()
	eu := propagate.SyncOptions{Clusters: []string{"eu"}, Diffs: true}
	show(d.Sync(ctx, load("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {currency: EUR}}"), eu))

	changed := load("{apiVersion: v1, kind: ConfigMap, metadata: {name: shop}, data: {currency: CHF}}")
	plan, err := d.Plan(ctx, changed, propagate.PlanOptions{SyncOptions: eu})
	fmt.Println("would change:", plan.Results[0].Diff.Changes, err)
	report, err := d.Sync(ctx, changed, eu)
	fmt.Println("has changed:", report.Results[0].Diff.Changes, err)
	// Output:
	// eu ConfigMap/default/shop Created
	// would change: [{/data/currency EUR CHF}] <nil>
	// has changed: [{/data/currency EUR CHF}] <nil>
}

func ExampleIsCopy() {
	report, err := twoFakeClusters().Sync(context.Background(), load("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None}}"), propagate.SyncOptions{})
	if err != nil {
		log.Fatal(err)
	}
	service := report.Results[0].Object
	endpoints := service.DeepCopy()
	endpoints.SetKind("Endpoints")
	fmt.Println(propagate.IsCopy(service, "shop"), propagate.IsCopy(service, "blog"), propagate.IsCopy(endpoints, "shop"))
	// Output: true false false
}

func ExampleDispatcher_Sync() {
	ctx, d := context.Background(), twoFakeClusters()
	resources := load("{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, namespace: shop}}")

	show(d.Sync(ctx, resources, propagate.SyncOptions{}))
	show(d.Sync(ctx, resources, propagate.SyncOptions{Clusters: []string{"eu"}}))
	// Output:
	// eu ServiceAccount/shop/robot Created
	// us ServiceAccount/shop/robot Created
	// eu ServiceAccount/shop/robot Unchanged
}

func ExampleDispatcher_Sync_prune() {
	ctx, d := context.Background(), twoFakeClusters()
	opts := propagate.SyncOptions{Set: "tenant-a", Prune: true}

	show(d.Sync(ctx, load("{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"), opts))
	show(d.Sync(ctx, load("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"), opts))
	// Output:
	// eu ConfigMap/default/old Created
	// us ConfigMap/default/old Created
	// eu ConfigMap/default/new Created
	// us ConfigMap/default/new Created
	// eu ConfigMap/default/old Deleted Pruned
	// us ConfigMap/default/old Deleted Pruned
}

// Nothing runs in a fake, so the canary never becomes healthy.
func ExampleDispatcher_Sync_waves() {
	ctx, d := context.Background(), twoFakeClusters()
	resources := load("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}")

	show(d.Sync(ctx, resources, propagate.SyncOptions{
		Waves: []labels.Selector{labels.Set{"tier": "canary"}.AsSelector()},
	}))
	// Output:
	// eu Deployment.apps/default/web Created
	// us Deployment.apps/default/web Skipped WaveWaiting
}

func ExampleDispatcher_Sync_suspend() {
	resources := load(`
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: settings}
spec:
  placement: {clusterSelector: {}}
  suspendClusters: [us]
`)
	show(twoFakeClusters().Sync(context.Background(), resources, propagate.SyncOptions{}))
	// Output:
	// eu ConfigMap/default/settings Created
	// us ConfigMap/default/settings Skipped Suspended
}

// A fake can list only the kinds that it was told about.
func ExampleDispatcher_Sync_listReads() {
	client := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		{Version: "v1", Resource: "configmaps"}: "ConfigMapList",
	})
	d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: client}}, propagate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	resources := load("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")
	show(d.Sync(context.Background(), resources, propagate.SyncOptions{ListReads: true}))
	// Output: eu ConfigMap/default/settings Created
}

func ExampleDiff() {
	objs := read(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {currency: EUR}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {currency: USD}}
`)
	diff := propagate.Diff(objs[0], objs[1])
	fmt.Println(diff.Changes)
	fmt.Print(diff.Unified)
	// Output:
	// [{/data/currency EUR USD}]
	// --- a/ConfigMap/settings
	// +++ b/ConfigMap/settings
	// @@ -1,6 +1,6 @@
	//  apiVersion: v1
	//  data:
	// -  currency: EUR
	// +  currency: USD
	//  kind: ConfigMap
	//  metadata:
	//    name: settings
}

func ExampleMerge() {
	objs := read(`
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 443}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], clusterIP: 10.96.0.7}}
`)
	merged, err := propagate.Merge(objs[0], objs[1], propagate.MergeOptions{})
	fmt.Println(merged.Object["spec"], err)
	// Output: map[clusterIP:10.96.0.7 ports:[map[port:443]]] <nil>
}

func ExampleDispatcher_Sync_pruneAfterARestart() {
	ctx, eu := context.Background(), fakecluster.New(fakecluster.Options{})
	for _, name := range []string{"old", "new"} {
		d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: eu.Client()}}, propagate.Options{})
		if err != nil {
			log.Fatal(err)
		}
		resources := load("{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}")
		configMaps, _ := federate.BuiltinType(schema.GroupKind{Kind: "ConfigMap"})
		show(d.Sync(ctx, resources, propagate.SyncOptions{Set: "tenant-a", Prune: true, PruneTypes: []federate.Type{configMaps}}))
	}
	// Output:
	// eu ConfigMap/default/old Created
	// eu ConfigMap/default/new Created
	// eu ConfigMap/default/old Deleted Pruned
}
