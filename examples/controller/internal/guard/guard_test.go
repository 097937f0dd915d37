package guard_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/examples/controller/internal/guard"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
)

func removals(count int, namespace, cluster string) []guard.Removal {
	var all []guard.Removal
	for i := range count {
		all = append(all, guard.Removal{Object: hub.Key{Namespace: namespace, Name: fmt.Sprint(i)}, Cluster: cluster})
	}
	return all
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		removals     []guard.Removal
		confirmation string
		held         int
	}{
		"a found copy":                   {removals: []guard.Removal{{Cluster: "a", Found: true}}, held: 1},
		"at the limit":                   {removals: removals(3, "x", "a")},
		"one cluster, over namespaces":   {removals: slices.Concat(removals(2, "x", "a"), removals(2, "y", "a")), held: 4},
		"one namespace, over clusters":   {removals: slices.Concat(removals(2, "x", "a"), removals(2, "x", "b")), held: 4},
		"cluster scope is no namespace":  {removals: slices.Concat(removals(2, "", "a"), removals(2, "", "b"))},
		"a hold spares unrelated ones":   {removals: slices.Concat(removals(4, "x", "a"), removals(1, "y", "b")), held: 4},
		"confirmed for one cluster only": {removals: slices.Concat(removals(4, "x", "a"), removals(5, "y", "b")), confirmation: "a", held: 5},
	} {
		t.Run(name, func(t *testing.T) {
			var held, approved int
			for _, verdict := range guard.Judge(c.removals, 3, c.confirmation) {
				held, approved = held+len(verdict.Held), approved+len(verdict.Approved)
			}
			assert.Equal(t, c.held, held)
			assert.Equal(t, len(c.removals)-c.held, approved)
		})
	}
}

func TestAdviceQuotesTheCluster(t *testing.T) {
	g := guard.New(nil, guard.Options{Annotation: "key", Namespace: "system"})
	assert.Contains(t, g.Advice("eu-1"), "namespace system key=eu-1")
	assert.Contains(t, g.Advice("it's $x"), `namespace system 'key=it'\''s $x'`)
}
