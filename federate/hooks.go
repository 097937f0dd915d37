package federate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/policy"
)

// HookRank says where a hook of Helm or Argo CD stands in the order of writing: by its phase, and
// then by its weight. Workloads have 0 for both.
func (r *Resource) HookRank() (phase, weight int, isHook bool) {
	return int(r.hook.Phase), r.hook.Weight, r.hook.Runs
}

// withoutIdleHooks leaves out the hooks for tests, deletion and rollback, which `helm template` prints too.
func (l *loader) withoutIdleHooks(inputs []input) []input {
	return slices.DeleteFunc(inputs, func(in input) bool {
		if l.types.isFederated(in.GroupVersionKind().GroupKind()) {
			return false
		}
		hook := policy.HookOf(in.Object)
		if hook != (policy.Hook{}) && in.GetName() == "" {
			nameHook(in.Unstructured)
		}
		if hook.WhyLeftOut != "" {
			l.leaveOut(RefOf(in.Unstructured), hook.WhyLeftOut)
		}
		return hook.WhyLeftOut != ""
	})
}

// nameHook gives a fixed name to a hook that has only a generateName, as Argo CD's often do.
func nameHook(obj *unstructured.Unstructured) {
	if name := strings.TrimRight(obj.GetGenerateName(), "-."); name != "" {
		obj.SetName(name)
		obj.SetGenerateName("")
	}
}
