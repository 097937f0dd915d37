package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func federatedSettings(metadata, spec string) string {
	return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: it, namespace: shop, " + metadata + "}, spec: {" + spec + "}}\n"
}

func TestBadPolicyIsRefusedAtLoading(t *testing.T) {
	override := func(patch string) string {
		return federatedSettings("", "overrides: [{clusterName: eu, clusterOverrides: ["+patch+"]}]")
	}
	for manifest, want := range map[string]string{
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {fedsync.io/keep: 'yes'}}}": `must be "true" or "false"`,
		federatedSettings("", "template: {metadata: {annotations: {fedsync.io/kepp: 'true'}}}"):          "did you mean fedsync.io/keep",
		federatedSettings("annotations: {fedsync.io/keep: 'true'}", ""):                                  "under spec.template.metadata.annotations",
		override("{path: /metadata/annotations/fedsync.io~1keep, value: always}"):                        `overrides[0]: annotation fedsync.io/keep must be`,
		override("{op: merge, path: '', value: {metadata: {annotations: {fedsync.io/kep: 'true'}}}}"):    "did you mean",
	} {
		_, err := federate.Load(fixture.Objects(t, manifest), federate.Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestWhyDeselected(t *testing.T) {
	const (
		prod       = "placement: {clusterSelector: {matchLabels: {tier: prod}}}"
		everywhere = "placement: {clusterSelector: {}}"
		namespace  = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: shop, namespace: shop}, spec: {" + prod + "}}"
	)
	lab := federate.Cluster{Name: "lab", Labels: map[string]string{"tier": "test"}}
	for manifest, want := range map[string]string{
		federatedSettings("", everywhere):                            "",
		federatedSettings("", prod):                                  `the selector "tier=prod" does not match this cluster's labels "tier=test"`,
		federatedSettings("", "placement: {clusters: [{name: eu}]}"): "the placement's list of clusters does not have this one",
		federatedSettings("", everywhere) + namespace:                `in FederatedNamespace "shop", the selector "tier=prod" does not match this cluster's labels "tier=test"`,
	} {
		assert.Equal(t, want, fixture.Resources(t, manifest)[0].WhyDeselected(lab))
	}
}
