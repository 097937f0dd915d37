package listutil

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

var (
	// sexagesimal matches the likes of 22:22, a number to YAML 1.1 parsers other than kubectl's.
	sexagesimal = regexp.MustCompile(`^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$`)

	errUnwritable = errors.New("the object cannot be written as YAML")
)

// Write writes objs to w as YAML that kubectl and [Read] read back to the same
// values, except that a whole float64 comes back as an int64. Keys are sorted,
// and lists are not expanded. Every document starts with "---", so the output of
// several calls is one valid stream.
//
// If an object is nil, lacks an apiVersion or kind, or holds what JSON cannot,
// Write writes nothing and returns an [*Error] whose Document is the object's
// number. An error from w is returned as it is.
func Write(w io.Writer, objs ...*unstructured.Unstructured) error {
	var out bytes.Buffer
	for i, obj := range objs {
		if err := writeDocument(&out, obj); err != nil {
			return &Error{Position: Position{Document: i + 1}, Err: err}
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func writeDocument(out *bytes.Buffer, obj *unstructured.Unstructured) error {
	content, err := copyContent(obj)
	if err != nil {
		return err
	}
	fields, _ := content.(map[string]any)
	if err := checkType(fields); err != nil {
		return err
	}
	node, err := toNode(fields)
	if err != nil {
		return err
	}
	out.WriteString("---\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if encoder.Encode(node) != nil || encoder.Close() != nil {
		return errUnwritable
	}
	return nil
}

func toNode(value any) (*yaml.Node, error) {
	switch v := value.(type) {
	case map[string]any:
		pairs := make([]any, 0, 2*len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			pairs = append(pairs, key, v[key])
		}
		return collectionNode(yaml.MappingNode, pairs)
	case []any:
		return collectionNode(yaml.SequenceNode, v)
	case string:
		if !utf8.ValidString(v) {
			return nil, tree.ErrNotUTF8
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v, Style: stringStyle(v)}, nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, errNotFinite
		}
	case nil:
		value = "null"
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(preferInteger(value))}, nil
}

func collectionNode(kind yaml.Kind, children []any) (*yaml.Node, error) {
	node := &yaml.Node{Kind: kind, Content: make([]*yaml.Node, len(children))}
	for i, child := range children {
		var err error
		node.Content[i], err = toNode(child)
		if err != nil {
			return nil, err
		}
	}
	return node, nil
}

// stringStyle picks double quotes, which can hold anything, wherever a reader might
// change the string. The encoder itself adds the quotes that YAML's syntax needs.
func stringStyle(text string) yaml.Style {
	if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }) {
		return yaml.DoubleQuotedStyle
	}
	if strings.Contains(text, "\n") {
		// The encoder's blocks do not always keep white space at their edges.
		if body := strings.TrimSuffix(text, "\n"); body == "" || body != strings.TrimSpace(body) {
			return yaml.DoubleQuotedStyle
		}
		return yaml.LiteralStyle
	}
	if value, err := plainValue(text); err != nil || value != text || text == "<<" || text == "=" || sexagesimal.MatchString(text) {
		return yaml.DoubleQuotedStyle
	}
	return 0
}
