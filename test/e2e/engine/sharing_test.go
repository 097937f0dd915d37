package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/propagate"
)

// withAndWithoutRecords runs test in both modes, each with a tracker and with none.
func withAndWithoutRecords(t *testing.T, test func(s *scene)) {
	t.Run("records", func(t *testing.T) {
		t.Parallel()
		inBothModes(t, test)
	})
	t.Run("no records", func(t *testing.T) {
		t.Parallel()
		inBothModes(t, func(s *scene) {
			s.opts.Tracker = nil
			test(s)
		})
	})
}

// annotated gives a manifest's first object annotations, which are the inside of a YAML map.
func annotated(manifest, annotations string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {"+annotations+"}, ", 1)
}

func warningsOf(t *testing.T, report propagate.Report) string {
	encoded, err := json.Marshal(report.Results[0])
	require.NoError(t, err)
	var result struct{ Warnings []string }
	require.NoError(t, json.Unmarshal(encoded, &result))
	return strings.Join(result.Warnings, "\n")
}

const (
	claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

	emptyWebhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{
		name: check.example.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: check, namespace: default}},
		namespaceSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}}]}`
	addTerm = `{op: add, path: /webhooks/0/namespaceSelector/matchExpressions/-, value: {key: control-plane, operator: NotIn, values: ["true"]}}`
)

func TestWhatOthersFillInStays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ manifest, patch, pointer string }{
		"Secret": {"{apiVersion: v1, kind: Secret, metadata: {name: it}}", "{data: {tls.key: eA==}}", "/data"},
		"TLS Secret": {"{apiVersion: v1, kind: Secret, metadata: {name: it}, type: kubernetes.io/tls, data: {tls.crt: '', tls.key: ''}}",
			"{data: {tls.key: eA==, ca.crt: eA==}}", "/data"},
		"ConfigMap": {"{apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: {}}", "{data: {ca.crt: x}}", "/data"},
		"Lease":     {"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: it}}", "{spec: {holderIdentity: x}}", "/spec"},
		"webhook": {emptyWebhook, `[` + addTerm + `, {op: add, path: /webhooks/0/clientConfig/service/path, value: /check},
			{op: add, path: /webhooks/0/rules, value: [{apiGroups: [none.example.com], apiVersions: [v1], operations: [CREATE], resources: [x]}]}]`, "/webhooks"},
		"volume": {`{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /x}}}`,
			"{spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]}}}}", "/spec"},
		"claim":   {claim, "{spec: {volumeAttributesClassName: fast, resources: {requests: {storage: 5Gi}}}}", "/spec"},
		"Job":     {job, "{spec: {suspend: true}}", "/spec"},
		"Service": {service, "{spec: {loadBalancerIP: 192.0.2.7}}", "/spec"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutRecords(t, func(s *scene) {
				s.sync(c.manifest)
				if c.manifest == claim {
					s.install("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.com/disk, allowVolumeExpansion: true}")
					s.patch(claim, "{status: {phase: Bound}}", "status")
					api, _ := s.api(members[0], claim)
					eventually(s.T, func(c *assert.CollectT) {
						_, err := api.Patch(s.Context(), "data", types.MergePatchType, []byte(`{"spec":{"resources":{"requests":{"storage":"2Gi"}}}}`), metav1.PatchOptions{})
						assert.NoError(c, err)
					})
				}
				s.patch(c.manifest, c.patch)
				want := at(s.T, s.get(c.manifest).Object, c.pointer)
				s.requireQuiet(c.manifest)
				for _, revision := range []string{"a: one", "a: two"} {
					assert.Equal(s, []string{"Updated"}, summary(s.sync(annotated(c.manifest, revision))))
					assert.Equal(s, want, at(s.T, s.get(c.manifest).Object, c.pointer))
					s.requireQuiet(annotated(c.manifest, revision))
				}
			})
		})
	}
}

func TestWhatWeOnceWroteStillLeaves(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		const empty = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it}}"
		s.sync(stream(strings.Replace(empty, "}}", "}, data: {ours: x}}", 1), job+"  suspend: true\n", emptyWebhook))
		s.patch(empty, "{data: {theirs: x}}")
		s.patch(emptyWebhook, "["+addTerm+"]")

		next := stream(empty, job, strings.Replace(emptyWebhook, "key: skip", "key: exempt", 1))
		s.sync(next)
		assert.Equal(s, map[string]any{"theirs": "x"}, s.get(empty).Object["data"])
		assert.Equal(s, false, at(s.T, s.get(job).Object, "/spec/suspend"))
		terms := at(s.T, s.get(emptyWebhook).Object, "/webhooks/0/namespaceSelector/matchExpressions")
		assert.Equal(s, []any{
			map[string]any{"key": "control-plane", "operator": "NotIn", "values": []any{"true"}},
			map[string]any{"key": "exempt", "operator": "DoesNotExist"},
		}, terms)
		s.requireQuiet(next)
	})
}

func TestReplaceWarnsOfWhatItRemoves(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.sync(deployment)
	s.edit(deployment, `[{op: add, path: /spec/template/spec/containers/0, value: {name: proxy, image: proxy}}, {op: add, path: /spec/minReadySeconds, value: 5}]`)
	plan, err := s.dispatcher().Plan(t.Context(), s.load(deployment), propagate.PlanOptions{DryRun: true})
	require.NoError(t, err)
	for _, report := range []propagate.Report{plan, s.sync(deployment)} {
		assert.Contains(t, warningsOf(t, report), `loses /spec/minReadySeconds, /spec/template/spec/containers/[name=proxy], which "kubectl-edit" wrote`)
		assert.Contains(t, warningsOf(t, report), "fedsync.io/member-fields")
	}
	assert.Empty(t, warningsOf(t, s.sync(strings.Replace(deployment, "web:1", "web:2", 1))))
}

func TestWritePolicy(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		version := func(write, value string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + write + ", annotations: {fedsync.io/write: " + write + "}}, data: {a: " + value + "}}"
		}
		for write, want := range map[string]map[string]any{
			"replace": {"a": "two"}, "apply": {"a": "two", "theirs": "x"}, "create": {"a": "one", "theirs": "x"},
		} {
			s.sync(version(write, "one"))
			s.patch(version(write, "one"), "{data: {theirs: x}}")
			s.sync(version(write, "two"))
			assert.Equal(s, want, s.get(version(write, "two")).Object["data"], write)
			s.requireQuiet(version(write, "two"))
		}
		s.remove(version("create", "one"))
		assert.Equal(s, []string{"Created"}, summary(s.sync(version("create", "two"))))

		s.remove(version("create", "one"))
		s.create(version("create", "local"))
		assert.Equal(s, []string{"Unchanged/Shared"}, summary(s.sync(version("create", "two"))))
	})
}

func TestMemberFields(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		const containers = "/spec/template/spec/containers"
		manifest := annotated(deployment, `note: ours, fedsync.io/member-fields: "/spec/replicas, /metadata/annotations/note,`+
			containers+`/*/resources, `+containers+`/[name=proxy]"`) + "  replicas: 2\n"
		s.sync(manifest)
		assert.EqualValues(s, 2, at(s.T, s.get(manifest).Object, "/spec/replicas"))
		s.patch(manifest, `[{op: replace, path: /spec/replicas, value: 9}, {op: replace, path: /metadata/annotations/note, value: theirs},
			{op: remove, path: `+containers+`/0/resources/requests/cpu}, {op: add, path: `+containers+`/0, value: {name: proxy, image: proxy}}]`)
		s.requireQuiet(manifest)

		next := strings.NewReplacer("web:1", "web:2", "replicas: 2", "replicas: 3").Replace(manifest)
		s.sync(next)
		for pointer, want := range map[string]any{
			"/spec/replicas": int64(9), "/metadata/annotations/note": "theirs", containers + "/0/name": "proxy",
			containers + "/1/image": "web:2", containers + "/1/resources/requests": map[string]any{"memory": "1Gi"},
		} {
			assert.Equal(s, want, at(s.T, s.get(manifest).Object, pointer), pointer)
		}
		s.requireQuiet(next)
	})
}

