package policy

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/fedsync/fedsync/internal/tree"
)

// HealthRule is the value of HealthyWhen. The zero value is "exists".
type HealthRule struct {
	// Condition is the type of a condition, and Path a JSONPath. At most one is set.
	Condition, Path string
	// Value is what either must have. It is empty for a path that only has to exist.
	Value string
}

// Each union and each recursive descent multiplies what a path finds.
const (
	longestPath  = 512
	mostCommas   = 4
	mostDescents = 1
)

var (
	conditionRule = regexp.MustCompile(`^condition=([\w./-]+)(?:=(\w+))?$`)
	// The quotes are those that a shell needs, and that people copy from a kubectl command.
	pathRule = regexp.MustCompile(`^jsonpath=['"]?(\{[^{}]+\})['"]?(?:=\s*['"]?([^='"].*?)['"]?)?$`)
	// barePathRule has no braces, which kubectl allows too. An = within brackets belongs to a filter.
	barePathRule = regexp.MustCompile(`^jsonpath=['"]?((?:[^{}\[\]='"\s]|\[[^{}\[\]]*\])+)['"]?(=.*)?$`)
)

// HealthRuleOf returns obj's own rule, and whether it has one.
func HealthRuleOf(obj map[string]any) (_ HealthRule, hasRule bool, _ error) {
	value, hasRule := tree.Map(obj, "metadata", "annotations")[HealthyWhen]
	if !hasRule {
		return HealthRule{}, false, nil
	}
	text, _ := value.(string)
	rule, err := parseHealthRule(strings.TrimSpace(text))
	if err != nil {
		return rule, true, fmt.Errorf("annotation %s: %w", HealthyWhen, err)
	}
	return rule, true, nil
}

func parseHealthRule(text string) (HealthRule, error) {
	if text == "exists" {
		return HealthRule{}, nil
	}
	if parts := conditionRule.FindStringSubmatch(text); parts != nil {
		return HealthRule{Condition: parts[1], Value: cmp.Or(parts[2], "True")}, nil
	}
	parts := pathRule.FindStringSubmatch(barePathRule.ReplaceAllString(text, "jsonpath={$1}$2"))
	if parts == nil {
		return HealthRule{}, errors.New("want condition=Type[=Status], jsonpath={.path}[=value] or exists")
	}
	// As in kubectl, the first dot may be left out.
	rule := HealthRule{Path: "{." + strings.TrimPrefix(strings.TrimPrefix(parts[1][1:], "$"), "."), Value: parts[2]}
	if len(rule.Path) > longestPath || strings.Count(rule.Path, ",") > mostCommas || strings.Count(rule.Path, "..") > mostDescents {
		return HealthRule{}, fmt.Errorf(`a path may have at most %d bytes, %d commas and %d ".."`, longestPath, mostCommas, mostDescents)
	}
	return rule, jsonpath.New(HealthyWhen).Parse(rule.Path)
}

// Find returns the values at the rule's path in obj. A path that does not fit has none.
func (r HealthRule) Find(obj map[string]any) (found []any) {
	path := jsonpath.New(HealthyWhen).AllowMissingKeys(true)
	if path.Parse(r.Path) != nil {
		return nil
	}
	results, _ := path.FindResults(obj)
	for _, values := range results {
		for _, value := range values {
			if value.IsValid() && value.Interface() != nil {
				found = append(found, value.Interface())
			}
		}
	}
	return found
}
