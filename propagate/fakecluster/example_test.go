package fakecluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func load(manifest string) []*federate.Resource {
	objs := must(listutil.Read(strings.NewReader(manifest)))
	return must(federate.Load(objs, federate.Options{Placement: federate.Everywhere()}))
}

// show leaves the error out, since the results hold each failure.
func show(report propagate.Report, _ error) {
	for _, result := range report.Results {
		fmt.Println(strings.TrimSpace(fmt.Sprint(result.Cluster, " ", result.Action, " ", result.Reason)))
	}
}

func dispatcherFor(cluster *fakecluster.Cluster) *propagate.Dispatcher {
	return must(propagate.New([]propagate.Cluster{{Name: "eu", Client: cluster.Client()}}, propagate.Options{}))
}

const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}}"

// A rollout waits for its canary.
func Example() {
	ctx := context.Background()
	web := load("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 2}}")

	eu := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
	us := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
	d := must(propagate.New([]propagate.Cluster{
		{Name: "eu", Labels: map[string]string{"tier": "canary"}, Client: eu.Client()},
		{Name: "us", Client: us.Client()},
	}, propagate.Options{Owner: "shop"}))
	canaryFirst := propagate.SyncOptions{Waves: []labels.Selector{labels.Set{"tier": "canary"}.AsSelector()}}

	show(d.Sync(ctx, web, canaryFirst))
	if err := eu.MarkHealthy(web[0].Ref()); err != nil {
		log.Fatal(err)
	}
	show(d.Sync(ctx, web, canaryFirst))
	// Output:
	// eu Created
	// us Skipped WaveWaiting
	// eu Unchanged
	// us Created
}

// A create lands, but its reply is lost.
func ExampleCluster_Intercept() {
	cluster := fakecluster.New(fakecluster.Options{})
	cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
		err := serve()
		if request.Verb == "create" {
			return errors.New("connection reset")
		}
		return err
	})

	d := dispatcherFor(cluster)
	show(d.Sync(context.Background(), load(settings), propagate.SyncOptions{}))
	show(d.Sync(context.Background(), load(settings), propagate.SyncOptions{}))
	// Output:
	// eu Failed RequestFailed
	// eu Unchanged
}

func ExampleCluster_Admit() {
	cluster := fakecluster.New(fakecluster.Options{})
	cluster.Admit(func(admission fakecluster.Admission) error {
		if admission.Object.GetLabels()["team"] == "" {
			return errors.New("every object needs a team")
		}
		return nil
	})

	show(dispatcherFor(cluster).Sync(context.Background(), load(settings), propagate.SyncOptions{}))
	// Output: eu Failed Forbidden
}

func ExampleCluster_TakeRequests() {
	cluster := fakecluster.New(fakecluster.Options{})
	must(dispatcherFor(cluster).Sync(context.Background(), load(settings), propagate.SyncOptions{}))

	for _, request := range cluster.TakeRequests() {
		if request.Writes() {
			fmt.Println(request.Verb, request.Resource.Resource, request.Name)
		}
	}
	// Output: create configmaps settings
}
