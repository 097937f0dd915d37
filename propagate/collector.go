package propagate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// collector takes results as they come, and puts them in a report's order.
type collector struct {
	dispatcher *Dispatcher
	opts       *engine.Options
	observe    func(Result)

	// table has a row for each cluster, and in it a column for each resource.
	table   []Result
	rows    map[string][]Result
	columns map[*federate.Resource]int

	mu              sync.Mutex
	pruned, unknown []Result
}

func newCollector(d *Dispatcher, scope []*member.Member, resources []*federate.Resource, opts *engine.Options, observe func(Result)) *collector {
	c := &collector{
		dispatcher: d, opts: opts, observe: observe,
		table:   make([]Result, len(scope)*len(resources)),
		rows:    make(map[string][]Result, len(scope)),
		columns: make(map[*federate.Resource]int, len(resources)),
	}
	for i, m := range scope {
		c.rows[m.Name] = c.table[i*len(resources):]
	}
	for i, resource := range resources {
		c.columns[resource] = i
	}
	return c
}

// add is safe for concurrent use.
func (c *collector) add(from engine.Result) {
	result := c.dispatcher.publish(&from, c.opts)
	if from.Resource != nil {
		c.rows[from.Cluster][c.columns[from.Resource]] = result
	} else {
		c.addPruned(result)
	}
	c.notify(result)
}

func (c *collector) addPruned(result Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pruned = append(c.pruned, result)
}

func (c *collector) addUnknown(results []Result) {
	c.unknown = results
	for _, result := range results {
		c.notify(result)
	}
}

func (c *collector) notify(result Result) {
	if c.observe != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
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
