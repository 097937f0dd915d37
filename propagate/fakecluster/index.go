package fakecluster

import "math/rand/v2"

// index is a sorted set of records, and nil is the empty one. It never changes:
// with and without return a new index that shares most of its nodes. So keeping an
// old index is a cheap snapshot, from which the later pages of a list are read.
//
// It is a treap: a search tree by key, kept shallow by being a heap by random priority.
type index struct {
	record      *record
	left, right *index
	priority    uint32
}

func (n *index) get(key string) *record {
	for n != nil {
		switch {
		case key < n.record.key:
			n = n.left
		case key > n.record.key:
			n = n.right
		default:
			return n.record
		}
	}
	return nil
}

// with adds a record, or replaces the one with its key. The root that it returns is
// always a new node, so the caller may still edit it.
func (n *index) with(r *record) *index {
	if n == nil {
		return &index{record: r, priority: rand.Uint32()}
	}
	root := *n
	switch {
	case r.key < n.record.key:
		child := n.left.with(r)
		if child.priority > root.priority {
			root.left, child.right = child.right, &root
			return child
		}
		root.left = child
	case r.key > n.record.key:
		child := n.right.with(r)
		if child.priority > root.priority {
			root.right, child.left = child.left, &root
			return child
		}
		root.right = child
	default:
		root.record = r
	}
	return &root
}

func (n *index) without(key string) *index {
	if n == nil {
		return nil
	}
	root := *n
	switch {
	case key < n.record.key:
		root.left = n.left.without(key)
	case key > n.record.key:
		root.right = n.right.without(key)
	default:
		return join(n.left, n.right)
	}
	return &root
}

// join needs every key of low to be less than every key of high.
func join(low, high *index) *index {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		root := *low
		root.right = join(low.right, high)
		return &root
	}
	root := *high
	root.left = join(low, high.left)
	return &root
}

// ascend visits the records whose key is at least from, in order, until visit
// returns false. It reports whether it reached the end.
func (n *index) ascend(from string, visit func(*record) bool) bool {
	if n == nil {
		return true
	}
	if n.record.key >= from && (!n.left.ascend(from, visit) || !visit(n.record)) {
		return false
	}
	return n.right.ascend(from, visit)
}
