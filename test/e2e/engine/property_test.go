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
	// isAtomic is set for a key of a map that a server treats as one value. An object has one such map.
	isAtomic bool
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
		{path: "spec template spec nodeSelector pool", value: text, isAtomic: true},
		{path: "spec template spec nodeSelector zone", value: text, isAtomic: true},
		{path: "spec template metadata annotations d", value: text},
		{list: containers, item: "web", path: "workingDir", value: text},
		{path: "spec template metadata annotations c", value: text},
		{list: containers, item: "web", path: "args", value: words},
		{list: containers, item: "web", path: "securityContext runAsUser", value: number},
		{list: containers, item: "proxy", path: "image", value: text},
	}},
	"Service": {"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: main, port: 80}]}}", []knob{
		{path: "spec selector app", value: text, isAtomic: true},
		{path: "spec selector track", value: text, isAtomic: true},
		{path: "spec externalIPs", value: func(n int) any { return []any{fmt.Sprint("192.0.2.", n)} }},
		{list: "spec ports", item: "extra", path: "port", value: number},
	}},
	"Secret": {"{apiVersion: v1, kind: Secret, metadata: {name: it}}", []knob{
		{path: "data a", value: encoded}, {path: "data b", value: encoded}, {path: "data c", value: encoded},
	}},
	"custom resource": {"{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {colour: blue}}", []knob{
		{path: "spec size", value: number}, {path: "spec tags", value: words}, {path: "spec parts a", value: text}, {path: "spec parts b", value: number},
		{path: "spec parts deep down a", value: text}, {path: "spec parts deep down b", value: words},
		{path: "spec picks a", value: text, isAtomic: true}, {path: "spec picks b", value: text, isAtomic: true},
	}},
}

const moreFields = `tags: {type: array, items: {type: string}}, parts: {type: object, x-kubernetes-preserve-unknown-fields: true},
            picks: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}`

// TestRandomEdits draws edits of a template, and edits of its copy by a program and by a person. After each
// sync the copy has all that the template declares, nothing that it dropped, all that the program added, and
// of the person's only a Secret's keys. A dry run foretold the change, and another sync writes nothing.
func TestRandomEdits(t *testing.T) {
	t.Parallel()
	const rounds = 30
	for name, kind := range editable {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withAndWithoutRecords(t, func(s *scene) {
				s.knowWidgets()
				if strings.Contains(kind.manifest, "Widget") {
					s.sync(strings.Replace(widgetCRD, "size:", moreFields+", size:", 1))
				}
				var seed [32]byte
				copy(seed[:], strings.TrimPrefix(s.Name(), "TestRandomEdits/")[len(name):]+name)
				edits := &editor{scene: s, manifest: kind.manifest, knobs: slices.Concat(metadataKnobs, kind.knobs),
					random: rand.New(rand.NewChaCha8(seed)), template: map[int]int{}, theirs: map[int]edit{}}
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
	// template has each knob's value there, and theirs the latest edit of each that the template leaves out.
	template map[int]int
	theirs   map[int]edit
}

type edit struct {
	manager string
	value   int
}

func (e *editor) round() {
	before := maps.Clone(e.template)
	for range e.random.IntN(3) {
		e.template[e.random.IntN(len(e.knobs))] = e.random.IntN(4)
	}
	for range e.random.IntN(4) {
		// Each has values of its own, so that no field has two owners.
		i, next := e.random.IntN(len(e.knobs)), edit{program, 10 * e.random.IntN(4)}
		if e.random.IntN(2) == 0 {
			next = edit{person, 50 * e.random.IntN(4)}
		}
		if e.leavesATrace(i, next, before) {
			e.editCopy(i, next)
		}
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
	e.check()
}

// leavesATrace is false for the edits after which no server could say who has added a value.
func (e *editor) leavesATrace(i int, next edit, before map[int]int) bool {
	k := e.knobs[i]
	if before[i] > 0 && e.template[i] == 0 {
		return false
	}
	for j, earlier := range e.theirs {
		isSameItem := j == i && k.list != "" && k.item != "web"
		isSameValue := isSameItem || k.isAtomic && e.knobs[j].isAtomic
		if isSameValue && earlier.manager != next.manager {
			return false
		}
	}
	return true
}

func (e *editor) editCopy(i int, next edit) {
	live := e.get(e.manifest)
	e.knobs[i].set(live.Object, next.value)
	// A server would fill the name in again from its deprecated twin.
	tree.Delete(live.Object, "spec", "template", "spec", "serviceAccount")
	api, _ := e.api(members[0], e.manifest)
	_, err := api.Update(e.Context(), live, metav1.UpdateOptions{FieldManager: next.manager})
	require.NoError(e, err)
	e.Logf("%s sets %s %s to %d", next.manager, e.knobs[i].item, e.knobs[i].path, next.value)
	e.theirs[i] = next
}

func (e *editor) check() {
	live := e.get(e.manifest).Object
	for i, k := range e.knobs {
		theirs := e.theirs[i]
		// An object's own labels and annotations are the member's, whoever sets them.
		isShared := strings.HasPrefix(k.path, "metadata ") || live["kind"] == "Secret"
		switch {
		case e.template[i] > 0:
			require.Equal(e, k.value(e.template[i]), k.get(live), "%+v in %v", k, live)
			delete(e.theirs, i)
		case theirs.value == 0:
			require.Nil(e, k.get(live), "%+v", k)
			delete(e.theirs, i)
		case theirs.manager == program, isShared:
			require.Equal(e, k.value(theirs.value), k.get(live), "%+v of %s", k, theirs.manager)
		case !e.opts.ServerSideApply:
			require.Nil(e, k.get(live), "%+v of the person", k)
			delete(e.theirs, i)
		case !k.isAtomic:
			require.Equal(e, k.value(theirs.value), k.get(live), "an apply leaves the person's %+v", k)
		}
	}
}
