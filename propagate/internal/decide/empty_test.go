package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestWhatKeepsANamespaceFromBeingEmpty(t *testing.T) {
	plain := fixture.Object(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	openShift := fixture.Object(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {openshift.io/sa.scc.uid-range: 1/2}}}")
	for name, c := range map[string]struct {
		kind, metadata string
		namespace      *unstructured.Unstructured
		counts         bool
	}{
		"anyone's object":           {"ConfigMap", "name: theirs", plain, true},
		"a mesh's certificate":      {"ConfigMap", "name: istio-ca-root-cert", plain, false},
		"the default account":       {"ServiceAccount", "name: default", plain, false},
		"its token":                 {"Secret", "name: a, annotations: {kubernetes.io/service-account.name: default}", plain, false},
		"OpenShift's builder":       {"ServiceAccount", "name: builder", openShift, false},
		"someone else's builder":    {"ServiceAccount", "name: builder", plain, true},
		"what goes with its owner":  {"Pod", "name: a, ownerReferences: [{kind: Job, name: a}]", plain, false},
		"what is on its way anyway": {"Pod", `name: a, deletionTimestamp: "2030-01-01T00:00:00Z"`, plain, false},
	} {
		obj := fixture.Object(t, "{apiVersion: v1, kind: "+c.kind+", metadata: {namespace: shop, "+c.metadata+"}}")
		assert.Equal(t, c.counts, decide.Policy{AwaitEmptyNamespaces: true}.Protects(obj, c.namespace, decide.Deletion), name)
	}
}

func TestOnlyANamespaceWaitsForItsContents(t *testing.T) {
	namespace, crd := federate.Ref{Kind: "Namespace", Name: "shop"}, federate.Ref{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: "a.b.c"}
	content := federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "theirs"}
	for name, c := range map[string]struct {
		awaits  bool
		removal decide.Removal
		want    outcome.Reason
	}{
		"a Namespace with contents": {true, decide.Removal{Ref: namespace, Dependent: content}, outcome.RemovalWaiting},
		"an empty one":              {true, decide.Removal{Ref: namespace}, ""},
		"a CRD":                     {true, decide.Removal{Ref: crd, Dependent: content}, ""},
		"by default":                {false, decide.Removal{Ref: namespace, Dependent: content}, ""},
	} {
		assert.Equal(t, c.want, decide.Policy{AwaitEmptyNamespaces: c.awaits}.WaitForContents(&c.removal).Reason, name)
	}
}

func TestWhichOutcomesShowACopy(t *testing.T) {
	obj := &unstructured.Unstructured{}
	for name, c := range map[string]struct {
		result outcome.Outcome
		want   bool
	}{
		"a Job that has run":    {outcome.Skip(outcome.Expired, ""), true},
		"an older revision":     {outcome.Outcome{Action: outcome.Skipped, Reason: outcome.WaveWaiting, Object: obj}, true},
		"no copy yet":           {outcome.Skip(outcome.WaveWaiting, ""), false},
		"someone else's object": {outcome.Outcome{Action: outcome.Failed, Reason: outcome.NotOwned, Object: obj}, false},
		"an ignored copy":       {outcome.Outcome{Action: outcome.Skipped, Reason: outcome.Ignored, Object: obj}, false},
	} {
		assert.Equal(t, c.want, decide.ShowsCopy(c.result), name)
	}
}
