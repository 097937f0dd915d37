package main

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// playDeployments gives each Deployment the status that it would reach on nodes, so that rollouts can go on.
func playDeployments(ctx context.Context, member *fleet.Server) {
	apps := kubernetes.NewForConfigOrDie(member.Config).AppsV1()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// Whatever fails is tried again in the next round.
		all, err := apps.Deployments("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, deployment := range all.Items {
			if deployment.Status.ObservedGeneration != deployment.Generation {
				deployment.Status = finalStatus(&deployment)
				_, _ = apps.Deployments(deployment.Namespace).UpdateStatus(ctx, &deployment, metav1.UpdateOptions{})
			}
		}
	}, time.Second)
}

func finalStatus(deployment *appsv1.Deployment) appsv1.DeploymentStatus {
	replicas := *deployment.Spec.Replicas
	status := appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: replicas, UpdatedReplicas: replicas}
	isBroken := func(container corev1.Container) bool { return strings.HasSuffix(container.Image, ":broken") }
	if slices.ContainsFunc(deployment.Spec.Template.Spec.Containers, isBroken) {
		status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"},
		}
		return status
	}
	status.ReadyReplicas, status.AvailableReplicas = replicas, replicas
	status.Conditions = []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
	}
	return status
}

// playJobs lets each Job succeed.
func playJobs(ctx context.Context, member *fleet.Server) {
	batch := kubernetes.NewForConfigOrDie(member.Config).BatchV1()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		all, err := batch.Jobs("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, job := range all.Items {
			if now := metav1.Now(); job.Status.CompletionTime == nil {
				job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
					{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
					{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
				}}
				_, _ = batch.Jobs(job.Namespace).UpdateStatus(ctx, &job, metav1.UpdateOptions{})
			}
		}
	}, time.Second)
}

// playLoadBalancers gives each such Service a made-up host name.
func playLoadBalancers(ctx context.Context, member *fleet.Server) {
	core := kubernetes.NewForConfigOrDie(member.Config).CoreV1()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		all, err := core.Services("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, service := range all.Items {
			if balancer := &service.Status.LoadBalancer; service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(balancer.Ingress) == 0 {
				balancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: service.Name + "." + member.Name + ".example"}}
				_, _ = core.Services(service.Namespace).UpdateStatus(ctx, &service, metav1.UpdateOptions{})
			}
		}
	}, time.Second)
}

// deleteNamespaces runs Kubernetes' own namespace controller, without which no Namespace ever goes.
func deleteNamespaces(ctx context.Context, dir workDir, member *fleet.Server) error {
	kubeconfig := dir.file(member.Name + ".kubeconfig")
	if err := (fleet.Fleet{member}).WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	return command(ctx, fleet.Binary("kube-controller-manager"), fleet.ControllerManagerArgs(kubeconfig, "namespace")...).Run()
}
