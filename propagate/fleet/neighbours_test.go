package fleet_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate/fleet"
)

func inGroup(manifest string) string {
	return strings.Replace(manifest, "placement: {", "placement: {pick: {count: 1, group: shop}, ", 1)
}

func comingAfter(name, manifest string) string {
	return strings.Replace(manifest, "template: {", "template: {metadata: {annotations: {fedsync.io/after: "+name+"}}, ", 1)
}

func reading(image string) string {
	return deployment(image + ", envFrom: [{configMapRef: {name: settings}}]")
}

func (s *scene) isStalled(key string) bool {
	var conditions []metav1.Condition
	s.status(key).SetConditions(&conditions, 1)
	return meta.IsStatusConditionTrue(conditions, "Stalled")
}

func TestAGroupInSeveralBundlesMovesWhole(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "settings"}, inGroup(configMap("settings", "x")))
		s.install(fleet.Bundle{Key: "web"}, inGroup(deployment("v1")))
		first := s.holders(web)
		s.relabel(first, "qa")
		s.restart()
		require.Len(t, strings.Fields(s.holders(web)), 2)
		assert.Equal(t, s.holders(web), s.holders(settings))
		assert.Contains(t, s.results("settings"), first+"=RemovalWaiting")

		second := strings.TrimSpace(strings.Replace(s.holders(web), first, "", 1))
		require.NoError(t, s.putAgain(fleet.Bundle{Key: "web", Err: errors.New("its source is down")}))
		s.markHealthy(web, second)
		assert.Contains(t, s.holders(settings), first, "the workload is still there")
		s.put(fleet.Bundle{Key: "web"}, inGroup(deployment("v1")))
		assert.Equal(t, []string{second, second}, []string{s.holders(web), s.holders(settings)})

		s.relabel(first, "prod")
		s.put(fleet.Bundle{Key: "late"}, inGroup(configMap("late", "x")))
		assert.Equal(t, second, s.holders(configMapRef("late")), "it joins its group, although the hash prefers the first")
	})
}

func TestAnObjectComesAfterOneOfAnotherBundle(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		s.put(fleet.Bundle{Key: "web"}, comingAfter("Job/migrate", deployment("v1")))
		assert.Equal(t, "waits for Job/migrate, which no bundle has", s.status("web").Results[0].Message)
		assert.False(t, s.isStalled("web"))

		s.put(fleet.Bundle{Key: "job"}, job())
		assert.Contains(t, s.status("web").Results[0].Message, "waits for Job.batch/shop/migrate, which is Progressing")
		s.markHealthy(migration, "eu")
		assert.Equal(t, "eu", s.holders(web))

		s.remove("eu", migration)
		s.restart()
		require.NoError(t, s.tryPut(fleet.Bundle{Key: "web"}, comingAfter("Job/migrate", deployment("v2"))))
		s.pass(time.Second)
		s.put(fleet.Bundle{Key: "job"}, strings.Replace(job(), "image: run", "image: next", 1))
		assert.EqualValues(t, 1, s.get("eu", web).GetGeneration(), "the Job of the same release was put a moment later")
		s.markHealthy(migration, "eu")
		assert.EqualValues(t, 2, s.get("eu", web).GetGeneration())
	})
}

func TestACycleAcrossBundlesIsStalled(t *testing.T) {
	inScene(t, fleet.Options{}, func(t *testing.T, s *scene) {
		for _, link := range [][2]string{{"a", "b"}, {"b", "c"}, {"c", "a"}} {
			s.put(fleet.Bundle{Key: link[0]}, comingAfter("ConfigMap/"+link[1], configMap(link[0], "x")))
		}
		assert.True(t, s.isStalled("a") && s.isStalled("b") && s.isStalled("c"))
		assert.ErrorContains(t, s.status("a").Err, "ConfigMap/shop/a after ConfigMap/shop/b after ConfigMap/shop/c after ConfigMap/shop/a")

		s.put(fleet.Bundle{Key: "c"}, configMap("c", "x"))
		assert.True(t, s.status("a").Healthy)
	})
}
