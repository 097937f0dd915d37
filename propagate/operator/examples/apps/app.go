package main

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/operator"
)

// bundleOf says what an App wants in the members.
func bundleOf(ctx context.Context, hub operator.Hub, app *App) (fleet.Bundle, error) {
	watches := []fleet.Watch{
		{Ref: federate.Ref{Group: "apps", Kind: "Deployment", Namespace: app.Namespace, Name: app.Name}},
		{Ref: federate.Ref{Kind: "Service", Namespace: app.Namespace, Name: app.Name}},
	}
	var secret corev1.Secret
	if err := hub.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.SecretName}, &secret); err != nil {
		return fleet.Bundle{Watches: watches}, err
	}
	placement := federate.Matching(metav1.LabelSelector{MatchLabels: app.Spec.Clusters})
	bundle, err := hub.NewBundle(placement, app.secret(secret.Data), app.config(), app.migration(), app.deployment(), app.service())
	bundle.Waves = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}
	bundle.Rollback = true
	bundle.Watches = watches
	return bundle, err
}

// fillStatus tells what was read back. Of a member that does not answer, it keeps what the status has.
func fillStatus(_ context.Context, app *App, status fleet.Status) error {
	clusters := map[string]ClusterStatus{}
	for _, reading := range status.Readings {
		cluster, isSeen := clusters[reading.Cluster]
		if !isSeen {
			cluster = app.Status.Clusters[reading.Cluster]
			cluster.Stale = false
		}
		var err error
		switch {
		case reading.Err != nil:
			cluster.Stale = true
		case reading.Ref.Kind == "Deployment":
			var deployment appsv1.Deployment
			err = reading.Into(&deployment)
			cluster.ReadyReplicas = deployment.Status.ReadyReplicas
		default:
			var service corev1.Service
			err = reading.Into(&service)
			cluster.Address = addressOf(&service)
		}
		if err != nil {
			return err
		}
		clusters[reading.Cluster] = cluster
	}
	app.Status.Clusters = clusters
	return nil
}

func addressOf(service *corev1.Service) string {
	if ingress := service.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		return cmp.Or(ingress[0].Hostname, ingress[0].IP)
	}
	return ""
}
