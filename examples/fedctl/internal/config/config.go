// Package config reads the file that --config names. Its errors give a line and
// a key, and quote no value.
package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxSize = 16 << 20

// File is a config file whose clusters have been checked.
type File struct {
	Path     string
	Clusters []Cluster
	// Settings are all other keys, in the file's order.
	Settings []Setting
}

// Setting is one key and what stands under it.
type Setting struct {
	// Key is the last part of the key's place, and path all of it.
	Key        string
	path, file string
	node       *yaml.Node
}

// Read reads a file of YAML or JSON.
func Read(path string) (*File, error) {
	root, err := parse(path)
	if err != nil {
		return nil, err
	}
	settings, err := Setting{path: "the file", file: path, node: root}.members("")
	if err != nil {
		return nil, err
	}
	file := &File{Path: path}
	for _, setting := range settings {
		if setting.Key != "clusters" {
			file.Settings = append(file.Settings, setting)
			continue
		}
		file.Clusters, err = setting.clusters()
		if err != nil {
			return nil, err
		}
	}
	return file, nil
}

func parse(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("--config: %w", err)
	case len(content) > maxSize:
		return nil, fmt.Errorf("%s: a config file may have at most %d MiB", path, maxSize>>20)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(asYAML(content))); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fmt.Errorf("%s: the config file is empty", path)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			// The parser would quote it.
			return nil, fmt.Errorf("%s: a value starts with * and names no anchor: put it in quotes", path)
		case err != nil:
			return nil, fmt.Errorf("%s: %s%s", path, strings.TrimPrefix(err.Error(), "yaml: "), likelyCause(content))
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s: line %d: a config file has only one document", path, document.Content[0].Line)
		default:
			root = document.Content[0]
		}
	}
}

const noBreakSpace = "\u00a0"

var tabIndent = regexp.MustCompile(`(?m)^ *\t`)

// likelyCause names an invisible mistake in a file that does not parse. The parser does not say what it found.
func likelyCause(content []byte) string {
	switch {
	case tabIndent.Match(content):
		return " (indent with spaces, not tabs)"
	case bytes.Contains(content, []byte(noBreakSpace)):
		return " (a no-break space is not a space to YAML)"
	}
	return ""
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML respells the strings of a JSON file, and keeps its lines. The YAML parser knows
// neither \/ nor surrogate pairs, and only it gives the lines of keys.
func asYAML(content []byte) []byte {
	if !json.Valid(content) || !utf8.Valid(content) {
		return content
	}
	return jsonString.ReplaceAllFunc(content, func(quoted []byte) []byte {
		var text string
		_ = json.Unmarshal(quoted, &text) // The whole file is valid.
		return []byte(strconv.Quote(text))
	})
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// Errorf returns an error that starts with the setting's place.
func (s Setting) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: line %d: %s %s", s.file, s.node.Line, s.path, fmt.Sprintf(format, args...))
}

func (s Setting) child(key, path string, node *yaml.Node) Setting {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Setting{Key: key, path: path, file: s.file, node: node}
}

// Text returns a scalar as it was typed, so that 004 and 1.10 stay what they are.
func (s Setting) Text() (string, error) {
	switch {
	case isNull(s.node):
		return "", s.Errorf(`has no value: write KEY: VALUE, with a space, or "" for an empty one`)
	case s.node.Kind != yaml.ScalarNode:
		return "", s.Errorf("must be one value, not a list or a map")
	case strings.HasPrefix(s.node.Tag, "!") && !strings.HasPrefix(s.node.Tag, "!!"):
		return "", s.Errorf("starts with !: put it in quotes")
	}
	return s.node.Value, nil
}

// Bool also takes yes and no, as kubectl does.
func (s Setting) Bool() (value bool, _ error) {
	if isNull(s.node) || s.node.Decode(&value) != nil {
		return false, s.Errorf("must be true or false")
	}
	return value, nil
}

// Items returns the items of a list. A single value counts as a list of one.
func (s Setting) Items() []Setting {
	if s.node.Kind != yaml.SequenceNode {
		return []Setting{s}
	}
	items := make([]Setting, len(s.node.Content))
	for i, node := range s.node.Content {
		items[i] = s.child(s.Key, fmt.Sprintf("%s[%d]", s.path, i), node)
	}
	return items
}

// Members returns the keys of a map, in the file's order.
func (s Setting) Members() ([]Setting, error) { return s.members(s.path + ".") }

func (s Setting) members(prefix string) ([]Setting, error) {
	if s.node.Kind != yaml.MappingNode {
		return nil, s.Errorf("must be a map of keys and values%s", likelyCause([]byte(s.node.Value)))
	}
	seen := map[string]bool{}
	for i := 0; i < len(s.node.Content); i += 2 {
		key := s.node.Content[i]
		if strings.Contains(key.Value, noBreakSpace) {
			return nil, fmt.Errorf("%s: line %d: a no-break space is not a space to YAML", s.file, key.Line)
		}
		if seen[key.Value] {
			return nil, s.child("", prefix+quotable(key.Value), key).Errorf("is given twice")
		}
		seen[key.Value] = true
	}
	// Decoding follows merge keys.
	var nodes map[string]yaml.Node
	if s.node.Decode(&nodes) != nil {
		return nil, s.Errorf("has a key that is no string, or a bad merge")
	}
	var members []Setting
	for _, key := range slices.Sorted(maps.Keys(nodes)) {
		node := nodes[key]
		members = append(members, s.child(key, prefix+quotable(key), &node))
	}
	slices.SortStableFunc(members, func(a, b Setting) int { return a.node.Line - b.node.Line })
	return members, nil
}

// quotable cuts off what may be a value: "token:abc" and "token=abc" are each one key.
func quotable(key string) string {
	if end := strings.IndexAny(key, ":= "); end >= 0 {
		return key[:end]
	}
	return key
}

// Resolve returns a path that is relative to the file as one that is relative to the working directory.
func (f *File) Resolve(path string) string {
	if path == "-" || path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.Path), path)
}
