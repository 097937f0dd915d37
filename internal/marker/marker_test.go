package marker_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/test/fixture"
)

func withMetadata(t *testing.T, metadata string) map[string]any {
	return fixture.Object(t, "{apiVersion: v1, kind: ConfigMap, metadata: {"+metadata+"}}").Object
}

func withNote(t *testing.T, note string) map[string]any {
	return withMetadata(t, "annotations: {fedsync.io/declared: '"+note+"'}")
}

func TestClearRemovesOnlyWhatWeWrite(t *testing.T) {
	obj := withMetadata(t, `
		labels: {fedsync.io/owner: a, fedsync.io/set: a, fedsync.io/ignore: 'true', app: web},
		annotations: {fedsync.io/object: a, fedsync.io/adopted: a, fedsync.io/declared: a, fedsync.io/released: a, fedsync.io/ttl: a, fedsync.io/keep: 'true'}`)
	assert.Equal(t, "a", marker.Label(obj, marker.Owner))
	marker.Clear(obj)
	assert.Equal(t, withMetadata(t, "labels: {fedsync.io/ignore: 'true', app: web}, annotations: {fedsync.io/keep: 'true'}"), obj)
}

func TestTheNoteIsAStoredFormat(t *testing.T) {
	const note = `{"labels":["l"],"annotations":["a"],"finalizers":["f"],"ownerReferences":["o"],"secrets":["s"],` +
		`"imagePullSecrets":["i"],"podSpec":"p","digest":"d","terms":{"hook":["t"]},"ports":"n"}`
	declared := marker.Declared{
		Labels: []string{"l"}, Annotations: []string{"a"}, Finalizers: []string{"f"}, OwnerReferences: []string{"o"},
		Secrets: []string{"s"}, ImagePullSecrets: []string{"i"}, PodSpec: "p",
		LastWrite: marker.LastWrite{Digest: "d", Terms: map[string][]string{"hook": {"t"}}, Ports: "n"},
	}
	obj := withMetadata(t, "")
	declared.WriteTo(obj)
	assert.Equal(t, withNote(t, note), obj)
	assert.Equal(t, declared, marker.DeclaredOn(obj))
}

func TestDeclaredOn(t *testing.T) {
	for name, c := range map[string]struct {
		note string
		want marker.Declared
	}{
		"no note":                       {"", marker.Declared{}},
		"not JSON":                      {"{", marker.Declared{}},
		"one bad field spoils the rest": {`{"labels":["a"],"finalizers":1}`, marker.Declared{}},
		"a field of a later release":    {`{"labels":["a"],"later":1}`, marker.Declared{Labels: []string{"a"}}},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, marker.DeclaredOn(withNote(t, c.note))) })
	}
}

func TestAWriteDropsTheFieldsOfALaterRelease(t *testing.T) {
	obj := withNote(t, `{"later": 1, "labels": ["a"], "digest": "d"}`)
	marker.DeclaredOn(obj).WriteTo(obj)
	assert.Equal(t, withNote(t, `{"labels":["a"],"digest":"d"}`), obj)
}

func TestEachOfManyNotesIsReadAsItself(t *testing.T) {
	for range 2 {
		for i := range 2000 {
			obj, want := map[string]any{}, marker.Declared{Labels: []string{strconv.Itoa(i)}}
			want.WriteTo(obj)
			require.Equal(t, want, marker.DeclaredOn(obj))
		}
	}
}

func TestClearLastWrite(t *testing.T) {
	for name, c := range map[string]struct {
		note string
		want map[string]any
	}{
		"the rest stays":                  {`{"labels":["a"],"digest":"d","ports":"p"}`, withNote(t, `{"labels":["a"]}`)},
		"an emptied note is removed":      {`{"digest":"d"}`, withMetadata(t, "annotations: {}")},
		"a note without it is left as is": {`{"later": 1}`, withNote(t, `{"later": 1}`)},
	} {
		t.Run(name, func(t *testing.T) {
			obj := withNote(t, c.note)
			marker.ClearLastWrite(obj)
			assert.Equal(t, c.want, obj)
		})
	}
}
