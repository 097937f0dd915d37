package propagate_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/version"
)

// release syncs the shop's settings behind a gate, and prints how far that gets.
func release(d *propagate.Dispatcher, currency string, gate propagate.Gate) propagate.Report {
	// The report has each failure too.
	report, _ := d.Sync(context.Background(), load(fmt.Sprintf(shopSettings, currency)), propagate.SyncOptions{Waves: canaryOnly, Gate: gate})
	fmt.Println(report.Rollouts[0])
	return report
}

// An approval names a digest, so it lets no other revision through.
func ExampleGate_approval() {
	var approved string
	gate := func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
		return propagate.GateAnswer{Go: request.Wave == 1 || request.Digest == approved, Why: "nobody has approved it"}, nil
	}

	d, _ := fourClusters()
	approved = release(d, "EUR", gate).Digest
	release(d, "EUR", gate)
	release(d, "USD", gate)
	// Output:
	// wave 2 of 2, 1 of 4 clusters done: the gate holds wave 2: nobody has approved it
	// wave 2 of 2, 4 of 4 clusters done
	// wave 2 of 2, 1 of 4 clusters done: the gate holds wave 2: nobody has approved it
}

// Each cluster has its own window. Drift is repaired outside it.
func ExampleGate_maintenanceWindow() {
	opensAt := map[string]time.Time{"us": time.Now().Add(6 * time.Hour)}
	gate := func(_ context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
		opens := opensAt[request.Cluster.Name]
		return propagate.GateAnswer{Go: time.Now().After(opens), Until: opens, Why: "its window is closed"}, nil
	}

	d, _ := fourClusters()
	release(d, "EUR", gate)
	// Output: wave 2 of 2, 3 of 4 clusters done: the gate holds us: its window is closed
}

// The question about a wave comes once the earlier ones are healthy, and have soaked.
func ExampleGate_metricCheck() {
	errorRate := func(context.Context) (float64, error) { return 0.07, nil }
	gate := func(ctx context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
		if request.Wave == 1 || request.Cluster.Name != "" {
			return propagate.GateAnswer{Go: true}, nil
		}
		rate, err := errorRate(ctx)
		return propagate.GateAnswer{Go: true, Fail: rate > 0.01, Why: fmt.Sprintf("%.0f%% of requests fail", 100*rate)}, err
	}

	d, _ := fourClusters()
	fmt.Println(release(d, "EUR", gate).Setback)
	// Output:
	// wave 2 of 2, 1 of 4 clusters done: the gate has failed it before wave 2: 7% of requests fail
	// the gate has failed it before wave 2: 7% of requests fail
}

func ExampleDispatcher_RollBack() {
	ctx := context.Background()
	history, err := version.NewMemoryHistory(version.HistoryOptions{})
	if err != nil {
		log.Fatal(err)
	}
	eu := propagate.Cluster{Name: "eu", Client: fakecluster.New(fakecluster.Options{}).Client()}
	d, err := propagate.New([]propagate.Cluster{eu}, propagate.Options{History: history})
	if err != nil {
		log.Fatal(err)
	}
	for _, currency := range []string{"EUR", "USD"} {
		show(d.Sync(ctx, load(fmt.Sprintf(shopSettings, currency)), propagate.SyncOptions{Set: "shop", Prune: true}))
	}

	show(d.RollBack(ctx, propagate.RollbackOptions{Set: "shop", To: 1}))
	revisions, err := d.History(ctx, propagate.HistoryOptions{Set: "shop"})
	if err != nil {
		log.Fatal(err)
	}
	for _, revision := range revisions {
		fmt.Println(revision.Number, revision.Outcome, revision.Clusters)
	}
	// Output:
	// eu ConfigMap/default/settings Created
	// eu ConfigMap/default/settings Updated
	// eu ConfigMap/default/settings Updated
	// 1 Succeeded []
	// 2 RolledBack []
	// 3 Succeeded [eu]
}
