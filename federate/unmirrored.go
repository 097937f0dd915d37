package federate

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/images"
	"github.com/fedsync/fedsync/internal/tree"
)

// unmirroredImages returns a note for each variable or argument that still has an image from a registry that is mirrored.
func (r *Resource) unmirroredImages() (notes []string) {
	var mirrors []Image
	for _, o := range r.overrides {
		mirrors = append(mirrors, slices.DeleteFunc(slices.Clone(o.Images), func(entry Image) bool { return entry.Registry == "" })...)
	}
	if len(mirrors) == 0 {
		return nil
	}
	gk, body := r.ref.GroupKind(), r.body.Unpack()
	m := mirroring{entries: mirrors, registries: sets.New[string](), rewritten: sets.New[[2]string]()}
	for _, entry := range mirrors {
		// An entry that does not fit fails the rendering.
		found, _ := entry.fieldsIn(gk, body)
		m.add(entry, found)
	}
	for _, pattern := range images.TextPaths(gk) {
		found, _ := Image{Path: tree.Pointer(pattern)}.fieldsIn(gk, body)
		for _, field := range found {
			if registry := m.registryLeftIn(field); registry != "" {
				notes = append(notes, fmt.Sprintf("%s still has an image from %s: to mirror that too, add an entry to images with this path",
					tree.Pointer(tree.WithItemNames(body, field.path)), registry))
			}
		}
	}
	return notes
}

// mirroring is what some entries rewrite in one object.
type mirroring struct {
	entries    []Image
	registries sets.Set[string]
	// rewritten has each image with the pointer to its field.
	rewritten sets.Set[[2]string]
}

func (m mirroring) add(entry Image, found []imageField) {
	for _, field := range found {
		for _, image := range entry.matchesIn(field.text) {
			registry, _ := images.Registry(image)
			m.registries.Insert(registry)
			m.rewritten.Insert([2]string{tree.Pointer(field.path), image})
		}
	}
}

func (m mirroring) registryLeftIn(field imageField) string {
	for _, span := range images.Find(field.text) {
		image := span.In(field.text)
		registry, isPinned := images.Registry(image)
		if registry == "" || m.rewritten.Has([2]string{tree.Pointer(field.path), image}) {
			continue
		}
		// Without a tag, a name from another host is more likely a label's key or an address.
		wouldMatch := isPinned && slices.ContainsFunc(m.entries, func(entry Image) bool { return len(entry.matchesIn(image)) > 0 })
		if wouldMatch || m.registries.Has(registry) {
			return registry
		}
	}
	return ""
}
