package kstatus

import (
	"math"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

var generatedTypes = [][2]string{
	{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"}, {"apps/v1", "ReplicaSet"},
	{"batch/v1", "Job"}, {"batch/v1", "CronJob"}, {"policy/v1", "PodDisruptionBudget"},
	{"v1", "Pod"}, {"v1", "PersistentVolumeClaim"}, {"v1", "Service"}, {"v1", "ConfigMap"}, {"v1", "Secret"},
	{"apiextensions.k8s.io/v1", "CustomResourceDefinition"},
	{"example.com/v1", "Deployment"}, {"serving.knative.dev/v1", "Service"},
}

// builder fills in an object at random, leaning towards a settled one so that
// the last clauses of each rule are reached too.
type builder struct {
	random *rand.Rand
	obj    map[string]any
}

func (b builder) pick(choices ...any) any { return choices[b.random.IntN(len(choices))] }

// mostly returns usual, or one time in five one of the others.
func (b builder) mostly(usual any, others ...any) any {
	if b.random.IntN(5) > 0 {
		return usual
	}
	return b.pick(others...)
}

func (b builder) set(value any, path ...string) {
	if value != nil {
		tree.Set(b.obj, value, path...)
	}
}

func (b builder) condition(name string, status, reason any) {
	if status == nil {
		return
	}
	c := map[string]any{"type": name, "status": status, "reason": reason}
	if observed := b.mostly(nil, int64(1), int64(2), int64(2)); observed != nil {
		c["observedGeneration"] = observed
	}
	b.set(append(tree.List(b.obj, "status", "conditions"), c), "status", "conditions")
}

// replicas sets a desired number, and counts that stay within the total, as a controller's do.
func (b builder) replicas(desiredPath []string, total string, counts ...string) {
	desired := b.random.Int64N(4)
	b.set(b.mostly(desired, nil), desiredPath...)
	existing, _ := b.mostly(desired, desired+1, max(0, desired-1)).(int64)
	b.set(existing, "status", total)
	for _, field := range counts {
		b.set(b.mostly(existing, max(0, existing-1), nil), "status", field)
	}
}

func generate(random *rand.Rand) *unstructured.Unstructured {
	apiType := generatedTypes[random.IntN(len(generatedTypes))]
	b := builder{random, map[string]any{"apiVersion": apiType[0], "kind": apiType[1]}}
	b.set("2020-01-02T03:04:05Z", "metadata", "creationTimestamp")
	b.set(b.mostly(nil, nil, nil, "2020-01-03T03:04:05Z"), "metadata", "deletionTimestamp")
	b.set(b.mostly(int64(2), nil), "metadata", "generation")
	b.set(b.mostly(int64(2), nil, int64(1), int64(3)), "status", "observedGeneration")
	b.fill(apiType[0] + " " + apiType[1])
	return &unstructured.Unstructured{Object: b.obj}
}

func (b builder) fill(apiType string) {
	specReplicas := []string{"spec", "replicas"}
	anyStatus := func() any { return b.pick("True", "False", "Unknown", nil) }
	switch apiType {
	case "apps/v1 Deployment":
		b.replicas(specReplicas, "replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
		b.set(b.mostly(int64(600), nil, int64(math.MaxInt32)), "spec", "progressDeadlineSeconds")
		b.condition("Available", b.mostly("True", "False", nil), "")
		b.condition("Progressing", b.mostly("True", "False", nil), b.mostly("NewReplicaSetAvailable", "ReplicaSetUpdated", "ProgressDeadlineExceeded"))
	case "apps/v1 StatefulSet":
		b.replicas(specReplicas, "replicas", "updatedReplicas", "readyReplicas", "currentReplicas")
		b.set(b.mostly("RollingUpdate", "OnDelete", nil), "spec", "updateStrategy", "type")
		b.set(b.pick(nil, nil, int64(0), int64(1), int64(5)), "spec", "updateStrategy", "rollingUpdate", "partition")
		b.set("a", "status", "currentRevision")
		b.set(b.mostly("a", "b"), "status", "updateRevision")
	case "apps/v1 ReplicaSet":
		b.replicas(specReplicas, "replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
		b.condition("ReplicaFailure", b.mostly(nil, "True", "False"), "")
	case "apps/v1 DaemonSet":
		b.replicas([]string{"status", "desiredNumberScheduled"}, "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable")
	case "batch/v1 Job":
		b.set(b.mostly("2020-01-02T03:04:05Z", nil), "status", "startTime")
		b.condition("Complete", anyStatus(), "")
		b.condition("Failed", anyStatus(), "")
	case "v1 Pod":
		b.set(b.pick("Pending", "Running", "Running", "Succeeded", "Failed", "Unknown", nil), "status", "phase")
		b.condition("Ready", anyStatus(), "")
		b.condition("PodScheduled", anyStatus(), b.pick("Unschedulable", "SchedulingGated"))
		waiting := map[string]any{"waiting": map[string]any{"reason": b.pick("CrashLoopBackOff", "ImagePullBackOff")}}
		b.set(b.pick(nil, []any{map[string]any{"name": "web", "state": waiting}}), "status", "containerStatuses")
	case "v1 PersistentVolumeClaim":
		b.set(b.pick("Pending", "Bound", "Lost", nil), "status", "phase")
	case "v1 Service":
		b.set(b.pick("ClusterIP", "LoadBalancer", "ExternalName", nil), "spec", "type")
		b.set(b.pick("192.0.2.1", nil), "spec", "clusterIP")
	case "apiextensions.k8s.io/v1 CustomResourceDefinition":
		b.condition("NamesAccepted", anyStatus(), "")
		b.condition("Established", anyStatus(), b.pick("Installing", "NotAccepted"))
	case "policy/v1 PodDisruptionBudget":
		b.condition("DisruptionAllowed", anyStatus(), "")
	case "example.com/v1 Deployment", "serving.knative.dev/v1 Service":
		names := []string{"Ready", "Reconciling", "Stalled", "Seeded"}
		for _, i := range b.random.Perm(len(names)) {
			b.condition(names[i], anyStatus(), "")
		}
	}
}
