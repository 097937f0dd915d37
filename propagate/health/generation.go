package health

import (
	"strconv"

	"github.com/fedsync/fedsync/internal/tree"
)

func generation(obj map[string]any) (int64, bool) {
	return tree.Int(obj, "metadata", "generation")
}

// observedGeneration reads that field of a status or a condition. Some
// controllers write it as a string.
func observedGeneration(fields map[string]any) (int64, bool) {
	if text, ok := fields["observedGeneration"].(string); ok {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	return tree.Int(fields, "observedGeneration")
}

// outdatedStatus reports a status that describes another generation. That includes a
// later one, which means that the status was restored or copied from another object.
func outdatedStatus(obj map[string]any) (Result, bool) {
	current, known := generation(obj)
	observed, recorded := observedGeneration(tree.Map(obj, "status"))
	if !known || !recorded || observed == current {
		return Result{}, false
	}
	return progressing("status describes generation %d, not %d", observed, current), true
}

func neverObserved(obj map[string]any) bool {
	_, known := generation(obj)
	_, recorded := observedGeneration(tree.Map(obj, "status"))
	return known && !recorded
}

// isBehind reports whether a condition describes an earlier generation of obj.
func (c condition) isBehind(obj map[string]any) bool {
	current, known := generation(obj)
	observed, recorded := observedGeneration(c)
	return known && recorded && observed < current
}

func outdatedCondition(obj map[string]any, all []condition) (Result, bool) {
	current, known := generation(obj)
	if !known {
		return Result{}, false
	}
	var result Result
	var anyBehind, anyCurrent bool
	for _, c := range all {
		switch observed, recorded := observedGeneration(c); {
		case !recorded:
		case observed >= current:
			anyCurrent = true
		default:
			anyBehind = true
			result = progressing("condition %s describes generation %d, not %d", c.name(), observed, current)
			if c.followsSpec() {
				return result, true
			}
		}
	}
	return result, anyBehind && !anyCurrent
}
