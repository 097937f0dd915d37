package health_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/propagate/health"
)

const (
	rollout = "apiVersion: argoproj.io/v1alpha1, kind: Rollout, "
	route   = "apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {generation: 2, namespace: shop}, spec: {parentRefs: [{name: edge}]}, "

	isReady  = "{type: Ready, status: 'True'}"
	accepted = "{type: Accepted, status: 'True', observedGeneration: 2}"
)

func withConditions(list string) string { return widget + "status: {conditions: [" + list + "]}" }

func TestCustomKindsAreJudgedByConventions(t *testing.T) {
	for status, cases := range map[health.Status][]struct{ object, message string }{
		health.Healthy: {
			{withConditions("{type: Synced, status: 'True'}, {type: Degraded, status: 'False'}"), "Synced=True"},
			{withConditions("{type: Ready, status: true}"), "Ready=true"},
			{withConditions(isReady + ", {type: LastBackupSucceeded, status: 'False'}, {type: ArchiveFailed, status: 'True'}"), "Ready=True"},
			{withConditions(isReady + ", {type: Progressing, status: 'True'}"), "Ready=True"},
			{withConditions("{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}"), "Available=True"},
			{withConditions("{type: Installed, status: 'True'}, {type: Progressing, status: 'True', reason: Succeeded}"), "Installed=True"},
			{withConditions("{type: NoErrors, status: 'True'}, {type: NotReady, status: 'False'}"), "exists"},
			{withConditions("{type: CacheReady, status: 'False', severity: Info}"), "exists"},
			{widget + "status: {phase: Running}", `status.phase is "Running"`},
			{widget + "status: {phase: Cluster in healthy state}", `status.phase is "Cluster in healthy state"`},
			{widget + "status: {state: No errors, errors: 3, error: {}}", `status.state is "No errors"`},
			{widget + "status: {history: [{status: failed}], lastRun: {phase: Failed}}", "exists"},
			{widget + "status: {ready: true, nodes: [{state: Down, ready: false}]}", "status.ready is true"},
			{route + "status: {parents: [{parentRef: {name: edge, namespace: shop}, conditions: [" + accepted + "]}]}", "exists"},
			{route + "status: {parents: [{parentRef: {name: former}, conditions: [{type: Accepted, status: 'False'}]}, {parentRef: {name: edge}}]}", "exists"},
			{widget + "status: {phase: Succeeded, nodes: {retried: {phase: Failed}}}", `status.phase is "Succeeded"`},
			{rollout + "status: {phase: Healthy}", `status.phase is "Healthy"`},
			{rollout + "status: {" + oneReady + "}", "1 of 1 replicas ready"},
		},
		health.Progressing: {
			{withConditions(isReady + ", {type: Synced, status: 'False', reason: ReconcileError}"), "Synced=False: ReconcileError"},
			{withConditions(isReady + ", {type: Paused, status: 'True'}"), "Paused=True"},
			{withConditions("{type: Available, status: Degraded}"), "Available=Degraded"},
			{withConditions("{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: WaitingForReady}"), "Progressing=True: WaitingForReady"},
			{withConditions("{type: DatabaseReady, status: 'False'}"), "DatabaseReady=False"},
			{withConditions("{type: NotReady, status: 'True'}"), "NotReady=True"},
			{withConditions("{type: SpecError, status: 'True'}"), "SpecError=True"},
			{withConditions("{type: Degraded, status: 'True'}, {type: Progressing, status: 'True'}"), "Degraded=True"},
			{withConditions("{type: Degraded, status: 'True', observedGeneration: 1}, {type: Ready, status: 'True', observedGeneration: 2}"), "Degraded=True"},
			{widget + "status: {phase: Setting up the primary}", `status.phase is "Setting up the primary"`},
			{widget + "status: {state: NOT_READY}", `status.state is "NOT_READY"`},
			{widget + "status: {phase: Pending, conditions: [" + isReady + "]}", `status.phase is "Pending"`},
			{route + "status: {parents: [{parentRef: {name: former}, conditions: [" + accepted + "]}]}", "status.parents has none of spec.parentRefs"},
			{withConditions("{type: InvalidSpecError, message: no project}"), "InvalidSpecError: no project"},
			{widget + "status: {phase: CrashLoopBackOff}", `status.phase is "CrashLoopBackOff"`},
			{widget + "status: {health: red}", `status.health is "red"`},
			{widget + "status: {healthy: false}", "status.healthy is false"},
			{widget + "status: {error: no quota}", `status.error is "no quota"`},
			{widget + "status: {errors: [no quota]}", "status.errors is set"},
			{widget + "status: {overallStatus: Failed}", `status.overallStatus is "Failed"`},
			{widget + "status: {nodes: [{disk: {health: HEALTH_ERR}}]}", `status.nodes[0].disk.health is "HEALTH_ERR"`},
			{widget + "status: {nodes: [{conditions: [{type: Ready, status: 'False'}]}]}", "status.nodes[0]: Ready=False"},
			{widget + "spec: {replicas: 3}, status: {readyReplicas: 2}", "status.readyReplicas is 2 of 3"},
			{widget + "status: {conditions: [" + isReady + "], listeners: [{conditions: [{type: Conflicted, status: 'True'}]}]}", "status.listeners[0]: Conflicted=True"},
			{widget + "status: {ancestors: [{conditions: [{type: Accepted, status: 'False'}]}]}", "status.ancestors[0]: Accepted=False"},
			{route + "status: {parents: [{parentRef: {name: edge}, conditions: [" + accepted + ", {type: ResolvedRefs, status: 'False'}]}]}", "status.parents[0]: ResolvedRefs=False"},
			{
				route + "status: {parents: [{conditions: [" + accepted + "]}, {conditions: [{type: Accepted, status: 'True', observedGeneration: 1}]}]}",
				"status.parents[1]: condition Accepted describes generation 1, not 2",
			},
			{rollout + "status: {phase: Paused, " + oneReady + available + "}", `status.phase is "Paused"`},
			{rollout + "status: {pauseConditions: [{reason: CanaryPauseStep}], " + oneReady + "}", "status.pauseConditions is set"},
			{rollout + "spec: {paused: true}, status: {" + oneReady + "}", "spec.paused is true"},
			{rollout + "status: {availableReplicas: 1, " + available + "}", "0 of 1 replicas updated"},
		},
		health.Failed: {
			{withConditions("{type: Available, status: 'True'}, {type: Degraded, status: 'True', message: no disk}"), "Degraded=True: no disk"},
			{withConditions("{type: Ready, status: 'False'}, {type: Failed, status: 'True'}"), "Failed=True"},
			{widget + "status: {" + timedOut + "}", "Progressing=False: ProgressDeadlineExceeded"},
			{widget + "status: {phase: PartiallyFailed}", `status.phase is "PartiallyFailed"`},
			{widget + "status: {failureReason: InvalidConfiguration}", `status.failureReason is "InvalidConfiguration"`},
			{rollout + "status: {abort: true, " + oneReady + available + "}", "status.abort is true"},
			{rollout + "status: {phase: Degraded, " + oneReady + available + "}", `status.phase is "Degraded"`},
			{rollout + "status: {conditions: [{type: InvalidSpec, status: 'True'}]}", "InvalidSpec=True"},
			{rollout + "status: {" + timedOut + "}", "Progressing=False: ProgressDeadlineExceeded"},
		},
	} {
		for _, c := range cases {
			assert.Equal(t, health.Result{Status: status, Message: c.message}, health.Of(parse(t, c.object)), c.object)
		}
	}
}

func TestTheConventionsAreNotForBuiltInKinds(t *testing.T) {
	volume := parse(t, "apiVersion: v1, kind: PersistentVolume, status: {phase: Pending}")
	assert.Equal(t, health.Healthy, health.Of(volume).Status)
}
