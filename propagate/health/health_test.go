package health_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/fedsync/fedsync/propagate/health"
)

const (
	deployment  = "apiVersion: apps/v1, kind: Deployment, "
	statefulSet = "apiVersion: apps/v1, kind: StatefulSet, "
	replicaSet  = "apiVersion: apps/v1, kind: ReplicaSet, "
	daemonSet   = "apiVersion: apps/v1, kind: DaemonSet, "
	job         = "apiVersion: batch/v1, kind: Job, "
	pod         = "apiVersion: v1, kind: Pod, "
	definition  = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, "
	widget      = "apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}, "

	second    = "metadata: {generation: 2}, "
	oneReady  = "replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, "
	available = "conditions: [{type: Available, status: 'True'}]"
	timedOut  = "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"
)

func parse(t *testing.T, fields string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{"+fields+"}"), &obj.Object))
	return obj
}

func TestOf(t *testing.T) {
	for status, cases := range map[health.Status][]struct{ object, message string }{
		health.Healthy: {
			{deployment + second + "status: {observedGeneration: 2, " + oneReady + available + "}", "1 of 1 replicas ready"},
			{deployment + "spec: {replicas: 0}, status: {" + available + "}", "0 of 0 replicas ready"},
			{statefulSet + "status: {" + oneReady + "currentReplicas: 1}", "1 of 1 replicas ready"},
			{statefulSet + "spec: {updateStrategy: {type: OnDelete}}, status: {" + oneReady + "}", "1 of 1 replicas ready"},
			{statefulSet + "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}, status: {replicas: 1, readyReplicas: 1}", "1 of 1 replicas ready"},
			{replicaSet + "status: {" + oneReady + "fullyLabeledReplicas: 1}", "1 of 1 replicas ready"},
			{daemonSet + "status: {desiredNumberScheduled: 0}", "0 of 0 replicas ready"},
			{job + second + "status: {conditions: [{type: Complete, status: 'True'}]}", "completed"},
			{pod + "status: {phase: Succeeded}", "completed"},
			{pod + second + "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}", "ready"},
			{definition + "status: {conditions: [{type: Established, status: 'True'}]}", "established"},
			{"apiVersion: v1, kind: PersistentVolumeClaim, status: {phase: Bound}", "bound"},
			{"apiVersion: v1, kind: Service, spec: {type: LoadBalancer, clusterIP: 192.0.2.1}", "exists"},
			{"apiVersion: policy/v1, kind: PodDisruptionBudget, status: {disruptionsAllowed: 0}", "exists"},
			{"apiVersion: v1, kind: Secret, status: {conditions: [{type: Stalled, status: 'True', message: hunter2}]}", "exists"},
			{"apiVersion: example.com/v1, kind: Deployment", "exists"},
			{widget + "status: [not, a, map]", "exists"},
			{widget + "status: {conditions: [7, {type: [], status: {}}]}", "exists"},
			{widget + "status: {conditions: [{type: Seeded, observedGeneration: 1}, {type: Ready, status: 'True', observedGeneration: 2}]}", "Ready=True"},
		},
		health.Progressing: {
			{"apiVersion: apiregistration.k8s.io/v1, kind: APIService", "not yet available"},
			{"apiVersion: apiregistration.k8s.io/v1, kind: APIService, status: {conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]}", "Available=False: MissingEndpoints"},
			{widget + "status: {conditions: [{type: Accepted, status: 'True'}, {type: Programmed, status: 'False'}]}", "Programmed=False"},
			{widget + "status: {conditions: [{type: Ready, status: 'True'}, {type: Available, status: Unknown}]}", "Available=Unknown"},
			{widget + "status: {parents: [{conditions: [{type: Accepted, status: 'False'}]}]}", "status.parents[0]: Accepted=False"},
			{statefulSet + "spec: {minReadySeconds: 30}, status: {replicas: 1, readyReplicas: 1, currentReplicas: 1}", "0 of 1 replicas available"},
			{deployment + second + "status: {observedGeneration: 1, " + oneReady + available + "}", "status describes generation 1, not 2"},
			{deployment + second + "status: {observedGeneration: 1, " + timedOut + "}", "status describes generation 1, not 2"},
			{deployment + second + "status: {" + oneReady + available + "}", "not yet seen by its controller"},
			{deployment + "spec: {replicas: 2}, status: {replicas: 2, updatedReplicas: 1}", "1 of 2 replicas updated"},
			{deployment + "spec: {replicas: 0}, status: {" + oneReady + "}", "1 of 1 replicas still to stop"},
			{deployment + "spec: {progressDeadlineSeconds: 600}, status: {" + oneReady + available + "}", "the rollout is not complete"},
			{deployment + "status: {" + oneReady + "}", "not yet available"},
			{statefulSet + "status: {" + oneReady + "currentRevision: a, updateRevision: b}", "the rollout is not complete"},
			{statefulSet + "spec: {updateStrategy: {type: OnDelete}}", "0 of 1 replicas created"},
			{statefulSet + "spec: {updateStrategy: {rollingUpdate: {partition: 0}}}, status: {replicas: 1, readyReplicas: 1}", "0 of 1 replicas updated"},
			{replicaSet + "status: {conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}", "ReplicaFailure=True: quota"},
			{daemonSet, "nodes not yet counted"},
			{daemonSet + "status: {desiredNumberScheduled: 2, currentNumberScheduled: 2, numberReady: 2}", "0 of 2 replicas updated"},
			{job + "status: {active: 1}", "not complete: 1 active, 0 succeeded, 0 failed"},
			{job + "spec: {suspend: true}", "suspended"},
			{pod + "status: {phase: Unknown}", "not running"},
			{pod + "status: {phase: Running}", "running, but not ready"},
			{pod + "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}", "PodScheduled=False: Unschedulable"},
			{definition + "status: {conditions: [{type: Established, status: 'False', reason: Installing}]}", "not yet established"},
			{"apiVersion: v1, kind: PersistentVolumeClaim", "not bound to a volume"},
			{"apiVersion: v1, kind: Service, spec: {type: LoadBalancer}", "no cluster IP yet"},
			{"apiVersion: serving.knative.dev/v1, kind: Service, status: {conditions: [{type: Ready, status: Unknown}]}", "Ready=Unknown"},
			{widget + "status: {observedGeneration: '1'}", "status describes generation 1, not 2"},
			{widget + "status: {conditions: [{type: Reconciling, status: 'True'}, {type: Ready, status: 'True'}]}", "Reconciling=True"},
			{widget + "status: {conditions: [{type: Programmed, status: 'True', observedGeneration: 1}]}", "condition Programmed describes generation 1, not 2"},
			{widget + "status: {observedGeneration: 2, conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]}", "condition Stalled describes generation 1, not 2"},
			{widget + "status: {conditions: [{type: Seeded, observedGeneration: 2}, {type: Ready, status: 'True', observedGeneration: 1}]}", "condition Ready describes generation 1, not 2"},
		},
		health.Failed: {
			{deployment + second + "status: {observedGeneration: 2, " + timedOut + "}", "Progressing=False: ProgressDeadlineExceeded"},
			{job + "status: {conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded}]}", "Failed=True: BackoffLimitExceeded"},
			{pod + "status: {phase: Failed}", "ended in failure"},
			{pod + "status: {phase: Running, containerStatuses: [{name: web, state: {waiting: {reason: CrashLoopBackOff}}}]}", "container web keeps crashing"},
			{definition + "status: {conditions: [{type: NamesAccepted, status: 'False'}, {type: Established, status: 'True'}]}", "NamesAccepted=False"},
			{widget + "status: {conditions: [{type: Stalled, status: 'True', reason: BadSpec, message: no size}]}", "Stalled=True: BadSpec: no size"},
		},
		health.Terminating: {
			{deployment + "metadata: {generation: 2, deletionTimestamp: '2026-01-02T03:04:05Z'}, status: {observedGeneration: 1}", "being deleted"},
		},
	} {
		for _, c := range cases {
			obj := parse(t, c.object)
			assert.Equal(t, health.Result{Status: status, Message: c.message}, health.Of(obj), c.object)
			assert.Equal(t, parse(t, c.object), obj, "the object is not changed")
		}
	}
	assert.Equal(t, health.Result{Status: health.Progressing, Message: "absent"}, health.Of(nil))
}

