package kstatus

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// refused stands for an error from kstatus.
const refused health.Status = "error"

func theirVerdict(obj *unstructured.Unstructured) health.Status {
	result, err := status.Compute(obj)
	if err != nil {
		return refused
	}
	return map[status.Status]health.Status{
		status.CurrentStatus: health.Healthy, status.InProgressStatus: health.Progressing,
		status.FailedStatus: health.Failed, status.TerminatingStatus: health.Terminating,
	}[result.Status]
}

// difference is a deliberate departure from kstatus. Package health's comment lists the same ones.
type difference struct {
	name    string
	theirs  []health.Status
	ours    health.Status
	applies func(obj map[string]any) bool
	example string
}

func is(obj map[string]any, apiVersion string, kinds ...string) bool {
	return obj["apiVersion"] == apiVersion && slices.Contains(kinds, tree.String(obj, "kind"))
}

func condition(obj map[string]any, name string) map[string]any {
	return tree.Find(tree.Maps(obj, "status", "conditions"), "type", name)
}

func hasGeneration(obj map[string]any) bool { return tree.Get(obj, "metadata", "generation") != nil }

func inPhase(phase string) func(map[string]any) bool {
	return func(obj map[string]any) bool {
		return is(obj, "v1", "Pod") && tree.String(obj, "status", "phase") == phase
	}
}

var differences = []difference{{
	name: "a condition is behind", theirs: []health.Status{health.Healthy, health.Failed}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return hasGeneration(obj) && tree.Find(tree.Maps(obj, "status", "conditions"), "observedGeneration", int64(1)) != nil
	},
	example: "apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}, status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
}, {
	name: "a workload was never observed", theirs: []health.Status{health.Healthy, health.Failed}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return is(obj, "apps/v1", "Deployment", "StatefulSet", "ReplicaSet") && hasGeneration(obj) && tree.Get(obj, "status", "observedGeneration") == nil
	},
	example: "apiVersion: apps/v1, kind: ReplicaSet, metadata: {generation: 1}, spec: {replicas: 0}",
}, {
	name: "an OnDelete StatefulSet is waited for", theirs: []health.Status{health.Healthy}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return is(obj, "apps/v1", "StatefulSet") && tree.String(obj, "spec", "updateStrategy", "type") == "OnDelete"
	},
	example: "apiVersion: apps/v1, kind: StatefulSet, spec: {updateStrategy: {type: OnDelete}}, status: {replicas: 1, readyReplicas: 1}",
}, {
	name: "a StatefulSet's minReadySeconds are waited for", theirs: []health.Status{health.Healthy}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return is(obj, "apps/v1", "StatefulSet") && tree.Get(obj, "spec", "minReadySeconds") != nil
	},
	example: "apiVersion: apps/v1, kind: StatefulSet, spec: {minReadySeconds: 9}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}",
}, {
	name: "more is read of a custom kind", theirs: []health.Status{health.Healthy}, ours: health.Progressing,
	applies: func(obj map[string]any) bool { return is(obj, "example.com/v1", "Widget") },
	example: "apiVersion: example.com/v1, kind: Widget, status: {conditions: [{type: Synced, status: 'False'}]}",
}, {
	name: "what is not available is waited for", theirs: []health.Status{health.Healthy}, ours: health.Progressing,
	applies: func(obj map[string]any) bool { return is(obj, "apiregistration.k8s.io/v1", "APIService") },
	example: "apiVersion: apiregistration.k8s.io/v1, kind: APIService, status: {conditions: [{type: Available, status: 'False'}]}",
}, {
	name: "a running Job is waited for", theirs: []health.Status{health.Healthy}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return is(obj, "batch/v1", "Job") && condition(obj, "Complete")["status"] != "True"
	},
	example: "apiVersion: batch/v1, kind: Job, status: {startTime: '2020-01-02T03:04:05Z', active: 1}",
}, {
	name: "a failed Pod is Failed", theirs: []health.Status{health.Healthy}, ours: health.Failed,
	applies: inPhase("Failed"),
	example: "apiVersion: v1, kind: Pod, status: {phase: Failed}",
}, {
	name: "an unschedulable Pod never times out", theirs: []health.Status{health.Failed}, ours: health.Progressing,
	applies: func(obj map[string]any) bool {
		return inPhase("Pending")(obj) && condition(obj, "PodScheduled")["reason"] == "Unschedulable"
	},
	example: "apiVersion: v1, kind: Pod, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}",
}, {
	name: "a DaemonSet needs no generation", theirs: []health.Status{health.Progressing}, ours: health.Healthy,
	applies: func(obj map[string]any) bool { return is(obj, "apps/v1", "DaemonSet") && !hasGeneration(obj) },
	example: "apiVersion: apps/v1, kind: DaemonSet, status: {desiredNumberScheduled: 0}",
}, {
	name: "an unknown phase is no error", theirs: []health.Status{refused}, ours: health.Progressing,
	applies: inPhase("Unknown"),
	example: "apiVersion: v1, kind: Pod, status: {phase: Unknown}",
}, {
	name: "observedGeneration may be a string", theirs: []health.Status{refused}, ours: health.Progressing,
	applies: func(obj map[string]any) bool { return tree.String(obj, "status", "observedGeneration") != "" },
	example: "apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}, status: {observedGeneration: '1'}",
}, {
	name: "a field of the wrong type is absent", theirs: []health.Status{refused}, ours: health.Healthy,
	applies: func(obj map[string]any) bool { return tree.Map(obj, "status", "conditions") != nil },
	example: "apiVersion: example.com/v1, kind: Widget, status: {conditions: {ready: true}}",
}}

