package listutil

import (
	"bytes"
	"errors"
	"io"
	"maps"

	"go.yaml.in/yaml/v3"

	"github.com/fedsync/fedsync/internal/tree"
)

var (
	errTrailing      = errors.New(`content after the end of the document: check the indentation, or add a "---"`)
	errMergeValue    = errors.New(`the value of "<<" must be a map or a list of maps`)
	errRepeatedMerge = errors.New(`repeated key "<<": merge several maps with one list, as in "<<: [*a, *b]"`)
)

// parseYAML returns the content of a document, and fills in its outline.
func parseYAML(doc *document, lines *outline, budget *aliasBudget) (any, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(doc.text))
	var root, rest yaml.Node
	err := decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err != nil {
		return nil, syntaxFault(doc, err)
	}
	err = decoder.Decode(&rest)
	if err == nil {
		return nil, doc.fault(rest.Line, errTrailing)
	}
	if !errors.Is(err, io.EOF) {
		return nil, syntaxFault(doc, err)
	}
	budget.documentBytes = int64(len(doc.text))
	converter := yamlConverter{doc: doc, budget: budget}
	return converter.value(root.Content[0], lines, 0)
}

// yamlConverter builds unstructured content from nodes. Each alias gets a copy.
type yamlConverter struct {
	doc    *document
	budget *aliasBudget
	// alias is the outermost alias that is being expanded, or nil.
	alias *yaml.Node
}

func (c *yamlConverter) value(node *yaml.Node, lines *outline, depth int) (any, error) {
	value, err := c.rawValue(node, lines, depth)
	return preferInteger(value), err
}

func (c *yamlConverter) rawValue(node *yaml.Node, lines *outline, depth int) (any, error) {
	if depth > tree.MaxNesting {
		return nil, c.doc.fault(node.Line, errNesting)
	}
	if c.alias == nil {
		c.budget.writtenValues++
	} else if err := c.budget.spend(len(node.Value)); err != nil {
		return nil, c.doc.fault(c.alias.Line, err)
	}
	switch node.Kind {
	case yaml.AliasNode:
		if c.alias == nil {
			c.alias = node
			defer func() { c.alias = nil }()
		}
		return c.rawValue(node.Alias, nil, depth)
	case yaml.MappingNode:
		return c.mapping(node, lines, depth+1)
	case yaml.SequenceNode:
		return c.sequence(node, lines, depth+1)
	}
	value, err := scalarValue(node)
	if err != nil {
		return nil, c.doc.fault(node.Line, err)
	}
	return value, nil
}

func (c *yamlConverter) sequence(node *yaml.Node, lines *outline, depth int) (any, error) {
	items := make([]any, len(node.Content))
	for i, item := range node.Content {
		var err error
		items[i], err = c.value(item, lines.addItem(item.Line), depth)
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (c *yamlConverter) mapping(node *yaml.Node, lines *outline, depth int) (any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged *yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		if keyNode.Tag == "!!merge" && keyNode.Value == "<<" {
			if merged != nil {
				return nil, c.doc.fault(keyNode.Line, errRepeatedMerge)
			}
			merged = valueNode
			continue
		}
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		if _, repeated := fields[key]; repeated {
			return nil, c.doc.fault(keyNode.Line, repeatedKey(key))
		}
		fields[key], err = c.value(valueNode, lines.forField(key), depth)
		if err != nil {
			return nil, err
		}
	}
	if merged == nil {
		return fields, nil
	}
	return c.merge(fields, merged, depth)
}

func (c *yamlConverter) key(node *yaml.Node, depth int) (string, error) {
	value, err := c.rawValue(node, nil, depth)
	if err != nil {
		return "", err
	}
	key, err := keyText(value)
	if err != nil {
		return "", c.doc.fault(node.Line, err)
	}
	return key, nil
}

// merge adds what a "<<" brings in. A map's own keys win, then earlier sources.
func (c *yamlConverter) merge(fields map[string]any, node *yaml.Node, depth int) (any, error) {
	value, err := c.value(node, nil, depth)
	if err != nil {
		return nil, err
	}
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range sources {
		inherited, ok := source.(map[string]any)
		if !ok {
			return nil, c.doc.fault(node.Line, errMergeValue)
		}
		fields = overlay(inherited, fields)
	}
	return fields, nil
}

// overlay joins two maps. It reuses the larger, so that chains of merges stay linear.
func overlay(under, over map[string]any) map[string]any {
	if len(under) > len(over) {
		maps.Copy(under, over)
		return under
	}
	for key, value := range under {
		if _, set := over[key]; !set {
			over[key] = value
		}
	}
	return over
}
