package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestBadOptionsAreRefused(t *testing.T) {
	badSelector := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Is"}}}
	for name, c := range map[string]struct {
		opts federate.Options
		want string
	}{
		"placement": {federate.Options{Placement: federate.Matching(badSelector)}, "default placement.clusterSelector"},
		"namespace": {federate.Options{Namespace: "a/b"}, `default namespace "a/b"`},
		"label":     {federate.Options{Labels: map[string]string{"a": "b c"}}, `common label "a"`},
		"keep":      {federate.Options{Keep: map[schema.GroupKind][]string{{Kind: "Pod"}: {"spec"}}}, "fields to keep of Pod"},
		"type":      {federate.Options{Types: []federate.Type{{Kind: "Widget"}}}, "a valid group, version and plural"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := federate.Load(nil, c.opts)
			require.ErrorContains(t, err, c.want)
			_, err = federate.New(fixture.Object(t, plainConfigMap), federate.Spec{}, c.opts)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestAnUnknownKindIsGivenItsLikelyCause(t *testing.T) {
	for name, c := range map[string]struct{ apiVersion, kind, want string }{
		"the wrong case":  {"v1", "configmap", "write it as ConfigMap"},
		"a kustomization": {"kustomize.config.k8s.io/v1beta1", "Kustomization", "kubectl kustomize"},
		"a moved kind":    {"extensions/v1beta1", "Deployment", "convert it to apiVersion apps/v1"},
		"a removed kind":  {"policy/v1beta1", "PodSecurityPolicy", "use Pod Security Admission"},
		"perhaps a list":  {"example.com/v1", "WidgetList", "flatten it first"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := federate.Load(fixture.Objects(t, "{apiVersion: "+c.apiVersion+", kind: "+c.kind+", metadata: {name: it}}"), federate.Options{})
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestAnObjectInsideItselfIsRefused(t *testing.T) {
	obj := fixture.Object(t, plainConfigMap)
	obj.Object["data"] = obj.Object
	_, err := federate.New(obj, federate.Spec{}, federate.Options{})
	assert.ErrorContains(t, err, "nested more than 1000 deep")
}
