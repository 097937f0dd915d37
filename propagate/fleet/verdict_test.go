package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

var behindCanary = fleet.Bundle{Key: "shop", Waves: canaryFirst}

// configured returns a Deployment, and the ConfigMap that it reads.
func configured(value string) string {
	return deployment("web, envFrom: [{configMapRef: {name: settings}}]") + configMap("settings", value)
}

// becomeHealthy plays the Deployment's controller in each cluster, in turn.
func (s *scene) becomeHealthy(clusters ...string) {
	for _, name := range clusters {
		require.NoError(s, s.clusters[name].MarkHealthy(web))
		s.settle()
	}
}

func (s *scene) generations() (all []int64) {
	for _, name := range []string{"canary", "eu", "us"} {
		all = append(all, s.get(name, web).GetGeneration())
	}
	return all
}

func TestACanaryTriesItsConfiguration(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(behindCanary, configured("first"))
		s.becomeHealthy("canary", "eu", "us")
		require.Equal(t, []int64{1, 1, 1}, s.generations())

		s.put(behindCanary, configured("bad"))
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.restart()
		assert.Equal(t, "first", s.value("eu", settings))
		assert.Equal(t, []int64{2, 1, 1}, s.generations())

		s.put(behindCanary, configured("good"))
		s.becomeHealthy("canary", "eu", "us")
		assert.True(t, s.status("shop").Healthy)
		s.patch("eu", settings, `{"data":{"value":"drift"}}`)
		s.remove("us", settings)
		s.settle()
		s.restart()
		assert.Equal(t, []int64{3, 2, 2}, s.generations())
	})
}

func TestARevisionThatWaitsDoesNotHaveTheLastOnesFailure(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "shop"}
		s.put(b, deployment("crashes"))
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.settle()
		require.Equal(t, health.Failed, s.status("shop").Clusters[0].Health.Status)

		s.put(b, job()+strings.Replace(deployment("mended"), "template: {", "template: {metadata: {annotations: {fedsync.io/after: Job/migrate}}, ", 1))
		assert.Equal(t, health.Progressing, s.status("shop").Clusters[0].Health.Status)
	})
}

func TestAnOldFailureBecomesTheRevisionsIfThatDoesNotMendIt(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		b := fleet.Bundle{Key: "shop"}
		s.put(b, configured("bad"))
		require.NoError(t, s.clusters["canary"].MarkFailed(web, "it crashes"))
		s.settle()
		s.put(b, configured("no cure"))
		got := s.status("shop").Clusters[0].Health
		assert.Equal(t, health.Progressing, got.Status)
		assert.Contains(t, got.Message, "it had failed before this revision")
		s.pass(10 * time.Minute)
		assert.Equal(t, health.Failed, s.status("shop").Clusters[0].Health.Status)
	})
}

func (s *scene) scale(cluster string, desired, available int) {
	s.patch(cluster, web, fmt.Sprintf(`{"spec":{"replicas":%d}}`, desired))
	s.pass(time.Second)
	status := fmt.Sprintf(`{"status":{"observedGeneration":%d,"replicas":%d,"updatedReplicas":%[2]d,"readyReplicas":%d,"availableReplicas":%[3]d}}`,
		s.get(cluster, web).GetGeneration(), desired, available)
	_, err := s.api(cluster, web).Patch(s.Context(), web.Name, types.MergePatchType, []byte(status), metav1.PatchOptions{}, "status")
	require.NoError(s, err)
	s.pass(4 * time.Second)
}

func TestAnAutoscalerKeepsNoSoakFromEnding(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "shop", Waves: canaryFirst, Pacing: federate.Pacing{Soak: time.Minute}}, deployment("web"))
		s.becomeHealthy("canary")
		for desired := 2; desired < 14; desired++ {
			s.scale("canary", desired, desired-1)
		}
		assert.Equal(t, "canary eu us", s.holders(web))

		s.pass(5 * time.Minute)
		assert.Equal(t, health.Progressing, s.status("shop").Clusters[0].Health.Status, "the last Pod has never started")
	})
}

func TestAFleetWaitsForAStatusThatMayNeverCome(t *testing.T) {
	const monitor = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: monitors.example.com}, spec: {group: example.com,
  scope: Namespaced, names: {kind: Monitor, plural: monitors}, versions: [{name: v1, served: true, storage: true, subresources: {status: {}}}]}}
---
{apiVersion: example.com/v1, kind: Monitor, metadata: {name: web, namespace: shop}}`
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		isInEU := func() bool {
			api := s.clusters["eu"].DirectClient().Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "monitors"})
			_, err := api.Namespace("shop").Get(t.Context(), "web", metav1.GetOptions{})
			return err == nil
		}
		require.NoError(t, s.tryPut(behindCanary, monitor))
		s.pass(9 * time.Second)
		assert.False(t, isInEU())
		s.pass(3 * time.Second)
		assert.True(t, isInEU())

		s.settle()
		s.stop()
		s.start()
		require.NoError(t, s.putAgain(s.bundles["shop"]))
		require.NoError(t, s.SetMembers([]fleet.Member{*s.members["canary"], *s.members["eu"], *s.members["us"]}))
		s.pass(3 * time.Second)
		assert.True(t, s.status("shop").Healthy, "a restart does not wait again")
	})
}

func TestInAFleetSomeoneGoesFirst(t *testing.T) {
	notInCanary := func(image string) string {
		return configMap("settings", "x") + strings.Replace(deployment(image), onProd, "placement: {clusters: [{name: eu}, {name: us}]}", 1)
	}
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(behindCanary, notInCanary("bad"))
		assert.Equal(t, "eu", s.holders(web))
		assert.Contains(t, strings.Join(s.status("shop").Warnings, ""), "goes to eu alone first")

		require.NoError(t, s.clusters["eu"].MarkFailed(web, "it crashes"))
		s.settle()
		s.clusters["eu"].TakeDown()
		s.restart()
		s.pass(time.Minute)
		assert.Nil(t, s.get("us", web), "the failure outlasts an outage and a restart")

		s.clusters["eu"].Resume()
		s.pass(time.Minute)
		s.put(behindCanary, notInCanary("good"))
		assert.Equal(t, "eu", s.holders(web))
		s.becomeHealthy("eu")
		assert.Equal(t, "eu us", s.holders(web))
		assert.Empty(t, s.status("shop").Warnings)
	})
}
