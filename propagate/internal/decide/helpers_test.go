package decide_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

var policy = decide.Policy{Owner: "me", DeleteContainers: true}

func desire(t *testing.T, manifest string) *decide.Desired {
	t.Helper()
	desired, err := policy.Desire(fixture.Object(t, manifest), merge.Policy{})
	require.NoError(t, err)
	return desired
}

// written returns the copy that creating desired gives, and its history.
func written(desired *decide.Desired) (*unstructured.Unstructured, decide.History) {
	live := policy.Declared(desired, nil)
	live.SetUID("first")
	live.SetResourceVersion("5")
	live.SetGeneration(1)
	past := decide.History{Recorded: true, ClusterID: "here"}
	past.Entry = policy.Entry(desired, live, past)
	return live, past
}

// with returns a copy of obj with a value set. The parts of path are separated by spaces.
func with(obj *unstructured.Unstructured, path string, value any) *unstructured.Unstructured {
	edited := obj.DeepCopy()
	tree.Set(edited.Object, value, strings.Fields(path)...)
	return edited
}

func deleting(obj *unstructured.Unstructured) *unstructured.Unstructured {
	return with(obj, "metadata deletionTimestamp", "2020-01-02T03:04:05Z")
}

func ended(job *unstructured.Unstructured, condition string) *unstructured.Unstructured {
	return with(job, "status conditions", []any{map[string]any{"type": condition, "status": "True"}})
}

func removalOf(live *unstructured.Unstructured, cause decide.Cause) *decide.Removal {
	return &decide.Removal{Ref: federate.RefOf(live), Live: live, Cause: cause}
}

func fault(reason outcome.Reason) *outcome.Fault { return outcome.Faultf(reason, "no") }

func failed(reason outcome.Reason) outcome.Outcome { return outcome.Fail(fault(reason)) }

const (
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop}, data: {a: one}}"
	secret    = "{apiVersion: v1, kind: Secret, metadata: {name: it, namespace: shop}, stringData: {a: one}}"
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	ttlJob    = "{apiVersion: batch/v1, kind: Job, metadata: {name: it, namespace: shop}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {a: one}}}}"
	database  = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: it, namespace: shop}, spec: {
		selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}}, serviceName: one}}`
)

func changed(manifest string) string { return strings.Replace(manifest, "one", "two", 1) }
