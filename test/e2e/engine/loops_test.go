package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

const (
	service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: v1}, ports: [{name: a, port: 80}, {name: b, port: 53, protocol: UDP}]}}"
	webhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 5, clientConfig: {caBundle: Cg==, service: {namespace: $NS, name: hook}}}
`
	retainingDeployment = `
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: web}
spec:
  retainReplicas: true
  placement: {clusterSelector: {}}
  template:
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}
`
)

// Each case is a manifest, what a member then does to its last object, an edit
// of the manifest, and the paths whose values must outlive that edit.
var memberActs = map[string]struct {
	manifest    string
	patch       string
	subresource string
	edit        [2]string
	kept        []string
}{
	"defaults and quantities": {manifest: deployment, edit: [2]string{"web:1", "web:2"}},
	"metadata": {
		manifest: configMap, patch: "{metadata: {labels: {theirs: x}, annotations: {theirs: x}, finalizers: [example.com/hold]}}",
		edit: [2]string{`a: "1"`, `a: "9"`}, kept: []string{"/metadata/labels/theirs", "/metadata/annotations/theirs", "/metadata/finalizers"},
	},
	"status": {
		manifest: deployment, patch: "{status: {replicas: 1, observedGeneration: 1}}", subresource: "status",
		edit: [2]string{"web:1", "web:2"}, kept: []string{"/status/replicas"},
	},
	"status without a subresource": {
		manifest: stream(widgetCRD, widget), patch: "{status: {ok: true}}", edit: [2]string{"size: 1", "size: 2"}, kept: []string{"/status/ok"},
	},
	"scale": {
		manifest: deployment, patch: "{spec: {replicas: 7}}", subresource: "scale", edit: [2]string{"web:1", "web:2"}, kept: []string{"/spec/replicas"},
	},
	"scale against retainReplicas": {
		manifest: retainingDeployment, patch: "{spec: {replicas: 7}}", subresource: "scale", edit: [2]string{"web:1", "web:2"}, kept: []string{"/spec/replicas"},
	},
	"retainReplicas unscaled": {manifest: retainingDeployment, edit: [2]string{"web:1", "web:2"}, kept: []string{"/spec/replicas"}},
	"rollout restart": {
		manifest: deployment, patch: "{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}",
		edit: [2]string{"web:1", "web:2"}, kept: []string{"/spec/template/metadata/annotations"},
	},
	"account secrets": {
		manifest: "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, automountServiceAccountToken: true, imagePullSecrets: [{name: ours}]}",
		patch:    "{secrets: [{name: token}], imagePullSecrets: [{name: ours}, {name: theirs}]}",
		edit:     [2]string{"true", "false"}, kept: []string{"/secrets", "/imagePullSecrets"},
	},
	"aggregated rules": {
		manifest: "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: one}}]}}",
		patch:    "{rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}", edit: [2]string{"a: one", "a: two"}, kept: []string{"/rules"},
	},
	"caBundle": {
		manifest: webhook, patch: "[{op: add, path: /webhooks/0/clientConfig/caBundle, value: aW5qZWN0ZWQ=}]",
		edit: [2]string{"timeoutSeconds: 5", "timeoutSeconds: 6"}, kept: []string{"/webhooks/0/clientConfig/caBundle"},
	},
	"bound claim": {
		manifest: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: {v: one}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}",
		patch:    "{spec: {volumeName: disk, storageClassName: fast}}", edit: [2]string{"v: one", "v: two"}, kept: []string{"/spec/volumeName", "/spec/storageClassName"},
	},
	"bound volume": {
		manifest: "{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}",
		patch:    "{spec: {claimRef: {namespace: $NS, name: data, uid: abc}}}", edit: [2]string{"1Gi", "2Gi"}, kept: []string{"/spec/claimRef"},
	},
	"admitted pod": {
		manifest: stream("{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, default: {cpu: 1}}]}}", account, pod),
		patch:    "[{op: add, path: /spec/tolerations/-, value: {key: theirs, operator: Exists}}]",
		edit:     [2]string{"run:1", "run:2"}, kept: []string{"/spec/volumes", "/spec/tolerations", "/spec/containers/0/resources"},
	},
	"job selector": {manifest: job, edit: [2]string{"parallelism: 1", "parallelism: 2"}, kept: []string{"/spec/selector", "/spec/template/metadata/labels"}},
	"service allocations": {
		manifest: service, edit: [2]string{"app: v1", "app: v2"}, kept: []string{"/spec/clusterIP", "/spec/ports", "/spec/healthCheckNodePort"},
	},
	"ingress class": {
		manifest: "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {defaultBackend: {service: {name: one, port: {number: 80}}}}}",
		patch:    "{spec: {ingressClassName: nginx}}", edit: [2]string{"name: one", "name: two"}, kept: []string{"/spec/ingressClassName"},
	},
	"token data": {
		manifest: "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, labels: {v: one}, annotations: {kubernetes.io/service-account.name: robot}}}",
		patch:    "{data: {token: dG9rZW4=}}", edit: [2]string{"v: one", "v: two"}, kept: []string{"/data/token"},
	},
	"stringData": {manifest: "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: one}}", edit: [2]string{"one", "two"}},
}

func at(t *testing.T, obj map[string]any, pointer string) any {
	path, err := tree.ParsePointer(pointer)
	require.NoError(t, err)
	var value any = obj
	for _, key := range path {
		value = tree.Child(value, key)
	}
	return value
}

func TestNoLoops(t *testing.T) {
	t.Parallel()
	for name, act := range memberActs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.sync(act.manifest)
				s.requireQuiet(act.manifest)
				if act.patch != "" {
					s.patch(act.manifest, act.patch, strings.Fields(act.subresource)...)
				}
				s.requireQuiet(act.manifest)
				before := s.get(act.manifest)

				s.opts.Tracker = version.NewMemory()
				for _, result := range s.sync(act.manifest).Results {
					assert.Equal(s, propagate.Unchanged, result.Action, "with its record lost: %v", result)
				}
				assert.Equal(s, before.GetResourceVersion(), s.get(act.manifest).GetResourceVersion())

				edited := strings.Replace(act.manifest, act.edit[0], act.edit[1], 1)
				results := s.sync(edited).Results
				assert.Equal(s, propagate.Updated, results[len(results)-1].Action)
				after := s.get(act.manifest)
				assert.NotEmpty(s, propagate.Diff(before, after).Changes)
				assert.Equal(s, before.GetUID(), after.GetUID())
				for _, pointer := range act.kept {
					require.NotNil(s, at(s.T, before.Object, pointer), pointer)
					assert.Equal(s, at(s.T, before.Object, pointer), at(s.T, after.Object, pointer), pointer)
				}
				s.requireQuiet(edited)
			})
		})
	}
}

func TestScheduledPodIsLeftOnItsNode(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		manifest := stream(account, pod)
		s.sync(manifest)
		api, _ := s.api(members[0], pod)
		binding := fixture.Object(s, "{apiVersion: v1, kind: Binding, metadata: {name: worker}, target: {kind: Node, name: node-1}}")
		_, err := api.Create(s.Context(), binding, metav1.CreateOptions{}, "binding")
		require.NoError(s, err)
		s.requireQuiet(manifest)

		s.sync(strings.Replace(manifest, "run:1", "run:2", 1))
		assert.Equal(s, "node-1", at(s.T, s.get(pod).Object, "/spec/nodeName"))
		s.syncFails(strings.Replace(manifest, ", env: [{name: MODE, value: fast}]", "", 1), propagate.ReasonImmutable)
	})
}

func TestRemovedFromTheTemplate(t *testing.T) {
	t.Parallel()
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: x, b: z}}"
	pullers := "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: ours}]}"
	check := func(s *scene, switchMode bool) {
		s.sync(stream(configMap, secret, pullers))
		s.patch(pullers, "{imagePullSecrets: [{name: ours}, {name: theirs}]}")
		s.opts.ServerSideApply = s.opts.ServerSideApply != switchMode
		s.sync(stream(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: "1"}}`, strings.Replace(secret, ", b: z", "", 1), account))

		copied := s.get(configMap)
		assert.Equal(s, map[string]any{"a": "1"}, copied.Object["data"])
		assert.Equal(s, map[string]string{"fedsync.io/owner": "test"}, copied.GetLabels())
		marker.ClearLastWrite(copied.Object)
		assert.Equal(s, map[string]string{"fedsync.io/object": s.expand("ConfigMap/$NS/settings")}, copied.GetAnnotations())
		assert.Equal(s, map[string]any{"a": "eA=="}, s.get(secret).Object["data"])
		assert.Equal(s, []any{map[string]any{"name": "theirs"}}, s.get(account).Object["imagePullSecrets"])
	}
	inBothModes(t, func(s *scene) { check(s, false) })
	t.Run("after switching from", func(t *testing.T) { inBothModes(t, func(s *scene) { check(s, true) }) })
}

