package fleet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func pickedIn(rings, manifest string) string {
	placement := "placement: {pick: {count: 1, group: shop}, clusterSelector: {matchExpressions: [{key: ring, operator: In, values: [" + rings + "]}]}}"
	return strings.Replace(manifest, onProd, placement, 1)
}

func (s *scene) cordon(name string) {
	s.members[name].Labels[federate.LabelCordon] = "true"
	s.setMembers()
}

func TestTheOldInputUndoesAStuckPick(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "web"}
		s.install(b, pickedIn("eu", deployment("v1")))
		s.cordon("eu")
		s.put(b, pickedIn("us", deployment("v1")))
		require.Equal(t, "eu us", s.holders(web))
		s.put(b, pickedIn("eu, us", deployment("v1")))
		assert.Equal(t, "eu", s.holders(web))
	})
}

func TestTheLastCopyStaysIfNoClusterCanTakeOver(t *testing.T) {
	onlyEU := weighted("12", "eu: {weight: 1}")
	for name, move := range map[string]func(*scene, fleet.Bundle){
		"a cordon": func(s *scene, b fleet.Bundle) {
			s.install(b, pickedIn("eu", deployment("v1")))
			s.cordon("us")
			s.put(b, pickedIn("us", deployment("v1")))
		},
		"a gainer that leaves": func(s *scene, b fleet.Bundle) {
			s.install(b, onlyEU)
			s.put(b, weighted("12", "us: {weight: 1}"))
			delete(s.members, "us")
			s.setMembers()
		},
		"a maximum": func(s *scene, b fleet.Bundle) {
			s.install(b, onlyEU)
			s.put(b, weighted("12", "us: {maxReplicas: 2}"))
			s.markHealthy(web, "us")
		},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				move(s, fleet.Bundle{Key: "web"})
				s.pass(5 * time.Minute)
				assert.Contains(t, s.results("web"), "eu=RemovalLimit")
				s.ConfirmRemovals("eu")
				s.settle()
				assert.Nil(t, s.get("eu", web))
			})
		})
	}
}

func TestAClusterThatKeepsReplicasIsRepaired(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "web"}
		s.install(b, weighted("12", `eu: {weight: 1}, "*": {weight: 0}`))
		s.put(b, weighted("12", `us: {weight: 1}, "*": {weight: 0}`))
		s.patch("eu", web, `{"spec":{"replicas":1}}`)
		s.settle()
		assert.Equal(t, []int64{0, 12, 12}, s.replicas())
		s.remove("eu", web)
		s.settle()
		assert.Equal(t, []int64{0, 12, 12}, s.replicas())
	})
}

func TestReplicasThatAreNotReadyHoldUpNoDrain(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.install(fleet.Bundle{Key: "web"}, split(""))
		s.scale("canary", 4, 0)
		s.put(fleet.Bundle{Key: "web", Waves: canaryFirst}, weighted("12", `canary: {weight: 0}, "*": {weight: 1}`))
		s.markHealthy(web, "canary")
		s.markHealthy(web, "eu")
		assert.Equal(t, []int64{0, 6, 6}, s.replicas())
	})
}

func TestWhatAWorkloadReadsLeavesAfterIt(t *testing.T) {
	workload := strings.Replace(split(""), "image: v1", "image: v1, envFrom: [{configMapRef: {name: settings}}]", 1)
	for name, bundles := range map[string][]string{
		"one bundle":  {workload + configMap("settings", "x")},
		"two bundles": {workload, configMap("settings", "x")},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
				for i, manifest := range bundles {
					s.install(fleet.Bundle{Key: fmt.Sprint(i)}, manifest)
				}
				s.relabel("eu", "qa")
				assert.Equal(t, "canary eu us", s.holders(settings))
				s.markHealthy(web, "canary", "us")
				assert.Equal(t, "canary us", s.holders(settings))
			})
		})
	}
}

func TestAGroupStaysWholeBesideABundleWithAnError(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "settings"}, pickedIn("eu", configMap("settings", "x")))
		s.install(fleet.Bundle{Key: "web"}, pickedIn("eu", reading("v1")))
		s.put(fleet.Bundle{Key: "web"}, pickedIn("us", reading("v1")))
		assert.Equal(t, "eu", s.holders(web), "it has gone ahead of its ConfigMap")

		s.put(fleet.Bundle{Key: "settings"}, pickedIn("us", configMap("settings", "x")))
		s.put(fleet.Bundle{Key: "web", Err: errors.New("its template is broken")}, "")
		s.restart()
		assert.Equal(t, "eu us", s.holders(settings))

		s.install(fleet.Bundle{Key: "web"}, pickedIn("us", reading("v1")))
		assert.Equal(t, "us", s.holders(settings))
	})
}
