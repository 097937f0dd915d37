package engine_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

// knob is an optional part of an object. Value 0 leaves it out.
type knob struct {
	// list is the path of the list that has the part as an item. Without one, path leads from the root.
	list, item, path string
	value            func(n int) any
}

func text(n int) any   { return fmt.Sprint("v", n) }
func number(n int) any { return int64(n) }
func words(n int) any  { return []any{"--flag", text(n)} }
func encoded(n int) any {
	return base64.StdEncoding.EncodeToString(fmt.Append(nil, n))
}

// holder returns the map that the knob's path starts from, or nil. With add, it makes a missing list item.
func (k knob) holder(obj map[string]any, add func() map[string]any) map[string]any {
	if k.list == "" {
		return obj
	}
	list := strings.Fields(k.list)
	item := tree.Find(tree.Maps(obj, list...), "name", k.item)
	if item == nil && add != nil {
		item = add()
		tree.Set(obj, append(tree.List(obj, list...), item), list...)
	}
	return item
}

func (k knob) get(obj map[string]any) any {
	return tree.Get(k.holder(obj, nil), strings.Fields(k.path)...)
}

func (k knob) set(obj map[string]any, n int) {
	switch {
	case n > 0:
		tree.Set(k.holder(obj, func() map[string]any { return map[string]any{"name": k.item} }), k.value(n), strings.Fields(k.path)...)
	case k.list == "" || k.item == "web":
		tree.Delete(k.holder(obj, nil), strings.Fields(k.path)...)
	default:
		tree.Filter(obj, func(item map[string]any) bool { return item["name"] != k.item }, strings.Fields(k.list)...)
	}
}

const containers = "spec template spec containers"

var metadataKnobs = []knob{{path: "metadata labels a", value: text}, {path: "metadata annotations b", value: text}}

var editable = map[string]struct {
	manifest string
	knobs    []knob
}{
	"Deployment": {deployment, []knob{
		{path: "spec minReadySeconds", value: number},
		{path: "spec template spec serviceAccountName", value: text},
		{path: "spec template spec nodeSelector pool", value: text},
		{path: "spec template metadata annotations c", value: text},
		{list: containers, item: "web", path: "args", value: words},
		{list: containers, item: "web", path: "securityContext runAsUser", value: number},
		{list: containers, item: "proxy", path: "image", value: text},
	}},
	"Service": {"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: main, port: 80}]}}", []knob{
		{path: "spec selector app", value: text},
		{path: "spec externalIPs", value: func(n int) any { return []any{fmt.Sprint("192.0.2.", n)} }},
		{list: "spec ports", item: "extra", path: "port", value: number},
	}},
	"Secret": {"{apiVersion: v1, kind: Secret, metadata: {name: it}}", []knob{
		{path: "data a", value: encoded}, {path: "data b", value: encoded}, {path: "data c", value: encoded},
	}},
	"custom resource": {"{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {colour: blue}}", []knob{
		{path: "spec size", value: number}, {path: "spec tags", value: words}, {path: "spec parts a", value: text}, {path: "spec parts b", value: number},
	}},
}

// TestRandomEdits draws edits of a template and edits by another manager. After
// each sync the copy has all that the template declares and nothing that it
// dropped, a dry run foretold the change, and another sync writes nothing.
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	const rounds = 30
	for name, kind := range editable {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutRecords(t, func(s *scene) {
				s.knowWidgets()
				if strings.Contains(kind.manifest, "Widget") {
					s.sync(strings.Replace(widgetCRD, "size:", "tags: {type: array, items: {type: string}}, parts: {type: object, x-kubernetes-preserve-unknown-fields: true}, size:", 1))
				}
				var seed [32]byte
				copy(seed[:], strings.TrimPrefix(s.Name(), "TestRandomEdits/")[len(name):]+name)
				edits := &editor{scene: s, manifest: kind.manifest, knobs: slices.Concat(metadataKnobs, kind.knobs),
					random: rand.New(rand.NewChaCha8(seed)), template: map[int]int{}, theirs: map[int]bool{}}
				s.sync(kind.manifest)
				for range rounds {
					edits.round()
				}
			})
		})
	}
}

type editor struct {
	*scene
	manifest string
	knobs    []knob
	random   *rand.Rand
	// template has each knob's value there, and theirs the knobs that the other manager may own.
	template map[int]int
	theirs   map[int]bool
}

func (e *editor) round() {
	before := maps.Clone(e.template)
	for range 1 + e.random.IntN(3) {
		i, n := e.random.IntN(len(e.knobs)), e.random.IntN(4)
		if e.random.IntN(3) > 0 {
			e.template[i] = n
			continue
		}
		live := e.get(e.manifest)
		// Their values are never ours, so that no field has two owners.
		e.knobs[i].set(live.Object, n*10)
		api, _ := e.api(members[0], e.manifest)
		_, err := api.Update(e.Context(), live, metav1.UpdateOptions{FieldManager: "local"})
		require.NoError(e, err)
		e.theirs[i] = true
	}
	obj := fixture.Object(e, e.expand(e.manifest)).Object
	for i, k := range e.knobs {
		if e.template[i] > 0 {
			k.set(obj, e.template[i])
		}
	}
	manifest, err := json.Marshal(obj)
	require.NoError(e, err)
	e.Logf("template: %s", manifest)
	e.syncAsPlanned(string(manifest))

	live := e.get(e.manifest).Object
	for i, k := range e.knobs {
		switch {
		case e.template[i] > 0:
			require.Equal(e, k.value(e.template[i]), k.get(live), "%+v in %v", k, live)
			delete(e.theirs, i)
		case !e.theirs[i]:
			require.Nil(e, k.get(live), "%+v", k)
		case before[i] > 0:
			require.NotEqual(e, k.value(before[i]), k.get(live), "%+v", k)
		}
	}
}
