package upgrade_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	shopCopies   = 14
	onlySettings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {tier: web}}, data: {colour: red}}"
)

func TestFedctlTakesOver(t *testing.T) {
	for name, c := range map[string]struct{ records, mode string }{
		"replace":              {},
		"apply":                {mode: " --server-side"},
		"replace with records": {records: " --hub hub"},
		"apply with records":   {records: " --hub hub", mode: " --server-side"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			fleet := " -n $NS --cluster eu --cluster us --set $NS --prune -o json" + c.records
			apply := "apply" + fleet + c.mode + " -f "
			s.run(released.fedctl, "", apply+shop)
			require.Len(t, s.copies(), shopCopies)
			if c.records != "" {
				s.expireJob()
			}
			before, contents := s.copies(), s.contents()
			want := s.run(released.fedctl, "", apply+shop)

			s.writes()
			assert.Equal(t, want, s.run(current.fedctl, "", apply+shop))
			if c.records == "" {
				// With no record the release wrote at every run. Now one write adds the
				// note that stands in for a record, and changes nothing else.
				assert.Equal(t, contents, s.contents())
				before = s.copies()
				s.writes()
				s.run(current.fedctl, "", apply+shop)
			}
			assert.Empty(t, s.writes())
			assert.Equal(t, before, s.copies())
			s.run(current.fedctl, "", "diff"+fleet+c.mode+" -f "+shop)

			s.run(current.fedctl, onlySettings, apply+"-")
			assert.ElementsMatch(t, []string{"eu ConfigMap/settings", "us ConfigMap/settings"}, slices.Collect(maps.Keys(s.copies())))
			s.run(current.fedctl, "", "delete"+fleet)
			assert.Empty(t, s.copies())
			assert.Empty(t, s.kubectl("", "get propagatedversions -n $NS -o name"))
		})
	}
}

const federatedExtras = `
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: $NS, namespace: $NS}
spec: {placement: {clusterSelector: {}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: waved, namespace: $NS}
spec:
  template: {data: {colour: blue}}
  placement: {clusterSelector: {}}
  rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}
`

func TestControllerTakesOver(t *testing.T) {
	s := newScene(t)
	s.kubectl(s.run(released.fedctl, "", "types -n $NS"), "apply -f -")
	s.kubectl(s.run(released.fedctl, "", "federate -n $NS -f "+shop)+"---"+federatedExtras, "apply -f -")
	stop := s.startController(released.controller, "")
	s.kubectl("", "wait federated --all -n $NS --for condition=Propagation --timeout 2m")
	s.expireJob()
	s.kubectl("", "wait federatedjob expired -n $NS --for jsonpath={.status.summary.healthy}=2/2 --timeout 2m")
	stop()
	before := s.copies()
	require.Len(t, before, shopCopies)

	// The repair of one drift shows that the new controller is at work. It
	// reports on every object that it has planned before it stops.
	s.kubectl("", `patch configmap settings -n $NS --context us -p {"data":{"colour":"green"}}`)
	s.writes()
	stop = s.startController(current.controller, "")
	s.kubectl("", "wait configmap settings -n $NS --context us --for jsonpath={.data.colour}=red --timeout 2m")
	stop()
	others := slices.DeleteFunc(s.writes(), func(write string) bool {
		return write == "us PUT /api/v1/namespaces/"+s.namespace+"/configmaps/settings" || strings.HasSuffix(write, "/configmap-settings/status")
	})
	assert.Empty(t, others)
	after := s.copies()
	before["us ConfigMap/settings"] = after["us ConfigMap/settings"]
	assert.Equal(t, before, after)

	s.startController(current.controller, "")
	s.kubectl("", `patch federatedsecret login -n $NS --type merge -p {"spec":{"placement":{"clusters":[{"name":"eu"}]}}}`)
	s.eventually(func(c *assert.CollectT) { assert.NotContains(c, s.copies(), "us Secret/login") })
	s.kubectl("", "delete federated --all -n $NS --timeout 2m")
	assert.Empty(t, s.copies())
}

func TestCopyThatTheReleaseRewroteIsNotCurrent(t *testing.T) {
	content, err := os.ReadFile(shop)
	require.NoError(t, err)
	for _, mode := range []string{"", " --server-side"} {
		s := newScene(t)
		apply := "apply -n $NS --cluster eu -f -" + mode
		s.run(current.fedctl, string(content), apply)
		want := s.contents()
		s.run(released.fedctl, strings.NewReplacer("web:1", "web:0", "port: 80", "port: 80, name: old").Replace(string(content)), apply)
		require.NotEqual(t, want, s.contents())
		s.run(current.fedctl, string(content), apply)
		assert.Equal(t, want, s.contents())
	}
}
