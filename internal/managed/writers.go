package managed

import (
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/tree"
)

// Writers are some classes of field managers other than ours.
type Writers int

// The classes.
const (
	// Programs are controllers, operators and all else that has a name and is no person's tool.
	Programs Writers = 1 << iota
	// People write through kubectl and its like.
	People
	// Unknown wrote before the server began to track the object.
	Unknown

	Everyone = Programs | People | Unknown
)

// A server names a manager after the start of its user agent, unless the client gives a name.
// "mozilla" is any web console, and "node-fetch" a desktop one.
var personalTools = []string{"kubectl", "oc", "k9s", "dashboard", "headlamp", "lens", "openlens", "freelens", "mozilla", "node-fetch", "curl"}

func (e *entry) class() Writers {
	name := strings.TrimSuffix(strings.ToLower(e.manager()), ".exe")
	switch {
	case name == unknownManager:
		return Unknown
	case e.raw["subresource"] == "scale":
		// Replicas are the member's, whoever sets them.
		return Programs
	case slices.Contains(personalTools, name), strings.HasPrefix(name, "kubectl-"):
		return People
	}
	return Programs
}

// WrittenBy returns the fields that some classes of other managers wrote.
func (o *Owners) WrittenBy(writers Writers) Fields {
	var entries []*entry
	for _, e := range o.theirs {
		if e.class()&writers != 0 {
			entries = append(entries, e)
		}
	}
	return fieldsOf(union(entries))
}

// everyones returns the fields that anyone wrote, we included.
func (o *Owners) everyones() Fields {
	return fieldsOf(union(slices.Concat(o.ours, o.installers, o.theirs)))
}

// WroteAlone reports whether we wrote the live value at path, and nobody else did.
func (o *Owners) WroteAlone(path []string) bool {
	// This spares a cache the parsing of every object's entries.
	mentionsIt := func(e *entry) bool { return tree.Get(e.raw, "fieldsV1", "f:"+path[0]) != nil }
	if !slices.ContainsFunc(o.ours, mentionsIt) && !slices.ContainsFunc(o.installers, mentionsIt) {
		return false
	}
	return o.Ours().along(o.live, path).Any() && !o.Theirs().along(o.live, path).Any()
}
