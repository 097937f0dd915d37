package upgrade_test

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	shopCopies   = 14
	onlySettings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {tier: web}}, data: {colour: red}}"
)

func testFedctl(s *scene, mode, records string) {
	released, current := s.released("fedctl"), s.current("fedctl")
	set := " -n $NS --cluster eu --cluster us --set $NS --prune -o json" + records
	apply := "apply" + set + mode + " -f "
	s.run(released, "", apply+shop)
	require.Len(s, s.copies(), shopCopies)
	if records != "" {
		s.expireJob()
	}
	before, contents := s.copies(), s.contents()
	want := s.run(released, "", apply+shop)

	s.writes()
	assert.Equal(s, want, s.run(current, "", apply+shop))
	if records == "" && s.release == fleet.FirstRelease {
		// With no record that release wrote at every run. Now one write adds the
		// note that stands in for a record, and changes nothing else.
		assert.Equal(s, contents, s.contents())
		before = s.copies()
		s.writes()
		s.run(current, "", apply+shop)
	}
	assert.Empty(s, s.writes())
	assert.Equal(s, before, s.copies())
	s.run(current, "", "diff"+set+mode+" -f "+shop)

	s.run(current, onlySettings, apply+"-")
	assert.ElementsMatch(s, []string{"eu ConfigMap/settings", "us ConfigMap/settings"}, slices.Collect(maps.Keys(s.copies())))
	s.run(current, "", "delete"+set)
	assert.Empty(s, s.copies())
	assert.Empty(s, s.kubectl("", "get propagatedversions -n $NS -o name"))
}

func testCopyThatTheReleaseRewrote(s *scene, mode string) {
	content, err := os.ReadFile(shop)
	require.NoError(s, err)
	apply := "apply -n $NS --cluster eu -f -" + mode
	s.run(s.current("fedctl"), string(content), apply)
	want := s.contents()

	older := strings.NewReplacer("web:1", "web:0", "port: 80", "port: 80, name: old").Replace(string(content))
	s.run(s.released("fedctl"), older, apply)
	require.NotEqual(s, want, s.contents())
	s.run(s.current("fedctl"), string(content), apply)
	assert.Equal(s, want, s.contents())
}

// The release has changed the canary, and has left production a copy to prune.
func testFedctlInMidRollout(s *scene) {
	released, current := s.released("fedctl"), s.current("fedctl")
	const apply = "apply -f - -n $NS --cluster eu:tier=canary --cluster us --set $NS --prune --hub hub"
	const inWaves = apply + " --wave tier=canary"
	s.run(released, web("web:1")+"\n---\n"+onlySettings, apply)
	s.becomeHealthy("eu")
	s.becomeHealthy("us")
	assert.Contains(s, s.exits(2, released, web("web:2"), inWaves), "WaveWaiting")
	before := s.copies()
	require.Contains(s, before, "us ConfigMap/settings")

	s.writes()
	assert.Contains(s, s.exits(2, current, web("web:2"), inWaves), "WaveWaiting")
	assert.Empty(s, s.writes())
	assert.Equal(s, before, s.copies())

	s.becomeHealthy("eu")
	s.run(current, web("web:2"), inWaves)
	assert.Equal(s, "web:2", s.imageIn("us"))
	assert.NotContains(s, s.copies(), "us ConfigMap/settings")
}

// The release knew no restarts, and may have changed a configuration that no Pod has read.
func testNothingRestarts(s *scene, flags string) {
	const apply = "apply -f - -n $NS --cluster eu:tier=canary --cluster us"
	app := func(colour string) string {
		return strings.Replace(web("web:1"), "{name: web, image", "{name: web, envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}], image", 1) +
			"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: " + colour + "}}" +
			"\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {colour: " + colour + "}}"
	}
	s.run(s.released("fedctl"), app("red"), apply+flags)
	s.run(s.released("fedctl"), app("green"), apply+flags)
	podTemplates := func() (all string) {
		for _, member := range members {
			all += s.kubectl("", "get deployment web -n $NS -o jsonpath={.spec.template} --context "+member.Name)
		}
		return all
	}
	before := podTemplates()

	// Without records, the first release's copies get a note, which takes the Deployment to a new generation.
	inWaves := apply + flags + " --wave tier=canary"
	s.run(s.current("fedctl"), app("green"), "apply -f - -n $NS --cluster eu:tier=canary --wave tier=canary"+flags)
	s.becomeHealthy("eu")
	s.run(s.current("fedctl"), app("green"), inWaves)
	assert.Equal(s, before, podTemplates())

	assert.Contains(s, s.exits(2, s.current("fedctl"), app("blue"), inWaves), "Restarted")
}
