package federate_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
)

func ExampleLoad() {
	objs, err := listutil.Read(strings.NewReader(`
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: settings, namespace: shop}
spec:
  template: {data: {currency: EUR}}
  placement: {clusterSelector: {matchLabels: {tier: prod}}}
  overrides:
  - clusterName: us
    clusterOverrides: [{path: /data/currency, value: USD}]
`))
	if err != nil {
		log.Fatal(err)
	}
	resources, err := federate.Load(objs, federate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	us := federate.Cluster{Name: "us", Labels: map[string]string{"tier": "prod"}}
	obj, err := resources[0].Render(us)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(resources[0].Ref(), resources[0].Target(us).Decision, obj.Object["data"])
	// Output: ConfigMap/shop/settings Place map[currency:USD]
}

func ExampleNew() {
	settings := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "settings"},
	}}
	resource, err := federate.New(settings, federate.Spec{
		Placement: federate.OnClusters("eu", "us"),
		Overrides: []federate.Override{{
			ClusterName: "us",
			Patches:     []federate.Patch{{Path: "/data/currency", Value: "USD"}},
		}},
	}, federate.Options{Namespace: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	objs, err := resource.Federated()
	if err != nil {
		log.Fatal(err)
	}
	if err := listutil.Write(os.Stdout, objs...); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ---
	// apiVersion: types.kubefed.io/v1beta1
	// kind: FederatedConfigMap
	// metadata:
	//   name: settings
	//   namespace: shop
	// spec:
	//   overrides:
	//   - clusterName: us
	//     clusterOverrides:
	//     - path: /data/currency
	//       value: USD
	//   placement:
	//     clusters:
	//     - name: eu
	//     - name: us
	//   template:
	//     apiVersion: v1
}

func ExampleTemplate() {
	for _, spec := range []map[string]any{nil, {"template": map[string]any{"size": "large"}}} {
		template, err := federate.Template(&unstructured.Unstructured{Object: map[string]any{"kind": "Tenant", "spec": spec}})
		fmt.Println(template, err)
	}
	// Output:
	// map[] <nil>
	// map[size:large] <nil>
}

func ExampleSplit_Divide() {
	split := federate.Split{Total: 10, Clusters: map[string]federate.Share{
		"eu":  {Weight: 2},
		"lab": {Min: 1},
		"*":   {Weight: 1},
	}}
	fmt.Println(split.Divide("shop/web", []string{"eu", "us", "lab"}))
	// Output: map[eu:6 lab:1 us:3]
}

func ExamplePlacement_Picking() {
	settings := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "settings"}}}
	twoRegions := federate.Everywhere().Picking(federate.Pick{Count: 2, SpreadBy: []string{"region"}})
	resource, err := federate.New(settings, federate.Spec{Placement: twoRegions}, federate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fleet := []federate.Cluster{
		{Name: "eu-1", Labels: map[string]string{"region": "eu"}},
		{Name: "us-1", Labels: map[string]string{"region": "us"}},
		{Name: "us-2", Labels: map[string]string{"region": "us", "fedsync.io/cordon": "true"}},
	}
	fmt.Println(resource.Schedule(fleet, federate.ScheduleOptions{}))
	fmt.Println(resource.Schedule(fleet, federate.ScheduleOptions{Holders: []string{"us-2"}}))
	// Output:
	// map[eu-1:0 us-1:0]
	// map[eu-1:0 us-2:0]
}

func ExampleBuiltinType() {
	deployments, found := federate.BuiltinType(schema.GroupKind{Group: "apps", Kind: "Deployment"})
	fmt.Println(deployments.GroupVersionResource(), deployments.Namespaced, found)
	_, found = federate.BuiltinType(schema.GroupKind{Group: "serving.knative.dev", Kind: "Service"})
	fmt.Println(found)
	// Output:
	// apps/v1, Resource=deployments true true
	// false
}

func ExampleResource_Among() {
	objs, err := listutil.Read(strings.NewReader("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}"))
	if err != nil {
		log.Fatal(err)
	}
	split := &federate.Split{Total: 6, Clusters: map[string]federate.Share{"eu": {Weight: 2}, "us": {Weight: 1}}}
	resource, err := federate.New(objs[0], federate.Spec{Placement: federate.Everywhere(), Split: split}, federate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fleet := []federate.Cluster{{Name: "eu"}, {Name: "us"}}
	for _, cluster := range fleet {
		obj, err := resource.Among(fleet).Render(cluster)
		fmt.Println(cluster.Name, obj.Object["spec"], err)
	}
	// Output:
	// eu map[replicas:4] <nil>
	// us map[replicas:2] <nil>
}
