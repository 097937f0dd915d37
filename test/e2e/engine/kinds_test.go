package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/fedsync/fedsync/internal/kinds"
)

// tabledKinds leaves out those that became stable after the servers' version.
func tabledKinds(t *testing.T) []kinds.Kind {
	stableSince := map[string]uint{
		"ValidatingAdmissionPolicy": 30, "ValidatingAdmissionPolicyBinding": 30, "IPAddress": 33, "ServiceCIDR": 33,
		"DeviceClass": 34, "ResourceClaim": 34, "ResourceClaimTemplate": 34, "ResourceSlice": 34, "VolumeAttributesClass": 34,
		"MutatingAdmissionPolicy": 36, "MutatingAdmissionPolicyBinding": 36,
		"ClusterTrustBundle": 37, "PodCertificateRequest": 37, "DeviceTaintRule": 37, "StorageVersionMigration": 37,
	}
	return slices.DeleteFunc(kinds.All(), func(kind kinds.Kind) bool { return hub.IsBefore(t, stableSince[kind.Kind]) })
}

func TestKindTableMatchesDiscovery(t *testing.T) {
	t.Parallel()
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(hub.Config).ServerPreferredResources()
	require.NoError(t, err)
	var served, tabled []kinds.Kind
	for _, list := range lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		require.NoError(t, err)
		builtin := !strings.Contains(gv.Group, ".") || strings.HasSuffix(gv.Group, ".k8s.io")
		for _, resource := range list.APIResources {
			if builtin && slices.Contains(resource.Verbs, "update") {
				served = append(served, kinds.Kind{GroupVersionKind: gv.WithKind(resource.Kind), Plural: resource.Name, Namespaced: resource.Namespaced})
			}
		}
	}
	for _, kind := range tabledKinds(t) {
		tabled = append(tabled, kinds.Kind{GroupVersionKind: kind.GroupVersionKind, Plural: kind.Plural, Namespaced: kind.Namespaced})
	}
	assert.ElementsMatch(t, served, tabled)
}

func TestKindTableKnowsWhatNeedsABody(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
	for _, kind := range tabledKinds(t) {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(kind.GroupVersionKind)
		obj.SetName("empty")
		if kind.Namespaced {
			obj.SetNamespace(s.namespace)
		}
		api := members[0].Client.Resource(kind.GroupVersion().WithResource(kind.Plural)).Namespace(obj.GetNamespace())
		_, err := api.Create(t.Context(), obj, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.Equal(t, kind.NeedsBody, apierrors.IsInvalid(err), "%s: %v", kind.GroupKind(), err)
	}
}
