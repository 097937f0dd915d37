package images

import (
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
)

// Span is the place of an image in a text.
type Span struct{ Start, End int }

// In returns the image.
func (s Span) In(text string) string { return text[s.Start:s.End] }

// An item has none of what separates those of a list, also one in JSON.
var item = regexp.MustCompile(`[^\s,;"'\[\]{}]+`)

// Find returns what may be images in a text that lists some. In key=image, that is the value.
func Find(text string) (spans []Span) {
	for _, bounds := range item.FindAllStringIndex(text, -1) {
		span := Span{Start: bounds[0], End: bounds[1]}
		span.Start += strings.LastIndex(span.In(text), "=") + 1
		if span.Start < span.End {
			spans = append(spans, span)
		}
	}
	return spans
}

// Registry returns the host that a valid image names, and whether it has a tag or a digest too.
// The host is empty for any other text.
func Registry(image string) (host string, isPinned bool) {
	host, _, hasPath := strings.Cut(image, "/")
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil || !hasPath || !isHost(host) {
		return "", false
	}
	return host, !reference.IsNameOnly(named)
}

// TextPaths returns where a built-in kind's containers may name further images, with * for a list's items.
func TextPaths(gk schema.GroupKind) (paths [][]string) {
	for _, spec := range fields.PodSpecPaths(gk) {
		for _, list := range []string{"containers", "initContainers"} {
			for _, rest := range [][]string{{"env", "*", "value"}, {"args", "*"}, {"command", "*"}} {
				paths = append(paths, slices.Concat(spec, []string{list, "*"}, rest))
			}
		}
	}
	return paths
}
