package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

var behindA = propagate.SyncOptions{Waves: firstIsA, Wait: time.Minute}

// app is a Deployment, and the ConfigMap and the Secret that it reads.
type app struct{ version, setting, password, annotations string }

func (a app) String() string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop, annotations: {%s}}, spec: {template: {spec: {nodeName: %q,
  imagePullSecrets: [{name: registry}], containers: [{name: web, envFrom: [{configMapRef: {name: config}}, {secretRef: {name: login}}]}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: shop}, data: {value: %q}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, stringData: {password: %q}}
`, a.annotations, a.version, a.setting, a.password)
}

// podTemplate returns that of the canary.
func (s *stage) podTemplate() string {
	return fmt.Sprint(tree.Map(s.get("a", webRef).Object, "spec", "template"))
}

func TestABadConfigurationStopsAtTheCanaryAndIsRolledBack(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(app{setting: "good"}.String())
		before := s.podTemplate()
		opts := propagate.SyncOptions{Waves: firstIsA, Wait: time.Minute, Pacing: federate.Pacing{Soak: time.Minute}, Rollback: true}
		s.sync(app{setting: "fails in ab"}.String(), opts)
		assert.Equal(s, []string{"0s a update config", "0s a update web", "10s a update config", "10s a update web"}, s.takeLog())
		assert.Equal(s, "good", s.setting("a"))
		assert.Equal(s, before, s.podTemplate())
	})
}

func TestEachChangeOfConfigurationRestartsEachWaveOnce(t *testing.T) {
	for name, c := range map[string]struct {
		next    app
		written string
		results string
	}{
		"a ConfigMap":            {app{setting: "2"}, "config", "a=Restarted a=Updated a=Unchanged b=Restarted b=Updated b=Unchanged"},
		"a Secret":               {app{password: "2"}, "login", "a=Restarted a=Unchanged a=Updated b=Restarted b=Unchanged b=Updated"},
		"together with an image": {app{setting: "2", version: "2"}, "config", "a=Updated a=Updated a=Unchanged b=Updated b=Updated b=Unchanged"},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(app{}.String())
				planning := propagate.PlanOptions{SyncOptions: behindA}
				planning.Set = "shop"
				planned, err := s.Plan(s.Context(), fixture.Resources(s, c.next.String()), planning)
				require.NoError(s, err)

				assert.Equal(s, c.results, s.sync(c.next.String(), behindA))
				assert.Equal(s, []string{"0s a update " + c.written, "0s a update web", "10s b update " + c.written, "10s b update web"}, s.takeLog())
				for i, result := range s.report.Results {
					assert.Equal(s, result.Action, planned.Results[i].Action, "the plan for %s", result)
				}

				s.sync(c.next.String(), behindA)
				assert.Empty(s, s.takeLog(), "the input is the same")
				s.sync(c.next.String(), propagate.SyncOptions{})
				assert.Empty(s, s.takeLog(), "the input is the same without waves too")
				before := s.podTemplate()
				s.restart(propagate.Options{})
				s.sync(c.next.String(), behindA)
				assert.Equal(s, before, s.podTemplate(), "and for a process without records")
			})
		})
	}
}

func TestWhatNoPodReadsRestartsNothing(t *testing.T) {
	const registry = "---\n{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: shop}, stringData: {token: %q}}\n"
	first := app{}.String() + fmt.Sprintf(registry, "1")
	for name, change := range map[string]func(*stage) (next string){
		"waves are added":       func(*stage) string { return first },
		"a pull Secret changes": func(*stage) string { return app{}.String() + fmt.Sprintf(registry, "2") },
		"only labels change": func(*stage) string {
			return strings.NewReplacer("name: config, ", "name: config, labels: {a: b}, ", "name: login, ", "name: login, labels: {a: b}, ").Replace(first)
		},
		"drift is repaired": func(s *stage) string {
			s.patch("a", configRef, `{"data":{"value":"edited"}}`)
			require.NoError(s, s.api("b", configRef).Delete(s.Context(), "config", metav1.DeleteOptions{}))
			return first
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(first)
				s.sync(change(s), behindA)
				assert.True(s, s.report.Done(), s.report)
				assert.NotContains(s, strings.Join(s.takeLog(), ","), "web")
			})
		})
	}
}

func TestAWorkloadDecidesForItselfWhetherItRestarts(t *testing.T) {
	for _, c := range []struct {
		annotations string
		opts        propagate.SyncOptions
		want        string
	}{
		{"", propagate.SyncOptions{}, "a=Unchanged"},
		{"fedsync.io/restart: 'true'", propagate.SyncOptions{}, "a=Restarted"},
		{"fedsync.io/restart: 'true'", propagate.SyncOptions{OmitObjects: true}, "a=Restarted"},
		{"fedsync.io/restart: 'false'", behindA, "a=Unchanged"},
		{"fedsync.io/write: create", behindA, "a=Unchanged"},
		{"fedsync.io/member-fields: /spec/template/metadata", behindA, "a=Unchanged"},
	} {
		onStage(t, "a", func(s *stage) {
			s.install(app{annotations: c.annotations}.String())
			assert.Equal(s, c.want+" a=Updated a=Unchanged", s.sync(app{annotations: c.annotations, setting: "2"}.String(), c.opts), c.annotations)
		})
	}

	_, err := federate.Load(fixture.Objects(t, app{annotations: "fedsync.io/restart: always"}.String()), federate.Options{})
	assert.ErrorContains(t, err, `fedsync.io/restart must be "true" or "false"`)
}

func TestARestartThatWasMissedIsMadeByTheNextProcess(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		s.install(app{}.String())
		s.clusters["a"].Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Name == "web" && request.Writes() {
				return errors.New("the process was killed")
			}
			return serve()
		})
		s.sync(app{password: "2"}.String(), behindA)
		s.clusters["a"].Intercept(s.runWorkloads("a"))
		s.restart(propagate.Options{})

		s.sync(app{password: "2"}.String(), propagate.SyncOptions{Waves: firstIsA, Clusters: []string{"b"}})
		assert.False(s, s.report.Done(), "the canary has not tried it yet")
		s.sync(app{password: "2"}.String(), behindA)
		assert.Equal(s, []string{"0s a update web", "10s b update login", "10s b update web"}, s.takeLog())
	})
}

func TestARestartTellsNothingOfASecretsValues(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(app{}.String())
		seen := map[string]bool{s.podTemplate(): true}
		for _, password := range []string{"1", "2", "1"} {
			s.sync(app{password: password}.String(), behindA)
			seen[s.podTemplate()] = true
		}
		assert.Len(s, seen, 4, "the same value gives another annotation each time")
	})
}

func TestARestartIsReportedOnceAndTakesItsTurn(t *testing.T) {
	onStage(t, "abc", func(s *stage) {
		s.install(app{}.String())
		var told []string
		opts := behindA
		opts.Pacing.MaxInFlight = intstr.FromInt32(1)
		opts.Observe = func(result propagate.Result) {
			if result.Ref == webRef {
				told = append(told, fmt.Sprint(result.Cluster, "=", result.Reason))
			}
		}
		s.sync(app{setting: "2"}.String(), opts)
		assert.Equal(s, []string{"a=Restarted", "b=Restarted", "c=Restarted"}, told)
		assert.Subset(s, s.takeLog(), []string{"20s c update config", "20s c update web"})
	})
}

func TestWavesOfAConfigMapAloneGoByItsWorkload(t *testing.T) {
	withOwnWaves := func(value string) string {
		workload, _, _ := strings.Cut(app{}.String(), "---\n{apiVersion: v1")
		return workload + fmt.Sprintf(`---
{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: config, namespace: shop}, spec: {template: {data: {value: %q}},
  placement: {clusterSelector: {}}, rollout: {waves: [{clusterSelector: {matchLabels: {name: a}}}]}}}`, value)
	}
	onStage(t, "ab", func(s *stage) {
		s.install(withOwnWaves("good"))
		assert.Equal(s, "a=Unhealthy a=Updated b=Unchanged b=WaveWaiting", s.sync(withOwnWaves("fails in ab"), propagate.SyncOptions{Wait: time.Minute}))
	})

	for name, opts := range map[string]propagate.SyncOptions{
		"the workload may be rolled back": {Wait: time.Minute, Rollback: true},
		"the workload takes turns":        {Wait: time.Minute, Pacing: federate.Pacing{MaxInFlight: intstr.FromInt32(2)}},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.install(withOwnWaves("good"))
				before := s.get("b", configRef)
				s.sync(withOwnWaves("fails in ab"), opts)
				assert.Equal(s, before, s.get("b", configRef))
			})
		})
	}
}

func TestDataThatCameAheadOfTheRolloutIsTriedToo(t *testing.T) {
	loginRef := federate.Ref{Kind: "Secret", Namespace: "shop", Name: "login"}
	for name, c := range map[string]struct {
		ahead func(*stage)
		next  app
	}{
		"by hand, in a ConfigMap": {func(s *stage) { s.patch("a", configRef, `{"data":{"value":"2"}}`) }, app{setting: "2"}},
		"by hand, in a Secret":    {func(s *stage) { s.patch("a", loginRef, `{"data":{"password":"Mg=="}}`) }, app{password: "2"}},
		"by a call without waves": {
			func(s *stage) { s.sync(app{password: "2"}.String(), propagate.SyncOptions{Clusters: []string{"a"}}) }, app{password: "2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "ab", func(s *stage) {
				s.sync(app{}.String(), behindA)
				c.ahead(s)
				s.sync(c.next.String(), behindA)
				assert.Subset(s, s.takeLog(), []string{"0s a update web", "10s b update web"})
				s.sync(c.next.String(), behindA)
				assert.Empty(s, s.takeLog())
			})
		})
	}
}

func TestDataThatReturnsAfterAHotfixIsAChange(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(app{setting: "1"}.String(), behindA)
		s.install(app{setting: "hotfix", version: "2"}.String())
		assert.Equal(s, "a=Restarted a=Updated a=Unchanged", s.sync(app{setting: "1", version: "2"}.String(), behindA))
	})
}

func TestAWorkloadWaitsForConfigurationThatComesAfterAnotherObject(t *testing.T) {
	late := func(version string) string {
		return strings.Replace(app{version: version, setting: version}.String(), "name: config, ", "name: config, annotations: {fedsync.io/after: Deployment/schema}, ", 1) +
			strings.Replace(webAt(version), "name: web", "name: schema", 1)
	}
	onStage(t, "a", func(s *stage) {
		s.install(late("1"))
		s.sync(late("2"), behindA)
		assert.Equal(s, []string{"0s a update schema", "10s a update config", "10s a update web"}, s.takeLog())
	})
}

func TestASecretThatAWebhookEditsRestartsNothingInANewProcess(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.clusters["a"].Admit(func(admission fakecluster.Admission) error {
			if admission.Request.Name == "login" {
				tree.Set(admission.Object.Object, "cmVhbA==", "data", "password")
			}
			return nil
		})
		manifest := app{password: "vault:shop/login"}.String()
		s.sync(manifest, behindA)
		before := s.podTemplate()
		s.restart(propagate.Options{})
		s.sync(manifest, behindA)
		assert.Equal(s, before, s.podTemplate())
	})
}
