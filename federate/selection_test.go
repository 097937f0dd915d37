package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestSelectorAndExcludes(t *testing.T) {
	onProd := federate.Matching(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "prod"}})
	for name, c := range map[string]struct {
		spec                    federate.Spec
		hasSelector, excludesEU bool
	}{
		"a selector":         {spec: federate.Spec{Placement: onProd}, hasSelector: true},
		"a list with it":     {spec: federate.Spec{Placement: federate.OnClusters("eu")}},
		"a list without it":  {spec: federate.Spec{Placement: federate.OnClusters("us")}, excludesEU: true},
		"a function":         {spec: federate.Spec{Placement: federate.DecidedBy(func(federate.Cluster) federate.Decision { return federate.Remove })}},
		"a split without it": {federate.Spec{Placement: onProd, Split: &federate.Split{Clusters: map[string]federate.Share{"us": {}}}}, true, true},
	} {
		resource, err := federate.New(fixture.Object(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}"), c.spec, federate.Options{})
		require.NoError(t, err)
		assert.Equal(t, c.hasSelector, inside.Of(resource).Selector() != nil, name)
		assert.Equal(t, c.excludesEU, inside.Of(resource).Excludes("eu"), name)
	}
}
