package main

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has the objects that an App consists of. All have its name.

func (a *App) meta() metav1.ObjectMeta { return metav1.ObjectMeta{Name: a.Name} }

func (a *App) podLabels() map[string]string { return map[string]string{"app": a.Name} }

func (a *App) secret(data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: a.meta(), Data: data}
}

// config tells every member the primary's address, as the App's own status has it.
func (a *App) config() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: a.meta(), Data: map[string]string{"PRIMARY": a.Status.Clusters[a.Spec.Primary].Address}}
}

func (a *App) container(args ...string) corev1.Container {
	own := corev1.LocalObjectReference{Name: a.Name}
	return corev1.Container{Name: "app", Image: a.Spec.Image, Args: args, EnvFrom: []corev1.EnvFromSource{
		{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: own}},
		{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: own}},
	}}
}

// migration runs again for each new image.
func (a *App) migration() *batchv1.Job {
	pod := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{a.container("migrate")}}
	return &batchv1.Job{ObjectMeta: a.meta(), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: pod}}}
}

func (a *App) deployment() *appsv1.Deployment {
	deployment := &appsv1.Deployment{ObjectMeta: a.meta(), Spec: appsv1.DeploymentSpec{
		Replicas: &a.Spec.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: a.podLabels()},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: a.podLabels()},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{a.container()}},
		},
	}}
	deployment.Annotations = map[string]string{"fedsync.io/after": "Job/" + a.Name}
	return deployment
}

func (a *App) service() *corev1.Service {
	return &corev1.Service{ObjectMeta: a.meta(), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, Selector: a.podLabels(), Ports: []corev1.ServicePort{{Port: 80}},
	}}
}