func TestDriftIsRepaired(t *testing.T) {
	t.Parallel()
	role := "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: r}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}"
	labelled := strings.Replace(deployment, "{name: web}", "{name: web, labels: {tier: web}}", 1)
	for name, drift := range map[string]struct{ manifest, patch string }{
		"value":                    {configMap, `{data: {a: drifted}}`},
		"removed key":              {configMap, `{data: {a: null}}`},
		"label":                    {configMap, `{metadata: {labels: {tier: null}}}`},
		"label with a generation":  {labelled, `{metadata: {labels: {tier: db}}}`},
		"annotation":               {configMap, `{metadata: {annotations: {note: bye}}}`},
		"image":                    {deployment, `[{op: replace, path: /spec/template/spec/containers/0/image, value: evil}]`},
		"item in an atomic list":   {role, `[{op: add, path: /rules/-, value: {apiGroups: [''], resources: [secrets], verbs: [get]}}]`},
		"key in an atomic map":     {service, `{spec: {selector: {extra: x}}}`},
		"secret value":             {"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: x}}", `{data: {a: eQ==}}`},
		"field of a custom object": {stream(widgetCRD, widget), `{spec: {size: 5}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.sync(drift.manifest)
				want := s.get(drift.manifest)
				if name == "key in an atomic map" {
					s.edit(drift.manifest, drift.patch) // A program's would stay.
				} else {
					s.patch(drift.manifest, drift.patch)
				}
				s.sync(drift.manifest)
				assert.Equal(s, want.Object["data"], s.get(drift.manifest).Object["data"])
				assert.Empty(s, propagate.Diff(want, s.get(drift.manifest)).Unified)
				s.requireQuiet(drift.manifest)
			})
		})
	}
}

func TestDeletedAndRecreatedCopyIsRepaired(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(deployment)
		s.remove(deployment)
		assert.Equal(s, []string{"Created"}, summary(s.sync(deployment)))

		// Restored from a backup: same markers, same generation, other content.
		backup := s.get(deployment)
		s.remove(deployment)
		backup.SetResourceVersion("")
		tree.Maps(backup.Object, "spec", "template", "spec", "containers")[0]["image"] = "web:0"
		api, _ := s.api(members[0], deployment)
		_, err := api.Create(s.Context(), backup, metav1.CreateOptions{})
		require.NoError(s, err)
		assert.Equal(s, []string{"Updated"}, summary(s.sync(deployment)))
		assert.Equal(s, "web:1", at(s.T, s.get(deployment).Object, "/spec/template/spec/containers/0/image"))
	})
}

func TestFieldsOfOthers(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(deployment)
		s.patch(deployment, `[{op: add, path: /spec/template/spec/containers/0, value: {name: sidecar, image: proxy}}, {op: add, path: /spec/minReadySeconds, value: 5}]`)
		s.requireQuiet(deployment)
		s.sync(strings.Replace(deployment, "web:1", "web:2", 1))
		assert.Len(s, at(s.T, s.get(deployment).Object, "/spec/template/spec/containers"), 2)
	})
}

func TestReplicasOutliveLeavingTheTemplate(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(deployment + "  replicas: 4\n")
		s.sync(strings.Replace(deployment, "web:1", "web:2", 1))
		assert.EqualValues(s, 4, at(s.T, s.get(deployment).Object, "/spec/replicas"))
	})
}

func TestServiceChangesType(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(service)
		for _, spec := range []string{"{ports: [{name: a, port: 80}]}", "{type: ExternalName, externalName: example.com}", "{type: NodePort, ports: [{port: 81}]}"} {
			manifest := "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: " + spec + "}"
			assert.Equal(s, []string{"Updated"}, summary(s.sync(manifest)))
			s.requireQuiet(manifest)
		}
	})
}

func TestJobWithTTLRunsOnce(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		manifest := job + "  ttlSecondsAfterFinished: 10\n"
		api, _ := s.api(members[0], job)
		cleanUp := func() {
			require.NoError(s, api.Delete(s.Context(), "once", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
		}
		s.sync(manifest)
		cleanUp()
		assert.Equal(s, []string{"Skipped/Vanished"}, summary(s.sync(manifest)), "nobody saw it succeed")

		manifest = strings.Replace(manifest, "run:1", "run:2", 1)
		assert.Equal(s, []string{"Created"}, summary(s.sync(manifest)))
		s.patch(job, `{status: {startTime: "2020-01-02T03:04:05Z", completionTime: "2020-01-02T03:04:06Z", succeeded: 1,
			conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}}`, "status")
		s.requireQuiet(manifest)
		cleanUp()
		assert.Equal(s, []string{"Skipped/Expired"}, summary(s.sync(manifest)))
	})
}

func TestChangeThatRulesOutADefault(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(deployment)
		changed := deployment + "  strategy: {type: Recreate}\n"
		assert.Equal(s, []string{"Updated"}, summary(s.sync(changed)))
		s.requireQuiet(changed)
		s.sync(deployment)
		assert.Equal(s, "RollingUpdate", at(s.T, s.get(deployment).Object, "/spec/strategy/type"))
	})
}

func TestKeyThatKubeFedWroteCanBeRemoved(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.KubeFed = true
		s.create(strings.Replace(configMap, "tier: web", "tier: web, kubefed.io/managed: 'true'", 1))
		s.sync(configMap)
		s.sync(strings.Replace(configMap, `, b: "2"`, "", 1))
		assert.Equal(s, map[string]any{"a": "1"}, s.get(configMap).Object["data"])
	})
}
