package main

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// App is a tenant's web application. Its CRD is in crd.yaml.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AppSpec   `json:"spec"`
	Status AppStatus `json:"status,omitzero"`
}

// AppSpec is what the tenant wants.
type AppSpec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	// SecretName is that of a Secret beside the App, which becomes its environment.
	SecretName string `json:"secretName"`
	// Clusters has the labels of the members to run in.
	Clusters map[string]string `json:"clusters,omitempty"`
	// Primary is the member whose address the others are told.
	Primary string `json:"primary,omitempty"`
}

// AppStatus is how it stands.
type AppStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	// Clusters are by name.
	Clusters map[string]ClusterStatus `json:"clusters,omitempty"`
}

// ClusterStatus is how an App stands in one member.
type ClusterStatus struct {
	ReadyReplicas int32  `json:"readyReplicas"`
	Address       string `json:"address,omitempty"`
	// Stale is set if the rest is the last that was known.
	Stale bool `json:"stale,omitempty"`
}

// AppList is a list of Apps.
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []App `json:"items"`
}

func newScheme() *runtime.Scheme {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(version, &App{}, &AppList{})
	metav1.AddToGroupVersion(scheme, version)
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	return scheme
}

// In a kubebuilder project, controller-gen writes the rest.

func (a *App) deepCopy() *App {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Clusters = maps.Clone(a.Spec.Clusters)
	out.Status.Conditions = slices.Clone(a.Status.Conditions)
	out.Status.Clusters = maps.Clone(a.Status.Clusters)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object { return a.deepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *AppList) DeepCopyObject() runtime.Object {
	out := &AppList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, app := range l.Items {
		out.Items = append(out.Items, *app.deepCopy())
	}
	return out
}
