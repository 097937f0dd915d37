package fakecluster

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/test/fixture"
)

func TestEveryIndexKeepsItsOwnRecords(t *testing.T) {
	fixture.Check(t, 1, func(t *rapid.T) {
		keys := rapid.Map(rapid.IntRange(0, 30), strconv.Itoa)
		indexes, models := []*index{nil}, []map[string]*record{{}}
		for i, key := range rapid.SliceOfN(keys, 20, 80).Draw(t, "keys") {
			next, model := indexes[i].without(key), maps.Clone(models[i])
			delete(model, key)
			if rapid.Bool().Draw(t, "add") {
				model[key] = &record{key: key}
				next = indexes[i].with(model[key])
			}
			indexes, models = append(indexes, next), append(models, model)
		}
		from := keys.Draw(t, "from")
		for i, model := range models {
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key < from })
			var got []string
			for r := range allIn("").scan(indexes[i], from) {
				require.Same(t, model[r.key], indexes[i].get(r.key))
				got = append(got, r.key)
			}
			require.True(t, slices.Equal(want, got), "want %v, got %v", want, got)
		}
	})
}

func TestWatchThatFallsTooFarBehindEnds(t *testing.T) {
	w := &watcher{selector: allIn(""), room: 2}
	for revision := range int64(5) {
		w.notify(change{revision: revision + 1, after: &record{}})
	}
	assert.Len(t, w.backlog, 2)
	assert.True(t, w.finished)
}
