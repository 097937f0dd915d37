package propagate_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

const (
	shopSettings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {currency: %s}}"
	shopWeb      = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}"
)

var canaryOnly = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}

// fourClusters returns a dispatcher for ap, canary, eu and us.
func fourClusters() (*propagate.Dispatcher, map[string]*fakecluster.Cluster) {
	fakes := map[string]*fakecluster.Cluster{}
	var clusters []propagate.Cluster
	for _, name := range []string{"ap", "canary", "eu", "us"} {
		fakes[name] = fakecluster.New(fakecluster.Options{})
		clusters = append(clusters, propagate.Cluster{Name: name, Labels: map[string]string{"ring": name}, Client: fakes[name].Client()})
	}
	d, err := propagate.New(clusters, propagate.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return d, fakes
}

// showAll leaves the error out, since the results hold each failure.
func showAll(report propagate.Report, _ error) { show(report, nil) }

// Nothing runs in a fake, so the first two clusters keep their turns.
func ExampleDispatcher_Sync_maxInFlight() {
	d, _ := fourClusters()
	report, err := d.Sync(context.Background(), load(shopWeb), propagate.SyncOptions{
		Pacing: federate.Pacing{MaxInFlight: intstr.FromString("50%")},
	})
	show(report, err)
	fmt.Println(report.Rollouts[0])
	// Output:
	// ap Deployment.apps/default/web Created
	// canary Deployment.apps/default/web Created
	// eu Deployment.apps/default/web Skipped WaveWaiting
	// us Deployment.apps/default/web Skipped WaveWaiting
	// wave 1 of 1, 0 of 4 clusters done: Deployment.apps/default/web in ap is Progressing: not yet seen by its controller
}

func ExampleDispatcher_Sync_soak() {
	d, _ := fourClusters()
	report, _ := d.Sync(context.Background(), load(fmt.Sprintf(shopSettings, "EUR")), propagate.SyncOptions{
		Waves: canaryOnly, Pacing: federate.Pacing{Soak: time.Hour},
	})
	progress := report.Rollouts[0]
	fmt.Printf("%d of %d done; the next wave starts in %s\n", progress.Done, progress.Clusters, time.Until(progress.Until).Round(time.Hour))
	// Output: 1 of 4 done; the next wave starts in 1h0m0s
}

func ExampleDispatcher_Sync_maxFailures() {
	d, fakes := fourClusters()
	fakes["ap"].TakeDown()
	report, _ := d.Sync(context.Background(), load(fmt.Sprintf(shopSettings, "EUR")), propagate.SyncOptions{
		Waves: canaryOnly, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(1), MaxFailures: intstr.FromInt32(1)},
	})
	fmt.Println(report.Rollouts[0], report.Unreachable())
	// Output: wave 2 of 2, 3 of 4 clusters done, 1 failed [ap]
}

func ExampleDispatcher_Sync_stopAfterWave() {
	d, _ := fourClusters()
	report, _ := d.Sync(context.Background(), load(fmt.Sprintf(shopSettings, "EUR")), propagate.SyncOptions{
		Waves: canaryOnly, Pacing: federate.Pacing{StopAfterWave: 1},
	})
	fmt.Println(report.Rollouts[0])
	// Output: wave 1 of 2, 1 of 4 clusters done: the rollout stops after wave 1, until that limit is raised
}

func ExampleDispatcher_Sync_rollback() {
	ctx := context.Background()
	d, fakes := fourClusters()
	opts := propagate.SyncOptions{Waves: canaryOnly, Wait: time.Minute, Rollback: true}
	if _, err := d.Sync(ctx, load(fmt.Sprintf(shopSettings, "EUR")), opts); err != nil {
		log.Fatal(err)
	}
	fakes["us"].TakeDown()
	opts.Clusters = []string{"canary", "us"}
	showAll(d.Sync(ctx, load(fmt.Sprintf(shopSettings, "USD")), opts))
	// Output:
	// canary ConfigMap/default/settings Updated RolledBack
	// us ConfigMap/default/settings Failed Unreachable
}

func ExampleDispatcher_Sync_after() {
	ctx, onlyEU := context.Background(), propagate.SyncOptions{Clusters: []string{"eu"}}
	d, fakes := fourClusters()
	resources := load(`
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {fedsync.io/after: Job/migrate}}, spec: {replicas: 2}}
`)
	show(d.Sync(ctx, resources, onlyEU))
	if err := fakes["eu"].MarkHealthy(resources[0].Ref()); err != nil {
		log.Fatal(err)
	}
	show(d.Sync(ctx, resources, onlyEU))
	// Output:
	// eu Job.batch/default/migrate Created
	// eu Deployment.apps/default/web Skipped DependencyWaiting
	// eu Job.batch/default/migrate Unchanged
	// eu Deployment.apps/default/web Created
}
