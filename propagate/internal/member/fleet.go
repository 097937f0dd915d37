package member

import (
	"slices"
	"strings"

	"github.com/fedsync/fedsync/federate"
)

// Fleet is all members, sorted by name. It is immutable, so a call keeps the
// fleet that it started with and copies none of it. The zero value is empty.
type Fleet struct {
	members  []*Member
	clusters []federate.Cluster
}

// Members returns all members. The caller must not change the slice.
func (f Fleet) Members() []*Member { return f.members }

// Clusters returns the members' names and labels. The caller must not change the slice.
func (f Fleet) Clusters() []federate.Cluster { return f.clusters }

// Has reports whether there is a member of this name.
func (f Fleet) Has(name string) bool {
	_, found := f.index(name)
	return found
}

// Member returns the member of this name, or nil.
func (f Fleet) Member(name string) *Member {
	if i, found := f.index(name); found {
		return f.members[i]
	}
	return nil
}

// Select returns the named members in the fleet's order, each once. Nil names
// select all, and unknown names select nothing.
func (f Fleet) Select(names []string) []*Member {
	if names == nil {
		return f.members
	}
	var selected []*Member
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if i, found := f.index(name); found {
			selected = append(selected, f.members[i])
		}
	}
	return selected
}

// With returns the fleet with m added, or in place of the member of its name.
func (f Fleet) With(m *Member) Fleet {
	start, found := f.index(m.Name)
	end := start
	m.Secrets = &SecretUIDs{}
	if found {
		m.Secrets = f.members[start].Secrets
		end++
	}
	return Fleet{
		members:  slices.Concat(f.members[:start], []*Member{m}, f.members[end:]),
		clusters: slices.Concat(f.clusters[:start], []federate.Cluster{m.Cluster}, f.clusters[end:]),
	}
}

// Without returns the fleet without the member of this name.
func (f Fleet) Without(name string) Fleet {
	i, found := f.index(name)
	if !found {
		return f
	}
	return Fleet{members: slices.Concat(f.members[:i], f.members[i+1:]), clusters: slices.Concat(f.clusters[:i], f.clusters[i+1:])}
}

func (f Fleet) index(name string) (int, bool) {
	return slices.BinarySearchFunc(f.clusters, name, func(c federate.Cluster, name string) int { return strings.Compare(c.Name, name) })
}
