package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
)

func TestNormalize(t *testing.T) {
	for name, c := range map[string]struct {
		gk            schema.GroupKind
		desired, want string
	}{
		"stringData wins over data": {kinds.Secret, "data: {a: b2xk, b: b2xk}, stringData: {a: new}", "data: {a: bmV3, b: b2xk}"},
		"a revision counter":        {deployment, "metadata: {annotations: {deployment.kubernetes.io/revision: '2'}}", "metadata: {annotations: {}}"},
		"aggregated rules":          {kinds.ClusterRole, "aggregationRule: {}, rules: []", "aggregationRule: {}"},
		"plain rules":               {kinds.ClusterRole, "rules: [a]", unchanged},
		"an empty caBundle":         {kinds.APIService, "spec: {caBundle: ''}", "spec: {}"},
		"a placeholder caBundle":    {webhooks, "webhooks: [{clientConfig: {caBundle: Cg==}}]", "webhooks: [{clientConfig: {}}]"},
		"a real caBundle":           {webhooks, "webhooks: [{clientConfig: {caBundle: Y2E=}}]", unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			desired := content(t, c.desired)
			require.NoError(t, fields.Normalize(c.gk, desired))
			assert.Equal(t, wanted(t, c.want, c.desired), desired)
		})
	}
}

func TestAMalformedSecretIsRefusedWithoutQuotingIt(t *testing.T) {
	for name, c := range map[string]struct{ secret, want string }{
		"no map":                 {"data: '31337'", "data must be a map"},
		"a number":               {"stringData: {pin: 31337}", `stringData["pin"] must be a string`},
		"not base64":             {"data: {pin: '31337'}", `data["pin"] is not base64`},
		"no space after a colon": {"stringData: {pin:31337}", "is a space missing"},
	} {
		t.Run(name, func(t *testing.T) {
			err := fields.Normalize(kinds.Secret, content(t, c.secret))
			require.ErrorContains(t, err, c.want)
			assert.NotContains(t, err.Error(), "31337")
		})
	}
}

func TestAsStored(t *testing.T) {
	for name, c := range map[string]struct{ secret, want string }{
		"the default type":  {"data: {}", "type: Opaque"},
		"null values":       {"type: a, data: {k: null}, metadata: {labels: {k: null}}", "type: a, data: {k: ''}, metadata: {labels: {k: ''}}"},
		"no managed fields": {"type: a, metadata: {managedFields: [{}]}", "type: a, metadata: {}"},
	} {
		t.Run(name, func(t *testing.T) {
			secret := content(t, c.secret)
			assert.Equal(t, content(t, c.want), fields.AsStored(secret))
			assert.Equal(t, content(t, c.secret), secret, "the argument is only read")
		})
	}
}
