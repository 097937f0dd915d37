// Package variables expands ${cluster.name}, ${cluster.labels.KEY} and
// ${cluster.values.KEY} in strings. Its errors quote no part of the text.
package variables

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fedsync/fedsync/internal/tree"
)

const opening = "${cluster."

// Source is the part of a cluster that a variable reads.
type Source string

// The sources.
const (
	Name   Source = ""
	Labels Source = "labels"
	Values Source = "values"
)

// Variable is one use of a variable.
type Variable struct {
	Source Source
	Key    string
	// Default stands in for what is missing or empty, if HasDefault is set.
	Default    string
	HasDefault bool
}

// Resolver returns the text for a variable.
type Resolver func(Variable) (string, error)

var (
	afterOpening = regexp.MustCompile(`^(?:name|(labels|values)\.([\w./-]+))(:-[^}]*)?\}`)

	errSyntax = errors.New("a variable must be ${cluster.name}, ${cluster.labels.KEY} or ${cluster.values.KEY}, " +
		"with an optional :-default; write $${cluster. for the text itself")
	errNested = errors.New("a variable's default cannot hold another variable")
)

// In reports whether text has a variable, or an escaped one.
func In(text string) bool { return strings.Contains(text, opening) }

// Within is In for each string value of unstructured content.
func Within(value any) bool {
	switch v := value.(type) {
	case string:
		return In(v)
	case []any:
		return slices.ContainsFunc(v, Within)
	case map[string]any:
		for _, member := range v {
			if Within(member) {
				return true
			}
		}
	}
	return false
}

// Escape returns what expands to text.
func Escape(text string) string { return strings.ReplaceAll(text, opening, "$"+opening) }

// Expand replaces the variables in text. What replaces one is not read again.
func Expand(text string, resolve Resolver) (string, error) {
	if !In(text) {
		return text, nil
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, opening)
		before, isEscaped := strings.CutSuffix(before, "$")
		if !found {
			return out.String() + text, nil
		}
		out.WriteString(before)
		if isEscaped {
			out.WriteString(opening)
			text = after
			continue
		}
		variable, rest, err := parse(after)
		if err != nil {
			return "", err
		}
		value, err := resolve(variable)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest
	}
}

// parse reads a variable from what follows its opening.
func parse(text string) (_ Variable, rest string, _ error) {
	parts := afterOpening.FindStringSubmatch(text)
	if parts == nil {
		return Variable{}, "", errSyntax
	}
	variable := Variable{Source: Source(parts[1]), Key: parts[2]}
	variable.Default, variable.HasDefault = strings.CutPrefix(parts[3], ":-")
	if strings.Contains(variable.Default, "${") {
		return Variable{}, "", errNested
	}
	return variable, text[len(parts[0]):], nil
}

// MapStrings returns a copy of unstructured content, with edit applied to each string
// value and to no key. An error starts with the string's pointer below path.
func MapStrings(value any, path []string, edit func(string) (string, error)) (any, error) {
	var err error
	switch v := value.(type) {
	case string:
		edited, err := edit(v)
		if err != nil && len(path) > 0 {
			err = fmt.Errorf("%s: %w", tree.Pointer(path), err)
		}
		return edited, err
	case map[string]any:
		out := make(map[string]any, len(v))
		// In order, so that the same fault is reported each time.
		for _, key := range slices.Sorted(maps.Keys(v)) {
			out[key], err = MapStrings(v[key], append(path, key), edit)
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	case []any:
		out := make([]any, len(v))
		for i := range v {
			out[i], err = MapStrings(v[i], append(path, strconv.Itoa(i)), edit)
			if err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	return value, nil
}

// ExpandAll is Expand for each string value of unstructured content. It returns a copy.
func ExpandAll(value any, resolve Resolver) (any, error) {
	return MapStrings(value, nil, func(text string) (string, error) { return Expand(text, resolve) })
}

// EscapeAll is Escape for each string value of unstructured content. It returns a copy.
func EscapeAll(value any) any {
	escaped, _ := MapStrings(value, nil, func(text string) (string, error) { return Escape(text), nil }) // The edit never fails.
	return escaped
}

// Find returns the variables in unstructured content, each once.
func Find(value any) (found []Variable, _ error) {
	_, err := ExpandAll(value, func(variable Variable) (string, error) {
		if !slices.Contains(found, variable) {
			found = append(found, variable)
		}
		return "", nil
	})
	return found, err
}
