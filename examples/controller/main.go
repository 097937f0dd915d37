// Command controller replaces KubeFed's controller manager: it keeps member
// clusters in step with the federated objects on a hub. See docs/controller.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl takes such a kubeconfig too.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/config"
	"github.com/fedsync/fedsync/examples/controller/internal/engine"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/preview"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fence"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

const (
	name       = "fedsync-controller"
	hubTimeout = 5 * time.Second
)

func main() {
	cfg, err := config.Parse(os.Args[1:], os.Stdout)
	if err == nil {
		err = run(signals.SetupSignalHandler(), cfg)
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(2)
	}
}

func run(ctx context.Context, cfg config.Config) error {
	// From level 8 on, client-go would log the bodies of requests, Secrets among them.
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-min(cfg.Verbosity, 7))}))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	ctx = logr.NewContext(ctx, logger)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cfg.Kubeconfig
	hubConfig, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: cfg.Context}).ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the hub: %w", err)
	}
	client, err := members.NewClient(hubConfig)
	if err != nil {
		return fmt.Errorf("connecting to the hub: %w", err)
	}
	reading, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	system, err := client.Resource(hub.Namespaces).Get(reading, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reaching the hub: %w", err)
	}
	unlimited := rest.CopyConfig(hubConfig)
	// A warning may quote a Secret's values.
	unlimited.QPS, unlimited.UserAgent, unlimited.WarningHandlerWithContext = -1, name, rest.NoWarnings{}
	hubMetadata, err := metadata.NewForConfig(unlimited)
	if err != nil {
		return fmt.Errorf("connecting to the hub: %w", err)
	}
	cfg.Members.Logger = logger
	confirmation := cfg.ForShard(annotation.ConfirmRemovals)
	opts := engine.Options{
		Hub: hub.Options{Namespace: cfg.Namespace, Shard: cfg.Shard, Metadata: hubMetadata},
		Fleet: fleet.Options{
			Dispatch: propagate.Options{
				Owner: cfg.Owner, LeaveSets: true, KubeFed: true, ServerSideApply: cfg.ServerSide,
				Concurrency: cfg.Workers, RequestTimeout: cfg.RequestTimeout, Logger: logger,
				OptionNames: annotation.OptionNames(confirmation),
			},
			MaxRemovals: &cfg.MaxRemovals, ProbeInterval: cfg.ProbeInterval, FailoverAfter: cfg.FailoverAfter, LeaveAfter: cfg.LeaveAfter,
			HubID: system.GetUID(),
		},
		Members:         members.OnHub(client, cfg.Members),
		KubeFedClusters: len(cfg.Clusters) == 0 && cfg.Members.Source == inventory.KubeFed,
		Confirmation:    confirmation,
		ServiceAccount:  cfg.ServiceAccount,
	}
	if len(cfg.Clusters) > 0 {
		opts.Members, err = members.Contexts(rules, cfg.Clusters)
		if err != nil {
			return err
		}
	}
	if cfg.DryRun {
		return preview.Run(ctx, client, preview.Options{Hub: opts.Hub, Fleet: opts.Fleet, Members: opts.Members, ServiceAccount: cfg.ServiceAccount}, os.Stdout)
	}

	lease, err := fence.NewLease(hubConfig, cfg.Namespace, cfg.ForShard(name), cfg.LeaseDuration)
	if err != nil {
		return err
	}
	if cfg.LeaderElect {
		opts.Fleet.BeforeWrite = lease.Check
	}
	mgr, err := newManager(ctx, hubConfig, cfg, lease)
	if err != nil {
		return err
	}
	opts.Events = mgr.GetEventRecorder(name)
	propagator, err := engine.New(client, opts)
	if err != nil {
		return err
	}
	metrics.Registry.MustRegister(propagator, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := mgr.Add(propagator); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(ctx context.Context, hubConfig *rest.Config, cfg config.Config, lease *fence.Lock) (manager.Manager, error) {
	mgr, err := manager.New(hubConfig, manager.Options{
		BaseContext: func() context.Context { return context.WithoutCancel(ctx) },
		// "0" turns the server off, where an empty address would listen everywhere.
		Metrics:                             metricsserver.Options{BindAddress: cmp.Or(cfg.MetricsAddr, "0")},
		HealthProbeBindAddress:              cfg.HealthAddr,
		LeaderElection:                      cfg.LeaderElect,
		LeaderElectionID:                    cfg.ForShard(name),
		LeaderElectionResourceLockInterface: lease,
		// The process ends as soon as the manager does.
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &cfg.LeaseDuration,
		RenewDeadline:                 new(fence.RenewDeadline(cfg.LeaseDuration)),
		RetryPeriod:                   new(cfg.LeaseDuration / 8),
	})
	if err != nil {
		return nil, err
	}
	// A standby must be ready too, or a rolling update would never end.
	return mgr, errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("ping", healthz.Ping))
}
