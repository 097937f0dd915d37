package federate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/images"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/internal/variables"
)

// Image rewrites the images in a built-in kind's pod spec. It needs at least one of
// Registry, Repository, Tag and Digest. Those and Match may have variables, and one that
// expands to nothing counts as absent.
type Image struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	// Match is a glob on the image as it was written, less its tag and digest. A * also
	// matches slashes. Empty means all.
	Match string `json:"match,omitempty"`
	// Path, if not empty, points to the images instead, as in a custom resource. A string there may
	// list several, with spaces or commas between. In an item such as --flag=image, it follows the last "=".
	Path string `json:"path,omitempty"`

	// Registry is a host, and may go on with a path. The tag and the digest stay, and a
	// short name such as nginx gains library/.
	Registry string `json:"registry,omitempty"`
	// Repository is the name between the registry and the tag.
	Repository string `json:"repository,omitempty"`
	// Tag drops the old digest, unless it is the old tag.
	Tag    string `json:"tag,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// check refuses what is wrong in every cluster, and returns the variables.
func (i Image) check() ([]variables.Variable, error) {
	if i.Registry+i.Repository+i.Tag+i.Digest == "" {
		return nil, errors.New("needs a registry, repository, tag or digest")
	}
	if i.Path != "" {
		if _, err := tree.ParseFields([]string{i.Path}); err != nil {
			return nil, err
		}
	}
	var used []variables.Variable
	for _, text := range []*string{&i.Match, &i.Registry, &i.Repository, &i.Tag, &i.Digest} {
		found, err := variables.Find(*text)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			used, *text = append(used, found...), ""
		}
	}
	if _, err := images.Matches(i.Match, ""); err != nil {
		return nil, err
	}
	return used, i.parts().Check()
}

func (i Image) parts() images.Parts {
	return images.Parts{Registry: i.Registry, Repository: i.Repository, Tag: i.Tag, Digest: i.Digest}
}

// expandedFor returns the entry with a cluster's text in place of its variables.
func (i Image) expandedFor(cluster Cluster) (_ Image, err error) {
	i.Match, err = variables.Expand(i.Match, func(v variables.Variable) (string, error) {
		text, err := cluster.resolve(v)
		return images.QuoteGlob(text), err
	})
	for _, text := range []*string{&i.Registry, &i.Repository, &i.Tag, &i.Digest} {
		if err == nil {
			*text, err = variables.Expand(*text, cluster.resolve)
		}
	}
	return i, err
}

// imageField is a string that has images.
type imageField struct {
	// path has indices, and holder is the map or list that has the string.
	path   []string
	holder any
	text   string
}

// fieldsIn returns the strings that an entry is about, before its Match.
func (i Image) fieldsIn(gk schema.GroupKind, obj map[string]any) (found []imageField, _ error) {
	patterns := images.Paths(gk)
	if i.Path != "" {
		patterns, _ = tree.ParseFields([]string{i.Path}) // It has been checked.
	}
	for _, pattern := range patterns {
		paths, err := tree.Expand(obj, pattern)
		if err != nil {
			return nil, missing{err}
		}
		for _, path := range slices.Backward(paths) {
			var holder, value any = nil, obj
			for _, key := range path {
				holder, value = value, tree.Child(value, key)
			}
			if text, _ := value.(string); text != "" {
				found = append(found, imageField{path, holder, text})
			}
		}
	}
	if len(found) == 0 && i.Path != "" && !slices.Contains(patterns[0], "*") {
		return nil, missing{fmt.Errorf("there is no image at %q", i.Path)}
	}
	return found, nil
}

// imagesIn returns where a field's text has images.
func (i Image) imagesIn(text string) []images.Span {
	if i.Path == "" {
		return []images.Span{{End: len(text)}}
	}
	return images.Find(text)
}

// matchesIn returns those of a text's images that the entry is about.
func (i Image) matchesIn(text string) (matching []string) {
	for _, span := range i.imagesIn(text) {
		if matches, _ := images.Matches(i.Match, span.In(text)); matches {
			matching = append(matching, span.In(text))
		}
	}
	return matching
}

// mayMatch is false if an entry is about none of a template's images.
func (i Image) mayMatch(r *Resource) bool {
	found, err := i.fieldsIn(r.ref.GroupKind(), r.body.Unpack())
	return err != nil || slices.ContainsFunc(found, func(field imageField) bool {
		return len(i.matchesIn(field.text)) > 0 || variables.In(i.Match) || variables.In(field.text)
	})
}

// rewriteImages applies one entry. A variable that it does not need may be missing.
func (s *rendering) rewriteImages(entry Image) error {
	found, err := entry.fieldsIn(s.ref.GroupKind(), s.obj.Object)
	if err != nil {
		return err
	}
	for _, field := range found {
		if err := s.rewriteField(entry, field); err != nil {
			return fmt.Errorf("%s: %w", tree.Pointer(field.path), err)
		}
	}
	return nil
}

func (s *rendering) rewriteField(entry Image, field imageField) (err error) {
	text := field.text
	if s.expands {
		text, err = variables.Expand(text, s.resolve)
		if err != nil {
			return err
		}
	}
	var rewritten strings.Builder
	copied := 0
	for _, span := range entry.imagesIn(text) {
		image, matches, err := s.rewriteImage(entry, tree.SegmentFor(field.holder, 0), span.In(text))
		if err != nil {
			return err
		}
		if matches {
			rewritten.WriteString(text[copied:span.Start] + image)
			copied = span.End
		}
	}
	if copied == 0 {
		return nil
	}
	text = rewritten.String() + text[copied:]
	if s.expands {
		// The whole object is expanded at the end.
		text = variables.Escape(text)
	}
	setChild(field.holder, field.path[len(field.path)-1], text)
	return nil
}

func (s *rendering) rewriteImage(entry Image, container, image string) (_ string, matches bool, _ error) {
	written, wasRewritten := s.written[[2]string{container, image}]
	if !wasRewritten {
		written = image
	}
	only, err := Image{Match: entry.Match}.expandedFor(s.cluster)
	if err != nil {
		return "", false, err
	}
	if matches, err := images.Matches(only.Match, written); err != nil || !matches {
		return "", false, err
	}
	entry, err = entry.expandedFor(s.cluster)
	if err != nil {
		return "", false, err
	}
	image, err = entry.parts().Rewrite(image)
	if err != nil {
		return "", false, err
	}
	if s.written == nil {
		s.written = map[[2]string]string{}
	}
	s.written[[2]string{container, image}] = written
	return image, true, nil
}
