package members

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
)

var kubeFedClusters = schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1beta1", Resource: "kubefedclusters"}

// KubeFedClusters is a [Source] that follows the hub's KubeFedCluster objects
// and their Secrets, and keeps their status.
type KubeFedClusters struct {
	client    dynamic.Interface
	namespace string
	readOnly  bool

	clusters, secrets           *hub.Watch
	specsChanged, phasesChanged queue.Trigger
}

// NewKubeFedClusters returns the source of a namespace. If readOnly, it writes no status.
func NewKubeFedClusters(client dynamic.Interface, namespace string, readOnly bool) *KubeFedClusters {
	k := &KubeFedClusters{client: client, namespace: namespace, readOnly: readOnly, specsChanged: queue.NewTrigger(), phasesChanged: queue.NewTrigger()}
	k.clusters = hub.NewWatch(client.Resource(kubeFedClusters).Namespace(namespace), metav1.ListOptions{}, func(before, after *unstructured.Unstructured) {
		// Shards that see a member differently must not answer each other's status.
		if before == nil || after == nil || before.GetUID() != after.GetUID() || specDiffers(before, after) {
			k.specsChanged.Pull()
		}
	})
	k.secrets = hub.NewWatch(client.Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace(namespace), metav1.ListOptions{},
		func(_, _ *unstructured.Unstructured) { k.specsChanged.Pull() })
	return k
}

// Run implements [Source].
func (k *KubeFedClusters) Run(ctx context.Context, registry *Registry) {
	var running sync.WaitGroup
	defer running.Wait()
	k.clusters.Start(ctx, &running)
	k.secrets.Start(ctx, &running)
	running.Go(func() {
		k.phasesChanged.Run(ctx, func(ctx context.Context) error { return k.writeStatuses(ctx, registry) })
	})
	// With no members, a deletion would have nobody to wait for.
	cache.WaitForCacheSync(ctx.Done(), k.clusters.Synced, k.secrets.Synced)
	k.specsChanged.Pull()
	k.specsChanged.Run(ctx, func(ctx context.Context) error {
		var specs []Spec
		for _, cluster := range hub.OldestFirst(k.clusters.List()) {
			specs = append(specs, specOf(cluster, func(name string) *unstructured.Unstructured { return k.secrets.Get(k.namespace, name) }))
		}
		registry.Set(ctx, specs)
		return nil
	})
}

// PhasesChanged implements [Source].
func (k *KubeFedClusters) PhasesChanged() { k.phasesChanged.Pull() }

type clusterStatus struct {
	Conditions []clusterCondition `json:"conditions"`
}

type clusterCondition struct {
	Type               string                 `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	Reason             Phase                  `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
	LastProbeTime      metav1.Time            `json:"lastProbeTime"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
}

func (k *KubeFedClusters) writeStatuses(ctx context.Context, registry *Registry) error {
	members, _ := registry.Members()
	var errs []error
	for _, member := range members {
		cluster := k.clusters.Get(k.namespace, member.Name)
		if k.readOnly || cluster == nil || member.Phase == Probing {
			continue
		}
		errs = append(errs, k.writeStatus(ctx, cluster, member))
	}
	return errors.Join(errs...)
}

func (k *KubeFedClusters) writeStatus(ctx context.Context, cluster *unstructured.Unstructured, member Member) error {
	now := metav1.Now()
	ready := clusterCondition{Type: "Ready", Status: corev1.ConditionFalse, Reason: member.Phase, Message: member.Message, LastProbeTime: now, LastTransitionTime: now}
	if member.Phase == Ready {
		ready.Status = corev1.ConditionTrue
	}
	var stored clusterStatus
	fields, _ := cluster.Object["status"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &stored) == nil &&
		slices.ContainsFunc(stored.Conditions, func(c clusterCondition) bool {
			return c.Type == ready.Type && c.Reason == ready.Reason && c.Message == ready.Message
		}) {
		return nil
	}
	next := clusterStatus{Conditions: []clusterCondition{ready}}
	if member.Phase == Unreachable {
		offline := ready
		offline.Type, offline.Status = "Offline", corev1.ConditionTrue
		next.Conditions = append(next.Conditions, offline)
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}
	_, err = hub.ReplaceStatus(ctx, k.client.Resource(kubeFedClusters), cluster, encoded)
	return err
}
