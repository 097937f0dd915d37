package propagate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// collector takes results as they come, and puts them in a report's order.
type collector struct {
	opts    *engine.Options
	log     logr.Logger
	observe func(Result)

	// table has a row for each cluster, and in it a column for each resource.
	table   []Result
	rows    map[string][]Result
	columns map[*federate.Resource]int

	mu              sync.Mutex
	pruned, unknown []Result
}

func newCollector(scope []*member.Member, resources []*federate.Resource, opts *engine.Options, log logr.Logger, observe func(Result)) *collector {
	c := &collector{
		opts: opts, log: log.V(1), observe: observe,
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
	result := newResult(&from, c.opts)
	c.logWrite(&result)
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

func (c *collector) logWrite(result *Result) {
	if c.opts.Mode == engine.Write && result.Action != Unchanged && result.Action != Skipped && c.log.Enabled() {
		c.log.Info(string(result.Action), "cluster", result.Cluster, "object", result.Ref.String(), "reason", string(result.Reason), "detail", result.Detail())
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
