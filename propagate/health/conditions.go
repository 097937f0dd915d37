package health

import (
	"strconv"
	"strings"

	"github.com/fedsync/fedsync/internal/tree"
)

// condition is an entry of status.conditions. A nil one is absent, and neither true nor false.
type condition map[string]any

func conditions(obj map[string]any) []condition { return conditionsIn(tree.Map(obj, "status")) }

func conditionsIn(part map[string]any) []condition {
	var all []condition
	for _, fields := range tree.Maps(part, "conditions") {
		all = append(all, fields)
	}
	return all
}

func conditionNamed(obj map[string]any, name string) condition {
	return tree.Find(tree.Maps(obj, "status", "conditions"), "type", name)
}

func (c condition) name() string   { return tree.String(c, "type") }
func (c condition) reason() string { return tree.String(c, "reason") }
func (c condition) isTrue() bool   { return strings.EqualFold(c.status(), "True") }
func (c condition) isFalse() bool  { return strings.EqualFold(c.status(), "False") }

// status is also that of an operator which writes a boolean.
func (c condition) status() string {
	if value, isBool := c["status"].(bool); isBool {
		return strconv.FormatBool(value)
	}
	return tree.String(c, "status")
}

// followsSpec reports whether a rule reads the condition and needs it renewed
// for each generation. A CRD's Established is not: it is set once, for good.
func (c condition) followsSpec() bool {
	switch c.name() {
	case "Ready", "Reconciling", "Stalled", "Available", "Progressing", "ReplicaFailure", "Complete", "Failed", "NamesAccepted", "Accepted", "Programmed", "ResolvedRefs":
		return true
	}
	return false
}

// explains returns a result whose message describes the condition.
func (c condition) explains(status Status) Result {
	message := strings.TrimSuffix(c.name()+"="+c.status(), "=")
	for _, detail := range []string{c.reason(), tree.String(c, "message")} {
		if detail != "" {
			message += ": " + detail
		}
	}
	return Result{status, message}
}

func reconcilingOrStalled(obj map[string]any) (Result, bool) {
	for _, c := range conditions(obj) {
		switch {
		case c.isTrue() && c.name() == "Reconciling":
			return c.explains(Progressing), true
		case c.isTrue() && c.name() == "Stalled":
			return c.explains(Failed), true
		}
	}
	return Result{}, false
}

// readyConditions judges a built-in kind that has no rule of its own.
func readyConditions(obj map[string]any) Result {
	for _, name := range []string{"Ready", "Available"} {
		if c := conditionNamed(obj, name); c.isFalse() || c.status() == "Unknown" {
			return c.explains(Progressing)
		}
	}
	if ready := conditionNamed(obj, "Ready"); ready.isTrue() {
		return ready.explains(Healthy)
	}
	return exists(obj)
}
