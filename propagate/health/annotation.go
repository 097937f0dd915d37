package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fedsync/fedsync/internal/policy"
)

// byOwnRule judges an object by its annotation fedsync.io/healthy-when.
func byOwnRule(rule policy.HealthRule, obj map[string]any) Result {
	if rule.Condition != "" {
		return byCondition(rule, obj)
	}
	// No message quotes the value that was found, since it may be a Secret's.
	switch found := rule.Find(obj); {
	case len(found) == 0:
		return progressing("%s is not set", rule.Path)
	case rule.Value == "":
		return Result{Healthy, rule.Path + " is set"}
	case len(found) > 1:
		return progressing("%s has %d values, and must have one", rule.Path, len(found))
	case strings.TrimSpace(fmt.Sprint(found[0])) != rule.Value:
		return progressing("%s is not %s", rule.Path, rule.Value)
	}
	return Result{Healthy, rule.Path + " is " + rule.Value}
}

func byCondition(rule policy.HealthRule, obj map[string]any) Result {
	all := conditions(obj)
	i := slices.IndexFunc(all, func(c condition) bool { return strings.EqualFold(c.name(), rule.Condition) })
	if i < 0 {
		return progressing("it has no condition %s", rule.Condition)
	}
	c := all[i]
	current, known := generation(obj)
	if observed, recorded := observedGeneration(c); known && recorded && observed != current {
		return progressing("condition %s describes generation %d, not %d", c.name(), observed, current)
	}
	if !strings.EqualFold(c.status(), rule.Value) {
		return c.explains(Progressing)
	}
	return c.explains(Healthy)
}
