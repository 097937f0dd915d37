package reconciler

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fedsync/fedsync/federate"
)

// Tenants is where the hub serves the cluster-scoped kind Tenant. See crd.yaml.
var Tenants = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "tenants"}

// Tenant is a team that gets a namespace in some clusters.
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec TenantSpec `json:"spec"`
}

// TenantSpec says where a tenant lives, and what it gets there.
type TenantSpec struct {
	// ClusterSelector selects all clusters if it is empty.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	Quota           corev1.ResourceList  `json:"quota,omitempty"`
	AdminGroup      string               `json:"adminGroup,omitempty"`
}

// optionalTypes are those that a tenant may cease to need. Listing them finds
// such leftovers even after a restart, when the records in memory are gone.
var optionalTypes = []federate.Type{
	{Version: "v1", Kind: "ResourceQuota", Plural: "resourcequotas", Namespaced: true},
	{Group: rbacv1.GroupName, Version: "v1", Kind: "RoleBinding", Plural: "rolebindings", Namespaced: true},
}

func (t *Tenant) objects() []runtime.Object {
	namespace := "tenant-" + t.Name
	objs := []runtime.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}}
	if len(t.Spec.Quota) > 0 {
		objs = append(objs, &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "quota"},
			Spec:       corev1.ResourceQuotaSpec{Hard: t.Spec.Quota},
		})
	}
	if t.Spec.AdminGroup != "" {
		objs = append(objs, &rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "admins"},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "admin"},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: t.Spec.AdminGroup}},
		})
	}
	return objs
}

func (t *Tenant) resources(opts federate.Options) ([]*federate.Resource, error) {
	opts.Scheme = scheme.Scheme
	var resources []*federate.Resource
	for _, obj := range t.objects() {
		resource, err := federate.New(obj, federate.Spec{Placement: federate.Matching(t.Spec.ClusterSelector)}, opts)
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}
