package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestIdenticalTwinsAreOne(t *testing.T) {
	const plain = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}\n"
	assert.Len(t, fixture.Resources(t, plain+plain), 1)
	assert.Len(t, fixture.Resources(t, federated("Secret", "spec: {}")+federated("Secret", "spec: {}")), 1)

	_, err := federate.Load(fixture.Objects(t, plain+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: {a: b}}"), federate.Options{})
	require.ErrorContains(t, err, "twice, and differs from object 1")
}

func TestFederatedNamespaceGovernsThePlainOne(t *testing.T) {
	const (
		plain     = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"
		governing = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: shop, namespace: shop}, spec: {placement: {clusters: [{name: eu}]}}}\n"
	)
	for _, manifest := range []string{plain + governing, governing + plain} {
		resources := fixture.Resources(t, manifest)
		require.Len(t, resources, 1)
		assert.Equal(t, federate.Place, resources[0].Target(eu).Decision)
		assert.Equal(t, federate.Remove, resources[0].Target(us).Decision)
	}
}
