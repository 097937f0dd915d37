package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestLiveObjectsThatAMemberMakesItselfAreLeftOut(t *testing.T) {
	live := func(kind, more string) string {
		return "---\n{apiVersion: v1, kind: " + kind + ", metadata: {name: it, uid: " + kind + "}, " + more + "}\n"
	}
	podOf := func(uid string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {name: it, uid: pod, ownerReferences: [{uid: " + uid + ", controller: true}]}, spec: {a: 1}}\n"
	}
	for name, c := range map[string]struct {
		manifest string
		want     []string
	}{
		"its controller is in the input": {live("ReplicationController", "spec: {a: 1}") + podOf("ReplicationController"), []string{"Pod/it: ReplicationController/it makes it"}},
		"its controller is not":          {podOf("ReplicationController"), nil},
		"a static Pod":                   {live("Node", "") + podOf("Node"), nil},
		"a Service with a selector":      {live("Service", "spec: {selector: {a: b}}") + live("Endpoints", ""), []string{"Endpoints/it: Service/it makes it"}},
		"a Service without one":          {live("Service", "spec: {a: 1}") + live("Endpoints", ""), nil},
		"the root CA":                    {"{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, uid: u}}", []string{"ConfigMap/kube-root-ca.crt: every cluster makes its own"}},
		"a root CA that is not live":     {"{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}}", nil},
	} {
		t.Run(name, func(t *testing.T) {
			var leftOut []string
			objs := fixture.Objects(t, c.manifest)
			resources, err := federate.Load(objs, federate.Options{OnLeftOut: func(ref federate.Ref, why string) { leftOut = append(leftOut, ref.String()+": "+why) }})
			require.NoError(t, err)
			assert.Equal(t, c.want, leftOut)
			assert.Len(t, resources, len(objs)-len(c.want))
		})
	}
}
