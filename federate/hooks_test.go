package federate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestOnlyHooksOfAnInstallationAnUpgradeOrASyncAreLoaded(t *testing.T) {
	for annotations, isLoaded := range map[string]bool{
		"helm.sh/hook: pre-install":                                      true,
		`helm.sh/hook: "pre-delete, post-upgrade"`:                       true,
		"helm.sh/hook: crd-install":                                      true,
		"argocd.argoproj.io/hook: Sync":                                  true,
		"argocd.argoproj.io/hook: PostSync, helm.sh/hook: test":          true,
		"helm.sh/hook: test-success":                                     false,
		"helm.sh/hook: post-delete":                                      false,
		"helm.sh/hook: pre-rollback":                                     false,
		"argocd.argoproj.io/hook: SyncFail":                              false,
		"argocd.argoproj.io/hook: PreDelete":                             false,
		"argocd.argoproj.io/hook: PostDelete, helm.sh/hook: pre-install": false,
	} {
		var leftOut []string
		opts := federate.Options{OnLeftOut: func(ref federate.Ref, _ string) { leftOut = append(leftOut, ref.Name) }}
		resources, err := federate.Load(fixture.Objects(t, "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: it-, annotations: {"+annotations+"}}}"), opts)
		if strings.Contains(annotations, "crd-install") {
			require.ErrorContains(t, err, "has no metadata.name", "it is an ordinary object")
			continue
		}
		require.NoError(t, err, annotations)
		if isLoaded {
			require.Len(t, resources, 1, annotations)
			assert.Equal(t, "it", resources[0].Ref().Name)
		} else {
			assert.Empty(t, resources, annotations)
			assert.Equal(t, []string{"it"}, leftOut)
		}
	}
}

func TestASingleHookThatDoesNotRunIsHeld(t *testing.T) {
	hook := fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {helm.sh/hook: pre-delete}}}")
	resource, err := federate.New(hook, federate.Spec{Placement: federate.Everywhere()}, federate.Options{})
	require.NoError(t, err)
	target := resource.Target(federate.Cluster{Name: "eu"})
	assert.Equal(t, federate.Hold, target.Decision)
	assert.Contains(t, target.Why, `it is a hook for "pre-delete"`)
}

func TestAnUnknownEventOfAHookIsRefused(t *testing.T) {
	objs := fixture.Objects(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, annotations: {helm.sh/hook: pre-install pre-upgrade}}}")
	_, err := federate.Load(objs, federate.Options{})
	assert.ErrorContains(t, err, `unknown event "pre-install pre-upgrade"`)
}
