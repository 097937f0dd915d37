package merge_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const (
	configMap  = "apiVersion: v1, kind: ConfigMap, "
	service    = "apiVersion: v1, kind: Service, "
	deployment = "apiVersion: apps/v1, kind: Deployment, "
)

func object(t *testing.T, content string) *unstructured.Unstructured {
	t.Helper()
	return fixture.Object(t, "{"+content+"}")
}

func withoutNote(obj *unstructured.Unstructured) *unstructured.Unstructured {
	marker.Declared{}.WriteTo(obj.Object)
	tree.DeleteIfEmpty(obj.Object, "metadata", "annotations")
	return obj
}

func TestMetadataIsSharedWithTheMember(t *testing.T) {
	for name, c := range map[string]struct{ desired, live, want string }{
		"the write is conditional": {"name: a", "name: a, uid: u, resourceVersion: '1', managedFields: [{}]", "name: a, uid: u, resourceVersion: '1'"},
		"the template's keys win":  {"labels: {a: new}", "labels: {a: old, theirs: b}, annotations: {theirs: b}", "labels: {a: new, theirs: b}, annotations: {theirs: b}"},
		"lists are joined": {
			"finalizers: [ours], ownerReferences: [{uid: a, name: new}]", "finalizers: [theirs], ownerReferences: [{uid: b}, {uid: a, name: old}]",
			"finalizers: [theirs, ours], ownerReferences: [{uid: b}, {uid: a, name: new}]",
		},
		"what the template has dropped goes": {
			"name: a",
			`labels: {old: a, theirs: b}, finalizers: [old], ownerReferences: [{uid: old}], annotations: {old: a,
				fedsync.io/declared: '{"labels":["old"],"annotations":["old"],"finalizers":["old"],"ownerReferences":["old"]}'}`,
			"name: a, labels: {theirs: b}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(metadata string) *unstructured.Unstructured {
				return object(t, configMap+"metadata: {"+metadata+"}")
			}
			assert.Equal(t, with(c.want), withoutNote(merge.Replacement(with(c.desired), with(c.live), merge.Policy{})))
		})
	}
}

func TestAnInstallersKeysGoUnlessTheyProtectTheCopy(t *testing.T) {
	live := object(t, configMap+`metadata: {labels: {chart: a, theirs: b}, annotations: {helm.sh/resource-policy: keep}, managedFields: [
		{manager: helm, fieldsV1: {f:metadata: {f:labels: {f:chart: {}}, f:annotations: {f:helm.sh/resource-policy: {}}}}}]}`)
	merged := merge.Replacement(object(t, configMap), live, merge.Policy{Owners: managed.Of(live.Object).AfterInstallers(nil)})
	assert.Equal(t, object(t, configMap+"metadata: {labels: {theirs: b}, annotations: {helm.sh/resource-policy: keep}}"), merged)
}

func TestTheBodyIsTheTemplatesUnlessRetained(t *testing.T) {
	const data = "data: {a: theirs, b: theirs}"
	const memberFields = "metadata: {annotations: {fedsync.io/member-fields: '/data/a, /data/c'}}, "
	ports := func(nodePort string) string {
		return "spec: {type: NodePort, ports: [{port: 80, nodePort: " + nodePort + "}]}"
	}
	both := [][]string{{"data", "a"}, {"data", "b"}}
	dropB := []func(merged, live *unstructured.Unstructured){func(merged, _ *unstructured.Unstructured) { tree.Delete(merged.Object, "data", "b") }}
	for name, c := range map[string]struct {
		kind, desired, live, want string
		policy                    merge.Policy
	}{
		"by default":                   {configMap, "data: {a: ours}", data, "data: {a: ours}", merge.Policy{}},
		"paths fill gaps only":         {configMap, "data: {a: ours}", data, "data: {a: ours, b: theirs}", merge.Policy{Paths: both}},
		"functions run last":           {configMap, "data: {a: ours}", data, "data: {a: ours}", merge.Policy{Paths: both, Funcs: dropB}},
		"member fields, even absent":   {configMap, memberFields + "data: {a: ours, b: ours, c: ours}", data, "data: {a: theirs, b: ours}", merge.Policy{}},
		"omitted replicas":             {deployment, "spec: {}", "spec: {replicas: 5}", "spec: {replicas: 5}", merge.Policy{}},
		"declared replicas":            {deployment, "spec: {replicas: 1}", "spec: {replicas: 5}", "spec: {replicas: 1}", merge.Policy{}},
		"declared replicas, retained":  {deployment, "spec: {replicas: 1}", "spec: {replicas: 5}", "spec: {replicas: 5}", merge.Policy{Replicas: true}},
		"declared node port":           {service, ports("31000"), ports("30080"), ports("31000"), merge.Policy{}},
		"declared node port, retained": {service, ports("31000"), ports("30080"), ports("30080"), merge.Policy{NodePorts: true}},
	} {
		t.Run(name, func(t *testing.T) {
			merged := merge.Replacement(object(t, c.kind+c.desired), object(t, c.kind+c.live), c.policy)
			assert.Equal(t, object(t, c.kind+c.want).Object, tree.Without(merged.Object, "metadata"))
		})
	}
}

