package federate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestVariablesMayGiveOnlySoMuchText(t *testing.T) {
	resource := fixture.Resources(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {fedsync.io/expand: "true"}}, data: {a: "`+
		strings.Repeat("${cluster.values.big}", 1000)+`"}}`)[0]
	_, err := resource.Render(federate.Cluster{Name: "eu", Values: map[string]string{"big": strings.Repeat("x", 100_000)}})
	require.ErrorContains(t, err, "at most 3 MiB")
}

func TestAHealthRuleMayHaveOnlyAFewUnions(t *testing.T) {
	rule := "jsonpath={.status" + strings.Repeat("[0,0]", 20) + "}"
	_, err := federate.Load(fixture.Objects(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {fedsync.io/healthy-when: '"+rule+"'}}}"), federate.Options{})
	require.ErrorContains(t, err, "at most 512 bytes, 4 commas")
}

func TestWhatAnAPIServerMakesIsLeftOut(t *testing.T) {
	resources, err := federate.Load(fixture.Objects(t, `---
{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: kubernetes, uid: a}, spec: {cidrs: [10.0.0.0/24]}}
---
{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 10.0.0.1, uid: b, labels: {ipaddress.kubernetes.io/managed-by: ipallocator.k8s.io}}, spec: {a: b}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.apps, uid: c, labels: {kube-aggregator.kubernetes.io/automanaged: onstart}}, spec: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-apiserver-legacy-service-account-token-tracking, namespace: kube-system, uid: d}}
---
{apiVersion: certificates.k8s.io/v1, kind: ClusterTrustBundle, metadata: {name: ours, uid: e}, spec: {trustBundle: a}}`), federate.Options{})
	require.NoError(t, err)
	require.Len(t, resources, 1)
	assert.Equal(t, federate.Ref{Group: "certificates.k8s.io", Kind: "ClusterTrustBundle", Name: "ours"}, resources[0].Ref())
}
