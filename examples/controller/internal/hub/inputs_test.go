package hub

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
)

func kindNamed(t *testing.T, name string) Kind {
	for _, config := range federate.TypeConfigs("", federate.DefaultTypes()...) {
		if config.GetName() == name {
			kind, err := kindOf(config)
			require.NoError(t, err)
			return kind
		}
	}
	require.FailNow(t, "no such default type", name)
	return Kind{}
}

func configMap(t *testing.T, spec string) *Inputs {
	objs, err := listutil.Read(strings.NewReader("apiVersion: types.kubefed.io/v1beta1\nkind: FederatedConfigMap\nmetadata: {name: a, namespace: shop}\nspec: " + spec))
	require.NoError(t, err)
	return &Inputs{Kind: kindNamed(t, "configmaps"), Object: objs[0]}
}

// A changed digest would pass every held removal off as its author's.
func TestPlacementDigestIsPinned(t *testing.T) {
	in := configMap(t, "{placement: {clusterSelector: {}}, template: {data: {a: b}}}")
	assert.Equal(t, "6d0f1af3ec123e77", in.placementDigest())
	assert.Equal(t, in.placementDigest(), configMap(t, "{placement: {clusterSelector: {}}}").placementDigest())
	in.preference = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"clusters": map[string]any{"*": map[string]any{}}}}}
	assert.Equal(t, "b7334d0e55c7d520", in.placementDigest())
}

func TestInvalidObjectsHaveAnIdentity(t *testing.T) {
	in := configMap(t, "{tmpl: {}}")
	in.Object.SetAnnotations(map[string]string{"fedsync.io/name": "other"})
	_, err := in.Load()
	require.ErrorIs(t, err, ErrNamespaceNotFederated)
	assert.Equal(t, federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "a"}, in.Identify().Ref())
}

func TestErrorsAboutSecretsAreWithheld(t *testing.T) {
	answer := apierrors.NewBadRequest("bad value hunter2")
	answer.ErrStatus.Reason = "hunter2"
	require.EqualError(t, kindNamed(t, "secrets").withhold(answer), "the hub answered 400 BadRequest (text withheld: it may quote the Secret)")
	assert.Equal(t, answer, kindNamed(t, "configmaps").withhold(answer))
}
