package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestADeploymentWaitsForAJob(t *testing.T) {
	s := newScene(t)
	s.start()
	s.federate("Deployment", "web", `template: {metadata: {annotations: {fedsync.io/after: Job/migrate}}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}, `+everywhere)
	const waitsEverywhere = "DependencyWaiting cluster1=DependencyWaiting cluster2=DependencyWaiting cluster3=DependencyWaiting"
	assert.Contains(t, message(s.awaitStatus(deployments, "web", waitsEverywhere)), "Job/migrate, which no bundle has")

	s.federate("Job", "migrate", `template: {spec: {ttlSecondsAfterFinished: 0,
		template: {spec: {restartPolicy: OnFailure, containers: [{name: run, image: run}]}}}}, `+everywhere)
	s.awaitStatus(jobs, "migrate", allWell)
	require.Empty(t, s.list(cluster3, deployments))

	cluster3.RunControllers(t, fleet.JobControllers...)
	cluster3.PlayKubelet(t, s.namespace, func(*corev1.Pod) bool { return false })
	s.awaitStatus(deployments, "web", "DependencyWaiting cluster1=DependencyWaiting cluster2=DependencyWaiting cluster3")
	assert.Len(t, s.list(cluster3, deployments), 1)
	assert.Empty(t, s.list(cluster1, deployments))
}