func TestRetainTakesSelectors(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.Retain = []propagate.Retention{{Kind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Paths: []string{"/spec/template/spec/containers/*/env"}}}
	s.sync(deployment)
	s.patch(deployment, "[{op: add, path: /spec/template/spec/containers/0/env, value: [{name: INJECTED}]}]")
	s.requireQuiet(deployment)
	s.sync(strings.Replace(deployment, "web:1", "web:2", 1))
	assert.Equal(t, "INJECTED", at(t, s.get(deployment).Object, "/spec/template/spec/containers/0/env/0/name"))
}

func TestWhatWeReleasedWeTakeBack(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		containers := stream(ownNamespace, widgetCRD, annotated(account, "fedsync.io/keep: 'true'"))
		s.sync(containers)
		s.syncWith(s.loadPlaced(nowhere, containers), propagate.SyncOptions{})
		changed := strings.Replace(containers, "-own}", "-own, labels: {a: b}}", 1)

		s.opts.Owner = "rival"
		s.syncFails(changed, propagate.ReasonNotOwned)
		s.opts.Owner = "test"
		assert.Equal(s, []string{"Updated/Adopted", "Updated/Adopted", "Updated/Adopted"}, summary(s.sync(changed)))
		assert.NotContains(s, s.get(widgetCRD).GetAnnotations(), "fedsync.io/released")
		s.requireQuiet(changed)

		s.delete(changed, propagate.DeleteOptions{Release: true})
		s.syncFails(widgetCRD, propagate.ReasonNotOwned)
	})
}

