package federate

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/policy"
)

// HookRank says where a hook of Helm or Argo CD stands in the order of writing: by its phase, and
// then by its weight. An ordinary object has phase 0, and its sync wave as its weight.
func (r engineView) HookRank() (phase, weight int, isHook bool) {
	return int(r.hook.Phase), r.hook.Weight, r.hook.Runs
}

// withoutIdleHooks leaves out the hooks for tests, deletion and rollback, which `helm template` prints too.
func (l *loader) withoutIdleHooks(inputs []input) []input {
	return slices.DeleteFunc(inputs, func(in input) bool {
		// An unknown event is refused later.
		if l.types.isFederated(in.GroupVersionKind().GroupKind()) || policy.CheckHook(in.Object) != nil {
			return false
		}
		hook := policy.HookOf(in.Object)
		if (hook.Runs || hook.WhyLeftOut != "") && in.GetName() == "" {
			nameHook(in.Unstructured)
		}
		if hook.WhyLeftOut != "" {
			l.leaveOut(RefOf(in.Unstructured), hook.WhyLeftOut)
		}
		// A skipped object is held, so that its copies are not pruned.
		return hook.WhyLeftOut != "" && !hook.IsSkipped
	})
}

// nameHook gives a fixed name to a hook that has only a generateName, as Argo CD's often do.
func nameHook(obj *unstructured.Unstructured) {
	if name := strings.TrimRight(obj.GetGenerateName(), "-."); name != "" {
		obj.SetName(name)
		obj.SetGenerateName("")
	}
}