func TestChecksComeAfterDeletionAndGeneration(t *testing.T) {
	fail := func(*unstructured.Unstructured) health.Result { return health.Result{Status: health.Failed} }
	checks := health.Checks{{Group: "apps", Kind: "Deployment"}: fail, {Kind: "Pod"}: nil}
	for object, want := range map[string]health.Status{
		deployment + second: health.Failed,
		deployment + second + "status: {observedGeneration: 1}":              health.Progressing,
		deployment + "metadata: {deletionTimestamp: '2026-01-02T03:04:05Z'}": health.Terminating,
		"apiVersion: example.com/v1, kind: Deployment":                       health.Healthy,
		pod + "status: {phase: Succeeded}":                                   health.Healthy,
	} {
		assert.Equal(t, want, checks.Of(parse(t, object)).Status, object)
	}
}

func TestSummarize(t *testing.T) {
	var checks health.Checks
	assert.Zero(t, checks.Summarize())
	assert.Equal(t, health.Summary{Selected: 4, Healthy: 1, DesiredReplicas: 6, ReadyReplicas: 3}, checks.Summarize(
		parse(t, deployment+"status: {"+oneReady+available+"}"),
		parse(t, deployment+"spec: {replicas: 2}, status: {readyReplicas: 3}"),
		parse(t, deployment+"spec: {replicas: 3}"),
		nil))
	assert.Equal(t, health.Summary{Selected: 1, DesiredReplicas: 5, ReadyReplicas: 4},
		checks.Summarize(parse(t, daemonSet+"status: {desiredNumberScheduled: 5, numberReady: 4}")))

	checks = health.Checks{{Kind: "Pod"}: func(*unstructured.Unstructured) health.Result { return health.Result{Status: health.Healthy} }}
	assert.Equal(t, health.Summary{Selected: 1, Healthy: 1}, checks.Summarize(parse(t, pod)))
}