func TestTakeoverFromKubeFedChangesNoPort(t *testing.T) {
	t.Parallel()
	// A server gives other Services ports from 30086 up, while any of those are free.
	var scenes atomic.Int64
	withAndWithoutRecords(t, func(s *scene) {
		pinned := func(first int) string {
			return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, externalTrafficPolicy: Local,
				healthCheckNodePort: %d, ports: [{port: 80, nodePort: %d}]}}`, first, first+1)
		}
		ports := 30010 + 10*int(scenes.Add(1))
		s.opts.KubeFed = true
		want := s.create(strings.Replace(pinned(ports), "name: web", "name: web, labels: {kubefed.io/managed: 'true'}", 1)).Object["spec"]
		defer s.remove(pinned(ports))
		assert.Contains(s, warningsOf(s.T, s.sync(pinned(ports+2))), "keeps the node ports")
		s.requireQuiet(pinned(ports + 2))
		s.sync(annotated(pinned(ports+2), "a: b"))
		assert.Equal(s, want, s.get(pinned(ports)).Object["spec"])

		s.sync(strings.Replace(pinned(ports), fmt.Sprint(ports+1), fmt.Sprint(ports+5), 1))
		assert.EqualValues(s, ports+5, at(s.T, s.get(pinned(ports)).Object, "/spec/ports/0/nodePort"))
	})
}

func TestOverrideMayChangeTheVersion(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		const scaler = `{apiVersion: types.kubefed.io/v1beta1, kind: FederatedHorizontalPodAutoscaler, metadata: {name: web}, spec: {
			placement: {clusterSelector: {}}, template: {spec: {maxReplicas: 3, scaleTargetRef: {kind: Deployment, name: web, apiVersion: apps/v1}}},
			overrides: [{clusterName: m1, clusterOverrides: [{path: /apiVersion, value: autoscaling/v1}]}]}}`
		s.servers = members[:2]
		report := s.sync(scaler)
		assert.Equal(s, "autoscaling/v1", report.Results[0].Object.GetAPIVersion())
		assert.Equal(s, "autoscaling/v2", report.Results[1].Object.GetAPIVersion())
		s.requireQuiet(scaler)
		assert.Equal(s, []string{"Deleted", "Deleted"}, summary(s.delete(scaler, propagate.DeleteOptions{})))
	})
}
