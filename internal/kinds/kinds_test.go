package kinds_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
)

func TestAdmissionPoliciesAreOrderedWithTheWebhooks(t *testing.T) {
	for _, kind := range []string{"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy", "MutatingWebhookConfiguration"} {
		assert.Equal(t, kinds.Interceptors, kinds.StageOf(schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: kind}), kind)
	}
}

func TestStages(t *testing.T) {
	for name, c := range map[string]struct{ earlier, later schema.GroupKind }{
		"a Namespace before its contents":        {kinds.Namespace, kinds.ConfigMap},
		"a ServiceAccount before its token":      {kinds.ServiceAccount, kinds.Secret},
		"a Secret before a workload":             {kinds.Secret, kinds.StatefulSet},
		"a Secret before a custom resource":      {kinds.Secret, schema.GroupKind{Group: "example.com", Kind: "Widget"}},
		"a workload before what it is to answer": {kinds.StatefulSet, kinds.APIService},
	} {
		t.Run(name, func(t *testing.T) { assert.Less(t, kinds.StageOf(c.earlier), kinds.StageOf(c.later)) })
	}
}

func TestLookupFindsEveryKindInItsOwnGroupOnly(t *testing.T) {
	for _, kind := range kinds.All() {
		found, _ := kinds.Lookup(kind.GroupKind())
		assert.Equal(t, kind, found)
		_, ok := kinds.Lookup(schema.GroupKind{Group: "example.com", Kind: kind.Kind})
		assert.False(t, ok, kind.Kind)
	}
}

func TestNamedSearchesAllGroups(t *testing.T) {
	var groups []string
	for _, kind := range kinds.Named("Event") {
		groups = append(groups, kind.Group)
	}
	assert.Equal(t, []string{"", "events.k8s.io"}, groups)
	assert.Empty(t, kinds.Named("Widget"))
}

func TestContainersAndWebhookConfigurations(t *testing.T) {
	var containers, configurations []string
	for _, kind := range kinds.All() {
		if kinds.IsContainer(kind.GroupKind()) {
			containers = append(containers, kind.Kind)
		}
		if kinds.IsWebhookConfiguration(kind.GroupKind()) {
			configurations = append(configurations, kind.Kind)
		}
	}
	assert.Equal(t, []string{"Namespace", "CustomResourceDefinition"}, containers)
	assert.Equal(t, []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}, configurations)
}
