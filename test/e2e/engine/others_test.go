package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
)

const (
	login     = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: admin}}"
	selecting = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web, tier: front}, ports: [{port: 80}]}}"
	podSpec   = "/spec/template/spec"
)

// at returns the value at a pointer in the copy, as JSON.
func (s *scene) at(manifest, pointer string) string {
	path, err := tree.ParsePointer(pointer)
	require.NoError(s, err)
	var value any = s.get(manifest).Object
	for _, segment := range path {
		value = tree.Child(value, segment)
	}
	encoded, err := json.Marshal(value)
	require.NoError(s, err)
	return string(encoded)
}

func TestWhatAProgramAddsStays(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		all := stream(login, selecting, deployment)
		s.sync(all)
		s.patch(login, "{data: {generated: a2V5}}")
		s.patch(selecting, "{spec: {selector: {track: stable}}}")
		s.patch(deployment, "{spec: {revisionHistoryLimit: 3, template: {metadata: {annotations: {checksum: abc}}}}}")
		s.patch(deployment, "[{op: add, path: "+podSpec+"/containers/0/env, value: [{name: AGENT, value: a}]}]")
		s.requireQuiet(all)

		// The second change finds the whole selector to be ours.
		for _, version := range []string{"2", "3"} {
			next := strings.NewReplacer("admin", "admin"+version, "tier: front", "v: v"+version, "web:1", "web:"+version).Replace(all)
			s.sync(next)
			s.requireQuiet(next)
			assert.Equal(s, `"a2V5"`, s.at(login, "/data/generated"))
			assert.JSONEq(s, `{"app":"web","track":"stable","v":"v`+version+`"}`, s.at(selecting, "/spec/selector"))
			assert.Equal(s, `"abc"`, s.at(deployment, "/spec/template/metadata/annotations/checksum"))
			assert.Equal(s, `"a"`, s.at(deployment, podSpec+"/containers/0/env/0/value"))
			assert.Equal(s, "3", s.at(deployment, "/spec/revisionHistoryLimit"))
		}
	})
}

func TestAPersonsKeyInASelectorGoesWithAWarning(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.sync(selecting)
	s.edit(selecting, "{spec: {selector: {debug: me}}}")
	assert.Contains(s, warningsOf(t, s.sync(selecting)), `it loses /spec/selector/debug, which "kubectl-edit" wrote`)
	assert.JSONEq(s, `{"app":"web","tier":"front"}`, s.at(selecting, "/spec/selector"))
}

func TestAProgramsValueYieldsWhereItIsInTheTemplatesWay(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		probed := strings.Replace(deployment, `image: "web:1",`, `image: "web:1", livenessProbe: {tcpSocket: {port: 80}},`, 1)
		s.sync(probed)
		s.patch(deployment, "{spec: {minReadySeconds: 5, strategy: {rollingUpdate: {maxSurge: 3}}}}")
		s.patch(deployment, "[{op: replace, path: "+podSpec+"/containers/0/livenessProbe/timeoutSeconds, value: 9}]")

		s.syncAsPlanned(deployment + "  strategy: {type: Recreate}")
		assert.JSONEq(s, `{"type":"Recreate"}`, s.at(deployment, "/spec/strategy"))
		assert.Equal(s, "null", s.at(deployment, podSpec+"/containers/0/livenessProbe"))
		assert.Equal(s, "5", s.at(deployment, "/spec/minReadySeconds"))
	})
}

func TestAProgramsValueOutlastsARecreate(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(deployment)
		s.patch(deployment, "{spec: {minReadySeconds: 5}}")
		next := strings.ReplaceAll(deployment, "app: web", "app: next")
		require.Equal(s, []string{"Updated/Recreated"}, summary(s.sync(next)))
		s.sync(strings.Replace(next, "web:1", "web:2", 1))
		assert.Equal(s, "5", s.at(deployment, "/spec/minReadySeconds"))
	})
}

func TestACustomResourceKeepsItsScale(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		s.knowWidgets()
		scalable := strings.Replace(widgetCRD, "    schema:", "    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}\n    schema:", 1)
		unsized := strings.Replace(widget, "size: 1", "colour: blue", 1)
		s.sync(stream(scalable, unsized))
		s.patch(unsized, "{spec: {replicas: 12}}", "scale")
		s.requireQuiet(unsized)
		s.syncAsPlanned(strings.Replace(unsized, "blue", "green", 1))
		assert.Equal(s, "12", s.at(unsized, "/spec/size"))
	})
}

func TestARetainedFieldThatWeWroteLeavesWithTheTemplate(t *testing.T) {
	t.Parallel()
	const ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}"
	restarted := strings.Replace(deployment, "metadata: {labels", "metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}, labels", 1)
	withAndWithoutRecords(t, func(s *scene) {
		s.sync(stream(ingress, deployment))
		s.sync(stream(strings.Replace(ingress, "spec: {", "spec: {ingressClassName: old, ", 1), restarted))
		s.syncAsPlanned(ingress)
		s.syncAsPlanned(deployment)
		assert.Equal(s, "null", s.at(ingress, "/spec/ingressClassName"))
		assert.Equal(s, "null", s.at(deployment, "/spec/template/metadata/annotations"))
	})
}

func TestOurValuesLeaveAfterOurEntryIsFolded(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"ConfigMap", "Secret"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			withAndWithoutRecords(t, func(s *scene) {
				empty := "{apiVersion: v1, kind: " + kind + ", metadata: {name: it}}"
				filled := strings.Replace(empty, "}}", "}, data: {ours: AAAA}}", 1)
				s.sync(filled)
				for i := range 11 {
					s.patchAs(fmt.Sprint("writer-", i), members[0], empty, fmt.Sprintf("{data: {key%d: AAAA}}", i))
				}
				s.requireQuiet(filled)
				s.syncAsPlanned(empty)
				assert.NotContains(s, s.get(empty).Object["data"], "ours")
				assert.Len(s, s.get(empty).Object["data"], 11)
			})
		})
	}
}

func TestACRDThatDropsAStoredVersionIsInvalid(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(widgetCRD)
		failure := s.syncFails(strings.Replace(widgetCRD, "name: v1", "name: v2", 1), propagate.ReasonInvalid)
		assert.Contains(s, failure.Error(), "migrate the stored objects")
		assert.NotContains(s, failure.Error(), "delete")
	})
}

func TestAdoptingFromHelmSaysHowToOutliveAnUninstall(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.create(strings.Replace(configMap, "note: hi", "meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: apps", 1))
	s.opts.Adopt = propagate.AdoptUnowned
	assert.Contains(s, warningsOf(t, s.sync(configMap)), "kubectl delete secret -n apps -l owner=helm,name=shop")
}

func TestAdoptionKeepsAPersonsKeysOfASecret(t *testing.T) {
	t.Parallel()
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {" + data + "}}"
	}
	inBothModes(t, func(s *scene) {
		s.create(secret(""))
		s.patchAs("kubectl-create", members[0], secret(""), "{stringData: {declared: a, token: b}}")
		s.opts.Adopt, s.set = propagate.AdoptAny, "first"
		s.sync(secret("declared: a"))
		s.requireQuiet(secret("declared: a"))

		s.patchAs("kubectl-client-side-apply", members[0], secret(""), "{stringData: {applied: c}}")
		s.set = "second"
		s.sync(secret("declared: a"))
		s.sync(secret("other: d"))
		assert.Equal(s, map[string]any{"token": "Yg==", "applied": "Yw==", "other": "ZA=="}, s.get(secret("")).Object["data"])
	})
}
