package fakecluster_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/test/fixture"
)

// Gadgets have no status subresource.
const gadgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec: {group: example.com, names: {kind: Gadget, plural: gadgets}, scope: Cluster, versions: [{name: v1, served: true, storage: true}]}
`

func TestHealthAgreesWithMarks(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{Types: []federate.Type{widgetType}})
	var all []federate.Type
	for _, kind := range kinds.All() {
		all = append(all, federate.Type{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Plural: kind.Plural, Namespaced: kind.Namespaced})
	}
	all = append(all, widgetType, federate.Type{Group: "example.com", Version: "v1", Kind: "Gadget", Plural: "gadgets"})
	for _, typ := range all {
		t.Run(typ.GroupKind().String(), func(t *testing.T) {
			obj := named("it")
			// These fields make the rules for workloads and Services as strict as they get.
			obj.Object["spec"] = map[string]any{"replicas": 3, "progressDeadlineSeconds": 600, "type": "LoadBalancer"}
			if typ.GroupKind() == kinds.CRD {
				obj = fixture.Object(t, gadgetCRD)
			}
			if typ.Namespaced {
				obj.SetNamespace("default")
			}
			api := cluster.Client().Resource(typ.GroupVersionResource()).Namespace(obj.GetNamespace())
			obj, err := api.Create(t.Context(), obj, metav1.CreateOptions{})
			require.NoError(t, err)
			ref := federate.RefOf(obj)
			live := func() *unstructured.Unstructured {
				obj, err := api.Get(t.Context(), ref.Name, metav1.GetOptions{})
				require.NoError(t, err)
				return obj
			}
			_, noStatus := api.Get(t.Context(), ref.Name, metav1.GetOptions{}, "status")

			for range 2 {
				err := cluster.MarkFailed(ref, "out of luck")
				if noStatus != nil && typ.Kind != "Gadget" {
					require.ErrorContains(t, err, "has no status")
				} else {
					require.NoError(t, err)
					assert.Equal(t, health.Failed, health.Of(live()).Status)
					assert.Contains(t, string(must(live().MarshalJSON())), "out of luck")
				}
				require.NoError(t, cluster.MarkHealthy(ref))
				assert.Equal(t, health.Healthy, health.Of(live()).Status)
			}
			before := live()
			require.NoError(t, cluster.MarkHealthy(ref))
			assert.Equal(t, before, live(), "marking again changes nothing")

			changed, err := api.Patch(t.Context(), ref.Name, types.MergePatchType, []byte(`{"spec": {"paused": true}}`), metav1.PatchOptions{})
			require.NoError(t, err)
			want := health.Healthy
			if slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "PodDisruptionBudget", "Widget"}, typ.Kind) {
				want = health.Progressing
			}
			assert.Equal(t, want, health.Of(changed).Status, "after a change of spec")
		})
	}
}

func TestMarkNeedsAnObject(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{})
	assert.True(t, apierrors.IsNotFound(cluster.MarkHealthy(federate.Ref{Kind: "Pod", Namespace: "default", Name: "absent"})))
	assert.ErrorContains(t, cluster.MarkFailed(federate.Ref{Group: "example.com", Kind: "Widget", Name: "a"}, ""), "Widget.example.com is not served")
}
