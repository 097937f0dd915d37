package contract

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

func defaults(s *scene) {
	created := s.create(deployment)
	assert.EqualValues(s, 1, tree.Get(created.Object, "spec", "replicas"))
	assert.EqualValues(s, 10, tree.Get(created.Object, "spec", "revisionHistoryLimit"))
	assert.Equal(s, created.GetResourceVersion(), s.patch(created, "{spec: {replicas: null}}").GetResourceVersion())

	secret := s.create("{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: YQ==, b: YQ==}, stringData: {b: b}}")
	assert.Equal(s, map[string]any{"a": "YQ==", "b": "Yg=="}, secret.Object["data"])
	assert.NotContains(s, secret.Object, "stringData")
}

func generations(s *scene) {
	const slower = "{spec: {minReadySeconds: 5}}"
	for manifest, change := range map[string]string{
		deployment: slower,
		budget:     "{spec: {minAvailable: 2}}",
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, " + workloadSpec + "}":                                    slower,
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, " + workloadSpec + "}":                                      slower,
		"{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, " + workloadSpec + "}":                                     slower,
		"{apiVersion: v1, kind: ReplicationController, metadata: {name: a}, spec: {" + podTemplate + "}}":                        slower,
		"{apiVersion: batch/v1, kind: Job, metadata: {name: a}, " + jobSpec + "}":                                                "{spec: {parallelism: 2}}",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: '@daily', jobTemplate: {" + jobSpec + "}}}": "{spec: {suspend: true}}",
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}":                                           "{spec: {policyTypes: [Egress]}}",
		"{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {rules: [{host: a.example.com}]}}":         "{spec: {ingressClassName: a}}",
	} {
		obj := s.create(manifest)
		assert.EqualValues(s, 1, obj.GetGeneration(), obj.GetKind())
		assert.EqualValues(s, 1, s.patch(obj, "{metadata: {generation: 7, labels: {a: b}}}").GetGeneration(), obj.GetKind())
		assert.EqualValues(s, 2, s.patch(obj, change).GetGeneration(), obj.GetKind())
		annotated := s.patch(obj, "{metadata: {annotations: {a: b}}}")
		assert.Equal(s, obj.GetKind() == "Deployment", annotated.GetGeneration() == 3, "annotations of a %s", obj.GetKind())
	}
	assert.Zero(s, s.patch(s.create(configMap("name: a")), "{data: {a: b}}").GetGeneration())
	assert.Zero(s, s.patch(s.create(service), "{spec: {selector: {a: b}}}").GetGeneration())
}

func status(s *scene) {
	checkStatusSubresource(s, s.object(deployment))

	node := s.create("{apiVersion: v1, kind: Node, metadata: {name: $NS}, status: {phase: Running}}")
	assert.Equal(s, "Running", tree.Get(node.Object, "status", "phase"), "a Node is created with its status")
	s.delete(node)
}

func checkStatusSubresource(s *scene, obj *unstructured.Unstructured) {
	replicas := func(obj *unstructured.Unstructured, part string) any { return tree.Get(obj.Object, part, "replicas") }
	tree.Set(obj.Object, int64(1), "spec", "replicas")
	tree.Set(obj.Object, int64(9), "status", "replicas")
	created := s.must(s.api(obj).Create(s.Context(), obj, metav1.CreateOptions{}))
	assert.Nil(s, replicas(created, "status"), "a create sets no status")

	tree.Set(created.Object, int64(2), "spec", "replicas")
	tree.Set(created.Object, int64(2), "status", "replicas")
	updated := s.must(s.api(obj).UpdateStatus(s.Context(), created, metav1.UpdateOptions{}))
	assert.EqualValues(s, 2, replicas(updated, "status"))
	assert.EqualValues(s, 1, replicas(updated, "spec"), "a status update changes no spec")
	assert.EqualValues(s, 1, updated.GetGeneration())
	s.failsWith(metav1.StatusReasonConflict)(s.api(obj).UpdateStatus(s.Context(), created, metav1.UpdateOptions{}))

	assert.EqualValues(s, 3, replicas(s.patch(obj, "{status: {replicas: 3}}", "status"), "status"))
	patched := s.patch(obj, "{spec: {replicas: 4}, status: {replicas: 4}}")
	assert.EqualValues(s, 3, replicas(patched, "status"), "a write of the object changes no status")
	assert.Equal(s, patched, s.must(s.api(obj).Get(s.Context(), obj.GetName(), metav1.GetOptions{}, "status")))
}

