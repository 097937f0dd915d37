package upgrade_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	controllerFlags = "--namespace $NS --cluster eu:tier=canary --cluster us:tier=prod"
	canaryFirst     = "rollout: {waves: [{clusterSelector: {matchLabels: {tier: canary}}}]}"
	everywhere      = "placement: {clusterSelector: {}}"
)

// federated returns a federated object. Its spec is the inside of a YAML map.
func federated(kind, name, spec string) string {
	return fmt.Sprintf("\n---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %s, namespace: $NS}, spec: {%s}}", kind, name, spec)
}

// federate enables the release's types, and applies federated objects with their namespace.
func (s *scene) federate(objects string) {
	types := s.run(s.released("fedctl"), "", "types -n $NS")
	s.kubectl(types+federated("Namespace", "$NS", everywhere)+"\n---\n"+objects, "apply -f -")
}

// deleteFederated also keeps the scene's objects from a later test's controller.
func (s *scene) deleteFederated() {
	s.kubectl("", "delete federated --all -n $NS --timeout 2m")
	assert.Empty(s, s.copies())
}

// awaitReason waits until a federated object's condition is about its present generation, and has a reason.
func (s *scene) awaitReason(object, reason string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		got := s.kubectl("", "get "+object+" -n $NS -o jsonpath={.metadata.generation},{.status.observedGeneration},{.status.conditions[0].reason}")
		generation, _, _ := strings.Cut(got, ",")
		assert.Equal(c, generation+","+generation+","+reason, got)
	})
}

// takeOverQuietly runs today's controller until it has repaired one drift of the ConfigMap "settings",
// which shows that it is at work. It reports on every object that it has planned before it stops.
// It must make no other write, but for reports on the unfinished objects, which are given as plural/name.
func (s *scene) takeOverQuietly(flags string, unfinished ...string) {
	before := s.copies()
	s.kubectl("", `patch configmap settings -n $NS --context us -p {"data":{"colour":"green"}}`)
	s.writes()
	stop := s.start(s.current("controller"), flags)
	s.kubectl("", "wait configmap settings -n $NS --context us --for jsonpath={.data.colour}=red --timeout 2m")
	stop()

	isRepair := func(write string) bool {
		return write == "us PUT /api/v1/namespaces/"+s.namespace+"/configmaps/settings" || strings.HasSuffix(write, "/configmap-settings/status")
	}
	writes := slices.DeleteFunc(s.writes(), isRepair)
	// An object with a rollout gets a history, and its state says so.
	startsHistory := func(write string) bool {
		secrets := "/api/v1/namespaces/" + s.namespace + "/secrets"
		return write == "hub POST "+secrets || strings.HasPrefix(write, "hub PUT "+secrets+"/history-") || strings.HasSuffix(write, "/federatedconfigmaps/waved")
	}
	writes = slices.DeleteFunc(writes, startsHistory)
	for _, object := range unfinished {
		isReport := func(write string) bool {
			return strings.HasSuffix(write, "/"+object+"/status") || strings.HasPrefix(write, "hub POST /apis/events.k8s.io/")
		}
		writes = slices.DeleteFunc(writes, isReport)
	}
	assert.Empty(s, writes)
	after := s.copies()
	before["us ConfigMap/settings"] = after["us ConfigMap/settings"]
	assert.Equal(s, before, after)
}

var settings = federated("ConfigMap", "settings", "template: {data: {colour: red}}, "+everywhere)

func testController(s *scene) {
	waved := federated("ConfigMap", "waved", "template: {data: {colour: blue}}, "+everywhere+", "+canaryFirst)
	s.federate(s.run(s.released("fedctl"), "", "federate -n $NS -f "+shop) + waved)
	stop := s.start(s.released("controller"), controllerFlags)
	s.kubectl("", "wait federated --all -n $NS --for condition=Propagation --timeout 2m")
	s.expireJob()
	if s.release == fleet.FirstRelease {
		s.kubectl("", "wait federatedjob expired -n $NS --for jsonpath={.status.summary.healthy}=2/2 --timeout 2m")
	} else {
		// Later releases know that nobody saw the Job succeed.
		s.eventually(func(c *assert.CollectT) {
			messages := s.kubectl("", "get federatedjob expired -n $NS -o jsonpath={.status.clusters[*].healthMessage}")
			assert.Equal(c, len(members), strings.Count(messages, "nobody saw"), messages)
		})
	}
	stop()
	require.Len(s, s.copies(), shopCopies)
	s.takeOverQuietly(controllerFlags)

	s.start(s.current("controller"), controllerFlags)
	s.kubectl("", `patch federatedsecret login -n $NS --type merge -p {"spec":{"placement":{"clusters":[{"name":"eu"}]}}}`)
	s.eventually(func(c *assert.CollectT) { assert.NotContains(c, s.copies(), "us Secret/login") })
	s.deleteFederated()
}

func testControllerInMidRollout(s *scene) {
	version := func(image string) string {
		return federated("Deployment", "web", "template: "+web(image)+", "+everywhere+", "+canaryFirst)
	}
	s.federate(settings + version("web:1"))
	stop := s.start(s.released("controller"), controllerFlags)
	s.awaitReason("federateddeployment/web", "WaveWaiting")
	s.becomeHealthy("eu")
	s.kubectl("", "wait federated --all -n $NS --for condition=Propagation --timeout 2m")
	s.becomeHealthy("us")
	s.kubectl(version("web:2"), "apply -f -")
	s.awaitReason("federateddeployment/web", "WaveWaiting")
	stop()
	require.Equal(s, "web:2", s.imageIn("eu"))

	s.takeOverQuietly(controllerFlags, "federateddeployments/web")
	assert.Equal(s, "web:1", s.imageIn("us"))

	s.start(s.current("controller"), controllerFlags)
	s.becomeHealthy("eu")
	s.eventually(func(c *assert.CollectT) { assert.Equal(c, "web:2", s.imageIn("us")) })
	s.deleteFederated()
}

func testControllerWithRemovalsHeld(s *scene) {
	onProd := func(colour string) string {
		return federated("ConfigMap", "prod", "template: {data: {colour: "+colour+"}}, placement: {clusterSelector: {matchLabels: {tier: prod}}}")
	}
	s.federate(settings + onProd("red"))
	stop := s.start(s.released("controller"), controllerFlags)
	s.kubectl("", "wait federated --all -n $NS --for condition=Propagation --timeout 2m")
	stop()
	mistyped := strings.Replace(controllerFlags, "prod", "prdo", 1) + " --max-removals 0"
	stop = s.start(s.released("controller"), mistyped)
	s.awaitReason("federatedconfigmap/prod", "RemovalHeld")
	stop()

	s.takeOverQuietly(mistyped, "federatedconfigmaps/prod")
	s.start(s.current("controller"), mistyped)
	s.kubectl(onProd("blue"), "apply -f -")
	s.awaitReason("federatedconfigmap/prod", "RemovalHeld")
	require.Contains(s, s.copies(), "us ConfigMap/prod")

	s.kubectl("", "annotate namespace $NS fedsync.io/confirm-removals=us")
	s.eventually(func(c *assert.CollectT) { assert.NotContains(c, s.copies(), "us ConfigMap/prod") })
	s.deleteFederated()
}
