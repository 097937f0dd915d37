package digest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/test/fixture"
)

func object(t *testing.T, fields string) *unstructured.Unstructured {
	return fixture.Object(t, "{apiVersion: v1, "+fields+"}")
}

func gap(t *testing.T, sent, stored string) string {
	return digest.Gap(object(t, "kind: It, "+sent).Object, object(t, "kind: It, "+stored).Object)
}

func TestDigestsAreAStoredFormat(t *testing.T) {
	assert.Equal(t, "4ce4682cf041cacf4c86c7cc6e662ee9", digest.Of(map[string]any{"b": "x", "a": int64(1)}, "more"))
	assert.Equal(t, "452199cf51d1c2211d4081ebd4f1bedc", gap(t, "spec: {l: [{name: web}]}", "spec: {l: [{name: web, pull: Always}], size: 1}"))
}

func TestGapChangesOnlyWithDrift(t *testing.T) {
	const sent, stored = "metadata: {}, l: [{name: web}]", "metadata: {}, l: [{name: web, port: 80}]"
	afterTheWrite := gap(t, sent, stored)
	for name, c := range map[string]struct {
		sent, stored string
		drifted      bool
	}{
		"a status":                  {sent, stored + ", status: {ready: true}", false},
		"managed fields":            {sent, "metadata: {managedFields: [{manager: a}]}, l: [{name: web, port: 80}]", false},
		"a retained field":          {sent + ", replicas: 5", stored + ", replicas: 5", false},
		"a retained item before it": {"metadata: {}, l: [{name: side}, {name: web}]", "metadata: {}, l: [{name: side}, {name: web, port: 80}]", false},
		"a changed default":         {sent, "metadata: {}, l: [{name: web, port: 81}]", true},
		"a changed type":            {sent, "metadata: {}, l: [{name: web, port: '80'}]", true},
		"an added field":            {sent, stored + ", more: 1", true},
		"a removed item":            {sent, "metadata: {}, l: []", true},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.drifted, gap(t, c.sent, c.stored) != afterTheWrite) })
	}
}

func TestSealKeysOnlyASecretsDigest(t *testing.T) {
	for name, c := range map[string]struct {
		obj  *unstructured.Unstructured
		want string
	}{
		"a ConfigMap":            {object(t, "kind: ConfigMap, metadata: {uid: u}"), "plain"},
		"another group's Secret": {fixture.Object(t, "{apiVersion: example.com/v1, kind: Secret}"), "plain"},
		"a Secret":               {object(t, "kind: Secret, metadata: {uid: u}"), digest.Of("u", "plain")},
		"a Secret without a UID": {object(t, "kind: Secret"), ""},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, digest.Seal("plain", c.obj)) })
	}
}

func TestVersionPrefersTheGeneration(t *testing.T) {
	assert.Equal(t, "gen:2", digest.Version(object(t, "kind: It, metadata: {generation: 2, resourceVersion: '7'}")))
	assert.Equal(t, "rv:7", digest.Version(object(t, "kind: It, metadata: {resourceVersion: '7'}")))
}
