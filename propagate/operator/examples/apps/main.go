// Command apps is an operator for many tenants. It runs each App of a hub in
// the member clusters, as the tenant's ServiceAccount. See docs/tutorial-controller.md.
package main

import (
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/operator"
)

var apps = operator.Operator[*App]{
	Name:        "apps.example.com",
	Namespace:   "apps-system",
	Bundle:      bundleOf,
	Status:      fillStatus,
	Impersonate: func(app *App) string { return propagate.ServiceAccount(app.Namespace, "deployer") },
	Gate:        operator.ApprovalFromWave(2),
}

func main() {
	flag.StringVar(&apps.Namespace, "namespace", apps.Namespace, "the hub's namespace with the members' kubeconfigs")
	flag.DurationVar(&apps.LeaseDuration, "lease-duration", 0, "how long a standby waits for a silent leader (default 15s)")
	metricsAddr := flag.String("metrics-addr", "0", "the address to serve metrics on, or 0 for none")
	flag.Parse()
	if err := run(*metricsAddr); err != nil {
		fmt.Fprintln(os.Stderr, "apps:", err)
		os.Exit(1)
	}
}

func run(metricsAddr string) error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Scheme: newScheme(), Metrics: metricsserver.Options{BindAddress: metricsAddr}})
	if err != nil {
		return err
	}
	if err := apps.SetupWithManager(mgr); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}