func kindsWithStatus(s *scene) {
	var found []string
	for _, kind := range kinds.All() {
		namespace := ""
		if kind.Namespaced {
			namespace = s.namespace
		}
		api := s.client.Resource(kind.GroupVersion().WithResource(kind.Plural)).Namespace(namespace)
		missing := s.failsWith(metav1.StatusReasonNotFound)(api.Get(s.Context(), "absent", metav1.GetOptions{}, "status"))
		if namesAnObject(missing) {
			found = append(found, kind.Kind)
		}
	}
	slices.Sort(found)
	assert.Equal(s, []string{
		"APIService", "CertificateSigningRequest", "CronJob", "CustomResourceDefinition", "DaemonSet", "Deployment",
		"FlowSchema", "HorizontalPodAutoscaler", "Ingress", "Job", "Namespace", "Node", "PersistentVolume",
		"PersistentVolumeClaim", "Pod", "PodDisruptionBudget", "PriorityLevelConfiguration", "ReplicaSet",
		"ReplicationController", "ResourceClaim", "ResourceQuota", "Service", "ServiceCIDR", "StatefulSet",
		"ValidatingAdmissionPolicy", "VolumeAttachment",
	}, found)
}

// namesAnObject tells the 404 of a missing object from that of a path that is not served.
func namesAnObject(status metav1.Status) bool {
	return status.Details != nil && status.Details.Name != ""
}

func isNotServed(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && apierrors.IsNotFound(err) && !namesAnObject(status.Status())
}

func unservedPaths(s *scene) {
	ctx := s.Context()
	for _, resource := range []schema.GroupVersionResource{
		{Group: "absent.example.com", Version: "v1", Resource: "things"},
		{Group: "apps", Version: "v1beta1", Resource: "deployments"},
		{Version: "v1", Resource: "things"},
		// It is cluster-scoped, and is asked for in a namespace.
		{Version: "v1", Resource: "nodes"},
	} {
		api, obj := s.client.Resource(resource).Namespace(s.namespace), s.object(configMap("name: a"))
		_, getErr := api.Get(ctx, "a", metav1.GetOptions{})
		_, listErr := api.List(ctx, metav1.ListOptions{})
		_, watchErr := api.Watch(ctx, metav1.ListOptions{})
		_, createErr := api.Create(ctx, obj, metav1.CreateOptions{})
		_, updateErr := api.Update(ctx, obj, metav1.UpdateOptions{})
		for _, err := range []error{getErr, listErr, watchErr, createErr, updateErr, api.Delete(ctx, "a", metav1.DeleteOptions{})} {
			require.ErrorContains(s, err, "the server could not find the requested resource", resource)
			assert.True(s, isNotServed(err), "%s: %#v", resource, err)
		}
	}

	everywhere := s.client.Resource(configMaps)
	_, err := everywhere.Get(ctx, "a", metav1.GetOptions{})
	assert.True(s, isNotServed(err), "without its namespace: %v", err)
	notAllowed := s.failsWith(metav1.StatusReasonMethodNotAllowed)
	notAllowed(everywhere.Create(ctx, s.object(configMap("name: a")), metav1.CreateOptions{}))
	nothing := metav1.ListOptions{LabelSelector: "contract=" + s.namespace}
	notAllowed(nil, everywhere.DeleteCollection(ctx, metav1.DeleteOptions{}, nothing))
	notAllowed(nil, s.api(s.namespaceObject()).DeleteCollection(ctx, metav1.DeleteOptions{}, nothing))
}

func metadataWithStatus(s *scene) {
	const patch = "{metadata: {labels: {a: b}, annotations: {a: b}}}"
	web := s.patch(s.create(deployment), patch, "status")
	assert.Equal(s, "b", web.GetAnnotations()["a"])
	assert.Empty(s, web.GetLabels()["a"], "only a Deployment keeps its labels")

	service := s.patch(s.create("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}"), patch, "status")
	assert.Equal(s, "b", service.GetAnnotations()["a"])
	assert.Equal(s, "b", service.GetLabels()["a"])
}