func TestTheCopyNotesWhatTheTemplateDeclared(t *testing.T) {
	pod := object(t, "apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}")
	job := object(t, "apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {}}}")
	for name, c := range map[string]struct {
		desired *unstructured.Unstructured
		want    marker.Declared
	}{
		"metadata": {
			object(t, configMap+"metadata: {labels: {b: x, a: x}, annotations: {c: x}, finalizers: [d], ownerReferences: [{uid: e}]}"),
			marker.Declared{Labels: []string{"a", "b"}, Annotations: []string{"c"}, Finalizers: []string{"d"}, OwnerReferences: []string{"e"}},
		},
		"an account's Secrets": {
			object(t, "apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: a}], imagePullSecrets: [{name: b}]"),
			marker.Declared{Secrets: []string{"a"}, ImagePullSecrets: []string{"b"}},
		},
		"a Pod's spec":     {pod, marker.Declared{PodSpec: fields.PodSpecDigest(pod.Object)}},
		"a Job's template": {job, marker.Declared{PodSpec: fields.JobTemplateDigest(job.Object)}},
	} {
		t.Run(name, func(t *testing.T) {
			created := merge.Replacement(c.desired, nil, merge.Policy{})
			assert.Equal(t, c.want, marker.DeclaredOn(created.Object))
			assert.Equal(t, c.desired, withoutNote(created))
		})
	}
}

func TestTheNoteOfTheLastWriteIsCarriedOver(t *testing.T) {
	live := object(t, configMap+`metadata: {annotations: {fedsync.io/declared: '{"labels":["old"],"digest":"d"}'}}`)
	merged := merge.Replacement(object(t, configMap), live, merge.Policy{})
	assert.Equal(t, marker.Declared{LastWrite: marker.LastWrite{Digest: "d"}}, marker.DeclaredOn(merged.Object))
}

func TestReplacementSharesNothingWithItsArguments(t *testing.T) {
	desired := object(t, deployment+"spec: {selector: {a: b}}")
	live := object(t, deployment+"metadata: {ownerReferences: [{uid: a}]}, status: {ready: 1}")
	desiredBefore, liveBefore := desired.DeepCopy(), live.DeepCopy()
	merged := merge.Replacement(desired, live, merge.Policy{}).Object
	clear(tree.Map(merged, "spec", "selector"))
	clear(tree.Map(merged, "status"))
	clear(tree.Maps(merged, "metadata", "ownerReferences")[0])
	assert.Equal(t, desiredBefore, desired)
	assert.Equal(t, liveBefore, live)
}

func TestPrepareReturnsANormalizedCopy(t *testing.T) {
	const secret = "apiVersion: v1, kind: Secret, "
	template := object(t, secret+"metadata: {name: a, uid: u}")
	template.Object["stringData"] = map[string]string{"a": "new"}
	desired, err := merge.Prepare(template)
	require.NoError(t, err)
	assert.Equal(t, object(t, secret+"metadata: {name: a}, data: {a: bmV3}"), desired)
	assert.EqualValues(t, "u", template.GetUID())
}

func TestPrepareRefuses(t *testing.T) {
	for want, template := range map[string]*unstructured.Unstructured{
		"cannot be written as JSON": {Object: map[string]any{"a": func() {}}},
		"did you mean":              object(t, configMap+"metadata: {annotations: {fedsync.io/kep: 'true'}}"),
		"is not base64":             object(t, "apiVersion: v1, kind: Secret, data: {a: '!'}"),
	} {
		_, err := merge.Prepare(template)
		assert.ErrorContains(t, err, want)
	}
}
