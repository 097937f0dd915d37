package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/version"
)

const manifest = `
apiVersion: types.kubefed.io/v1beta1
kind: FederatedServiceAccount
metadata: {name: robot, namespace: shop}
`

func main() {
	eu := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	us := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())

	objs, err := listutil.Read(strings.NewReader(manifest))
	if err != nil {
		log.Fatal(err)
	}
	resources, err := federate.Load(objs, federate.Options{Placement: federate.Everywhere()})
	if err != nil {
		log.Fatal(err)
	}
	d, err := propagate.New([]propagate.Cluster{
		{Name: "eu", Labels: map[string]string{"tier": "prod"}, Client: eu},
		{Name: "us", Client: us},
	}, propagate.Options{Owner: "shop", Tracker: version.NewMemory()})
	if err != nil {
		log.Fatal(err)
	}
	report, err := d.Sync(context.Background(), resources, propagate.SyncOptions{})
	for _, r := range report.Results {
		fmt.Println(r.Cluster, r.Ref, r.Action, r.Err) // eu ServiceAccount/shop/robot Created <nil>
	}
	if err != nil {
		log.Fatal(err)
	}
}
