package propagate

import (
	"cmp"
	"slices"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

// collector takes results as they come, and puts them in a report's order.
type collector struct {
	dispatcher *Dispatcher
	opts       *call.Options
	observe    func(Result)

	// table has a row for each cluster, and in it a column for each resource.
	table           []Result
	rows            map[string][]Result
	pruned, unknown []Result
	// prunedAt lets a rollback replace a result.
	prunedAt map[copyKey]int
}

func newCollector(d *Dispatcher, scope []*member.Member, columns int, opts *call.Options, observe func(Result)) *collector {
	c := &collector{
		dispatcher: d, opts: opts, observe: observe, prunedAt: map[copyKey]int{},
		table: make([]Result, len(scope)*columns),
		rows:  make(map[string][]Result, len(scope)),
	}
	for i, m := range scope {
		c.rows[m.Name] = c.table[i*columns:]
	}
	return c
}

func (c *collector) add(from work.Result) {
	result := c.dispatcher.publish(&from, c.opts)
	at := copyKey{from.Cluster, from.Ref}
	switch i, isRepeated := c.prunedAt[at]; {
	case from.Index >= 0:
		c.rows[from.Cluster][from.Index] = result
	case isRepeated && from.Ref.Name != "":
		c.pruned[i] = result
	default:
		c.prunedAt[at] = len(c.pruned)
		c.pruned = append(c.pruned, result)
	}
	c.notify(result)
}

func (c *collector) addUnknown(results []Result) {
	c.unknown = results
	for _, result := range results {
		c.notify(result)
	}
}

func (c *collector) notify(result Result) {
	if c.observe != nil {
		c.observe(result)
	}
}

func (c *collector) all() []Result {
	slices.SortFunc(c.pruned, func(a, b Result) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), compareRefs(a.Ref, b.Ref))
	})
	return append(append(c.table, c.pruned...), c.unknown...)
}

func compareRefs(a, b federate.Ref) int { return cmp.Compare(a.String(), b.String()) }
