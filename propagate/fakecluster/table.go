package fakecluster

import (
	"sort"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// table holds the objects of one resource, and their recent history.
type table struct {
	objects *index
	// history has every change after the revision oldest, in order.
	history  []change
	oldest   int64
	watchers map[*watcher]struct{}
}

// change is one write. before is nil for a creation, and after for a deletion.
type change struct {
	revision      int64
	before, after *record
	objectsBefore *index
}

func (c *Cluster) table(resource schema.GroupResource) *table {
	if c.tables[resource] == nil {
		c.tables[resource] = &table{oldest: c.builtAt, watchers: map[*watcher]struct{}{}}
	}
	return c.tables[resource]
}

// changesAfter returns false if some of them are no longer kept.
func (t *table) changesAfter(revision int64) ([]change, bool) {
	first := sort.Search(len(t.history), func(i int) bool { return t.history[i].revision > revision })
	return t.history[first:], revision >= t.oldest
}

// objectsAt returns false if that state is no longer kept.
func (t *table) objectsAt(revision int64) (*index, bool) {
	later, kept := t.changesAfter(revision)
	if len(later) == 0 {
		return t.objects, kept
	}
	return later[0].objectsBefore, kept
}

// put stores obj, and gives it a new resourceVersion.
func (c *Cluster) put(resource schema.GroupResource, obj *unstructured.Unstructured) {
	c.revision++
	obj.SetResourceVersion(formatRevision(c.revision))
	t, after := c.table(resource), newRecord(obj)
	c.publish(t, change{before: t.objects.get(after.key), after: after})
	t.objects = t.objects.with(after)
}

// drop takes a stored object out of its table.
func (c *Cluster) drop(resource schema.GroupResource, key string) {
	c.revision++
	t := c.table(resource)
	c.publish(t, change{before: t.objects.get(key)})
	t.objects = t.objects.without(key)
}

// publish adds a change that is about to be made to the history, and tells the watchers.
func (c *Cluster) publish(t *table, next change) {
	next.revision, next.objectsBefore = c.revision, t.objects
	if len(t.history) == c.opts.MaxHistory {
		t.oldest = t.history[0].revision
		t.history[0] = change{}
		t.history = t.history[1:]
	}
	t.history = append(t.history, next)
	for w := range t.watchers {
		w.notify(next)
	}
}

func formatRevision(revision int64) string { return strconv.FormatInt(revision, 10) }
