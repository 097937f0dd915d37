package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
)

const elaborate = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: web}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: false
      volumes: [{name: scratch, emptyDir: {}}]
      initContainers: [{name: first, image: init}, {name: second, image: init}]
      containers:
      - name: web
        image: web:1
        args: [--serve]
        env: [{name: MODE, value: fast}, {name: BLANK, value: ""}]
        ports: [{containerPort: 80}]
        resources: {requests: {cpu: 0.5}}
        securityContext: {allowPrivilegeEscalation: false}
        volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: false}]
`

func TestDriftIsRepairedWithoutARecord(t *testing.T) {
	t.Parallel()
	const web = "/spec/template/spec/containers/0"
	patch := func(operations string) func(*scene) {
		return func(s *scene) { s.patch(elaborate, "["+operations+"]") }
	}
	for name, drift := range map[string]func(*scene){
		"changed value":     patch("{op: replace, path: " + web + "/image, value: evil}"),
		"changed quantity":  patch("{op: replace, path: " + web + "/resources/requests/cpu, value: '2'}"),
		"removed field":     patch("{op: remove, path: " + web + "/args}"),
		"removed false":     patch("{op: remove, path: " + web + "/securityContext/allowPrivilegeEscalation}"),
		"emptied map":       patch("{op: remove, path: " + web + "/resources/requests}"),
		"removed item":      patch("{op: remove, path: " + web + "/env/0}"),
		"added item":        patch("{op: add, path: " + web + "/args/-, value: --debug}"),
		"moved item":        patch("{op: move, from: /spec/template/spec/initContainers/1, path: /spec/template/spec/initContainers/0}"),
		"omitted false":     patch("{op: add, path: " + web + "/volumeMounts/0/readOnly, value: true}"),
		"changed label":     patch("{op: replace, path: /metadata/labels/tier, value: db}"),
		"wiped and changed": patch("{op: replace, path: /metadata/managedFields, value: [{}]}, {op: replace, path: " + web + "/image, value: evil}"),
		"restored from afar": func(s *scene) {
			backup := s.get(elaborate)
			s.remove(elaborate)
			backup.SetResourceVersion("")
			tree.Maps(backup.Object, "spec", "template", "spec", "containers")[0]["image"] = "web:0"
			api, _ := s.api(members[0], elaborate)
			_, err := api.Create(s.Context(), backup, metav1.CreateOptions{FieldManager: "restore"})
			require.NoError(s, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.opts.Tracker = nil
				s.sync(elaborate)
				s.requireQuiet(elaborate)
				want := s.get(elaborate)
				drift(s)
				assert.Equal(s, []string{"Updated"}, summary(s.sync(elaborate)))
				assert.Empty(s, propagate.Diff(want, s.get(elaborate)).Unified)
				// Under Replace a server does not start tracking again, so one witness stays missing.
				if s.opts.ServerSideApply || !strings.HasPrefix(name, "wiped") {
					s.requireQuiet(elaborate)
				}
			})
		})
	}
}

func TestReplaceRemovesAdditionsWithoutARecord(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.Tracker = nil
	s.sync(elaborate)
	want := s.get(elaborate)
	for _, addition := range []string{
		"{op: add, path: /spec/template/spec/containers/0/env/-, value: {name: DEBUG}}",
		"{op: add, path: /spec/template/spec/containers/0/securityContext/runAsUser, value: 0}",
		"{op: replace, path: /spec/revisionHistoryLimit, value: 1}",
	} {
		s.edit(elaborate, "["+addition+"]")
		s.sync(elaborate)
		assert.Empty(t, propagate.Diff(want, s.get(elaborate)).Unified)
		s.requireQuiet(elaborate)
	}
}

func TestAdmissionCausesNoWriteWithoutARecord(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Tracker = nil
		s.mutateOnCreation(`[{"op":"add","path":"/spec/template/metadata/annotations","value":{"stamp":"777"}},
			{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/web:1"},
			{"op":"add","path":"/spec/template/spec/containers/0","value":{"name":"proxy","image":"proxy"}}]`, elaborate, "777")
		manifest := stream(elaborate, "{apiVersion: v1, kind: Secret, metadata: {name: unset}, data: {password: null}}")
		s.sync(manifest)
		s.requireQuiet(manifest)
	})
}

func TestAdoptedCopyConvergesWithoutARecord(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Tracker, s.opts.Adopt = nil, propagate.AdoptUnowned
		s.create(elaborate)
		s.sync(elaborate)
		s.requireQuiet(elaborate)
	})
}

func TestSecretCarriesNoDigest(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: it}, stringData: {password: " + value + "}}"
	}
	s.sync(secret("one"))
	before := s.get(secret("one")).GetAnnotations()
	s.sync(secret("two"))
	assert.Equal(t, before, s.get(secret("two")).GetAnnotations())
}

// kubectl rollout undo gives a Deployment the annotations of the earlier revision, and no others.
func TestRollbackToBeforeAdoptionIsRepaired(t *testing.T) {
	t.Parallel()
	withAndWithoutRecords(t, func(s *scene) {
		const image = "/spec/template/spec/containers/0/image"
		s.sync(deployment)
		s.patch(deployment, "[{op: replace, path: /metadata/annotations, value: {}}, {op: replace, path: "+image+", value: old}]")
		assert.Equal(s, []string{"Updated/Adopted"}, summary(s.sync(deployment)))
		assert.Equal(s, "web:1", at(s.T, s.get(deployment).Object, image))
		s.requireQuiet(deployment)

		s.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: derived, labels: {fedsync.io/owner: test}}}")
		s.syncFails("{apiVersion: v1, kind: ConfigMap, metadata: {name: derived}}", propagate.ReasonNotOwned)
	})
}
