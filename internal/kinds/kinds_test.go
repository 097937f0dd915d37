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