func (d difference) explains(obj *unstructured.Unstructured) bool {
	return d.applies(obj.Object) && health.Of(obj).Status == d.ours && slices.Contains(d.theirs, theirVerdict(obj))
}

func parse(t *testing.T, fields string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object))
	return obj
}

func TestEachDifferenceIsReal(t *testing.T) {
	for _, d := range differences {
		obj := parse(t, d.example)
		assert.True(t, d.explains(obj), "%s: ours %v, theirs %s", d.name, health.Of(obj), theirVerdict(obj))
	}
}

func TestTypicalObjectsAgree(t *testing.T) {
	const deployment = "apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2, progressDeadlineSeconds: 600}, "
	const rolledOut = "replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2, " +
		"conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}]}"
	for want, objects := range map[health.Status][]string{
		health.Healthy: {
			deployment + "status: {observedGeneration: 2, " + rolledOut,
			"apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 192.0.2.1}",
			"apiVersion: example.com/v1, kind: Widget, metadata: {generation: 1}",
		},
		health.Progressing: {
			deployment + "status: {observedGeneration: 1, " + rolledOut,
			"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Pending}",
			"apiVersion: serving.knative.dev/v1, kind: Service, status: {conditions: [{type: Ready, status: 'False'}]}",
		},
		health.Failed: {
			deployment + "status: {observedGeneration: 2, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}",
			"apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True'}]}",
		},
		health.Terminating: {"apiVersion: v1, kind: Namespace, metadata: {deletionTimestamp: '2020-01-02T03:04:05Z'}"},
	} {
		for _, object := range objects {
			assert.Equal(t, want, theirVerdict(parse(t, object)), object)
			assert.Equal(t, want, health.Of(parse(t, object)).Status, object)
		}
	}
}

func TestGeneratedObjectsDifferOnlyOnPurpose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	agreed, differed := map[health.Status]int{}, map[string]int{}
	for range 50_000 {
		obj := generate(random)
		ours, theirs := health.Of(obj), theirVerdict(obj)
		if ours.Status == theirs {
			agreed[theirs]++
			continue
		}
		i := slices.IndexFunc(differences, func(d difference) bool { return d.explains(obj) })
		require.NotEqual(t, -1, i, "ours %v, theirs %s, for %v", ours, theirs, obj.Object)
		differed[differences[i].name]++
	}
	assert.Len(t, agreed, 4, "the objects reach every status")
	t.Logf("agreed: %v; differed: %v", agreed, differed)
}
