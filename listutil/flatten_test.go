package listutil_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/listutil"
)

func withValue(value any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "value": value}}
}

func TestListRule(t *testing.T) {
	for fields, want := range map[string]string{
		"kind: List, metadata: {name: x}, extra: 1, items: [{apiVersion: v1, kind: A}]": "A",
		"kind: AList, items: [{}, {kind: B}, {kind: ''}]":                               "A B A",
		"kind: AList": "",
		"kind: AList, metadata: {name: x}, items: [{metadata: {}}]":        "A",
		"kind: AList, metadata: {name: x}, items: [{metadata: {}}, {}]":    "AList",
		"kind: AList, metadata: {name: x}, items: [{metadata: a-string}]":  "AList",
		"kind: AList, metadata: {name: x}, items: []":                      "AList",
		"kind: AList, metadata: {name: x}, items: a-string":                "AList",
		"kind: AList, spec: {}, items: [{metadata: {}}]":                   "AList",
		"kind: AListList, items: [{metadata: {name: x}, spec: {}}]":        "AList",
		"kind: Playlist, items: [{apiVersion: v1, kind: A, metadata: {}}]": "Playlist",
	} {
		obj := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte("{apiVersion: v1, "+fields+"}"), &obj.Object))
		flat, err := listutil.Flatten(obj)
		require.NoError(t, err, fields)
		var kinds []string
		for _, item := range flat {
			kinds = append(kinds, item.GetKind())
		}
		assert.Equal(t, want, strings.Join(kinds, " "), fields)
	}
}

func TestFlattenConvertsGoValues(t *testing.T) {
	flat, err := listutil.Flatten(&unstructured.Unstructured{Object: map[string]any{
		"kind": "List", "items": []map[string]any{withValue([]int{1}).Object},
	}})
	require.NoError(t, err)
	assert.Equal(t, []*unstructured.Unstructured{withValue([]any{int64(1)})}, flat)
}

func TestFlattenKeepsAWholeFloat(t *testing.T) {
	flat, err := listutil.Flatten(withValue(2.0))
	require.NoError(t, err)
	assert.Equal(t, []*unstructured.Unstructured{withValue(2.0)}, flat)
}

func TestFlattenRefusesAValueInsideItself(t *testing.T) {
	cycle := withValue(nil)
	cycle.Object["value"] = cycle.Object
	_, err := listutil.Flatten(cycle)
	require.ErrorIs(t, err, listutil.ErrLimit)
	assert.EqualError(t, err, "document 1: limit exceeded: values are nested more than 1000 deep")
}

func TestFlattenFaults(t *testing.T) {
	for want, obj := range map[string]*unstructured.Unstructured{
		"document 2: the object is nil":                          nil,
		"document 2: the object has no kind":                     {},
		"document 2, item 1: expected an object, found a string": {Object: map[string]any{"kind": "List", "items": []any{secret}}},
	} {
		flat, err := listutil.Flatten(withValue(nil), obj)
		assert.EqualError(t, err, want)
		assert.Nil(t, flat)
	}
}
