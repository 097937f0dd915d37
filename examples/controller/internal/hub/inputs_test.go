package hub

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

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

func TestRevisionFollowsWhatShapesTheCopies(t *testing.T) {
	in := configMap(t, "{}")
	// Inputs are read anew after each change.
	revision := func() string {
		read := *in
		return read.Revision()
	}
	seen := map[string]bool{revision(): true}
	for _, change := range []func(){
		func() { in.Object.SetGeneration(2) },
		func() { in.Object.SetUID("other") },
		func() { in.spec = []byte(`{"template":{}}`) },
		func() { in.Object.SetAnnotations(map[string]string{"fedsync.io/abandon-clusters": "eu"}) },
		func() { in.preference = &cached{}; in.preference.UID = "preference" },
	} {
		change()
		assert.NotContains(t, seen, revision())
		seen[revision()] = true
	}
	in.Object.SetResourceVersion("9")
	assert.Contains(t, seen, revision())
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
