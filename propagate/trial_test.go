package propagate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// These keep the Deployment's Pods out of the cluster a.
const (
	noShareForA = `---
{apiVersion: scheduling.kubefed.io/v1alpha1, kind: ReplicaSchedulingPreference, metadata: {name: web, namespace: shop},
  spec: {targetKind: FederatedDeployment, totalReplicas: 3, clusters: {a: {weight: 0}, "*": {weight: 1}}}}
`
	notInA          = "clusterSelector: {matchExpressions: [{key: name, operator: NotIn, values: [a]}]}"
	placedElsewhere = "placement: {" + notInA + "}"
)

// untried returns a Deployment with a placement, and the ConfigMap that it reads, which goes everywhere.
func untried(placement, version, setting string) string {
	pod := "nodeName: '" + version + "', containers: [{name: web, envFrom: [{configMapRef: {name: config}}]}]"
	return strings.Replace(federatedDeployment("web", placement), "nodeName: '1'", pod, 1) +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: shop}, data: {value: '" + setting + "'}}\n"
}

// takeRestarts returns the Deployment's writes beyond the canary.
func (s *stage) takeRestarts() string {
	var writes []string
	for _, line := range s.takeLog() {
		if words := strings.Fields(line); words[3] == "web" && words[1] != "a" {
			writes = append(writes, words[0]+" "+words[1])
		}
	}
	return strings.Join(writes, ", ")
}

func TestSomeoneGoesFirst(t *testing.T) {
	for name, at := range map[string]func(version, setting string) string{
		"a placement": func(version, setting string) string { return untried(placedElsewhere, version, setting) },
		"a pick": func(version, setting string) string {
			return untried("placement: {pick: {count: 3}, "+notInA+"}", version, setting)
		},
		"a share of 0": func(version, setting string) string {
			return untried("placement: {clusterSelector: {}}", version, setting) + noShareForA
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "abcd", func(s *stage) {
				s.install(at("1", ""))
				s.sync(at("1", ""), behindA)
				assert.NotContains(s, fmt.Sprint(s.report.Warnings), "alone first")

				s.sync(at("fails in bcd", ""), behindA)
				assert.Regexp(s, `^\d+s b$`, s.takeRestarts())
				assert.Contains(s, fmt.Sprint(s.report.Results), "to be healthy in b, which goes first")
				s.restart(propagate.Options{})
				s.sync(at("fails in bcd", ""), behindA)
				assert.Equal(s, "1", s.version("c", webRef), "another process takes it no further")

				s.sync(at("2", ""), behindA)
				assert.Contains(s, []string{"0s b, 10s c, 10s d", "10s b, 20s c, 20s d"}, s.takeRestarts())
				assert.Contains(s, s.report.Warnings, "Deployment.apps/shop/web is not tried by an earlier wave, so it goes to b alone first")

				s.sync(at("2", "fails in bcd"), behindA)
				assert.Regexp(s, `^\d+s b$`, s.takeRestarts())
				assert.Empty(s, s.setting("c"), "its configuration waits with it")
			})
		})
	}
}

func TestACanaryThatSomeoneHasScaledToZeroTriesNothing(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(autoscaled("1"))
		s.scale("a", 0, 0)
		assert.Equal(s, "a=Updated b=Unhealthy c=WaveWaiting", s.sync(autoscaled("fails in bc"), behindA))
	})
}

func TestAWorkloadWithoutPodsNeedsNoTrial(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.sync(strings.Replace(webAt("1"), "replicas: 1", "replicas: 0", 1), behindA)
		assert.Equal(s, "10s b, 10s c", s.takeRestarts())
	})
}

func TestADeadClusterDoesNotGoFirst(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		s.install(untried(placedElsewhere, "1", ""))
		s.clusters["b"].TakeDown()
		s.sync(untried(placedElsewhere, "2", ""), behindA)
		assert.Equal(s, "0s c, 10s d", s.takeRestarts())
	})
}

func TestAFailureOfTheFirstIsNotToleratedAndOutlastsItsCluster(t *testing.T) {
	onStage(t, "abcd", func(s *stage) {
		s.install(untried(placedElsewhere, "1", ""))
		opts := behindA
		opts.Pacing.MaxInFlight = intstr.FromInt32(2)
		opts.Pacing.MaxFailures = intstr.FromInt32(2)
		s.sync(untried(placedElsewhere, "fails in bcd", ""), opts)
		assert.Equal(s, "0s b", s.takeRestarts())
		s.clusters["b"].TakeDown()
		s.sync(untried(placedElsewhere, "fails in bcd", ""), opts)
		assert.Empty(s, s.takeRestarts())
	})
}

func TestTheFirstGetsItsTurnBeforeAnUnhealthyCluster(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(untried(placedElsewhere, "1", ""))
		s.scale("c", 1, 0)
		opts := behindA
		opts.Pacing.MaxInFlight = intstr.FromInt32(1)
		s.sync(untried(placedElsewhere, "2", ""), opts)
		assert.Equal(s, "0s b, 10s c", s.takeRestarts())
	})
}

func TestCallsForSingleClustersAgreeOnWhoGoesFirst(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(untried(placedElsewhere, "1", ""))
		only := func(cluster string) string {
			return s.sync(untried(placedElsewhere, "2", ""), propagate.SyncOptions{Waves: firstIsA, Clusters: []string{cluster}})
		}
		assert.Equal(s, "c=WaveWaiting c=Unchanged", only("c"))
		assert.Equal(s, "b=Updated b=Unchanged", only("b"))
		assert.Equal(s, "c=WaveWaiting c=Unchanged", only("c"))
		s.pass(time.Minute)
		assert.Equal(s, "c=Updated c=Unchanged", only("c"))
	})
}

func TestACopyThatIsPinnedToAnotherImageProvesNothing(t *testing.T) {
	for image, want := range map[string]string{"example.com/web:old": "10s b, 20s c", "mirror.example.com:5000/web:2": "10s b, 10s c"} {
		pinned := func(tag string) string {
			override := "overrides: [{clusterName: a, clusterOverrides: [{path: /spec/template/spec/containers/0/image, value: '" + image + "'}]}]"
			return strings.Replace(untried("placement: {clusterSelector: {}}, "+override, tag, ""), "{name: web, envFrom", "{name: web, image: 'example.com/web:"+tag+"', envFrom", 1)
		}
		onStage(t, "abc", func(s *stage) {
			s.install(pinned("1"))
			s.sync(pinned("2"), behindA)
			assert.Equal(s, want, s.takeRestarts(), image)
		})
	}
}

func TestADaemonSetThatFindsNoNodeTriesNothing(t *testing.T) {
	const agent = "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: shop}, spec: {template: {spec: {nodeSelector: {gpu: 'yes'}}}}}"
	ref := federate.Ref{Group: "apps", Kind: "DaemonSet", Namespace: "shop", Name: "agent"}
	onStage(t, "abc", func(s *stage) {
		s.sync(agent, propagate.SyncOptions{Waves: firstIsA})
		_, err := s.api("a", ref).Patch(s.Context(), ref.Name, types.MergePatchType,
			[]byte(`{"status":{"observedGeneration":1,"desiredNumberScheduled":0}}`), metav1.PatchOptions{}, "status")
		assert.NoError(s, err)
		assert.Equal(s, "a=Unchanged b=Created c=WaveWaiting", s.sync(agent, propagate.SyncOptions{Waves: firstIsA}))
	})
}
