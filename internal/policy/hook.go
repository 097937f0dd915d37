package policy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fedsync/fedsync/internal/marker"
)

// Phase says when a hook is written.
type Phase int

// The phases, in their order.
const (
	Early Phase = iota - 1
	WithWorkloads
	Late
)

// Hook is what an object's annotations for Helm or Argo CD ask for.
type Hook struct {
	// Runs is set for a hook of an installation, an upgrade or a sync.
	Runs  bool
	Phase Phase
	// Weight is also an ordinary object's wave.
	Weight int
	// InstallOnly is set if Helm would leave the object alone in an upgrade.
	InstallOnly bool
	// WhyLeftOut is set for any other hook.
	WhyLeftOut string
	// IsSkipped is set if the object is only not to be written, and so is still part of the input.
	IsSkipped bool
}

const (
	helmHook   = "helm.sh/hook"
	helmWeight = "helm.sh/hook-weight"
	argoHook   = "argocd.argoproj.io/hook"
	argoWave   = "argocd.argoproj.io/sync-wave"
)

// HookOf reads obj's annotations. As in Argo CD, its own hide Helm's.
func HookOf(obj map[string]any) Hook {
	if events := marker.Annotation(obj, argoHook); events != "" {
		return argoHookOf(events, weightOf(obj, argoWave, helmWeight))
	}
	// Helm 2 marked CRDs so, which are written first anyway.
	if events := marker.Annotation(obj, helmHook); events != "" && !says(events, "crd-install") {
		return helmHookOf(events, weightOf(obj, helmWeight))
	}
	return Hook{Weight: weightOf(obj, argoWave)}
}

var hookEvents = map[string][]string{
	helmHook: {
		"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete", "pre-rollback", "post-rollback",
		"test", "test-success", "test-failure", "crd-install",
	},
	argoHook: {"PreSync", "Sync", "PostSync", "Skip", "SyncFail", "PreDelete", "PostDelete"},
}

// CheckHook refuses an unknown event. The object would be left out, and its copies pruned.
func CheckHook(obj map[string]any) error {
	for _, key := range []string{argoHook, helmHook} {
		events := marker.Annotation(obj, key)
		if events == "" {
			continue
		}
		known := strings.Join(hookEvents[key], ", ")
		for _, event := range splitList(events) {
			if event != "" && !says(known, event) {
				return fmt.Errorf("annotation %s has the unknown event %q: write some of %s, with commas between", key, event, known)
			}
		}
	}
	return nil
}

func argoHookOf(events string, weight int) Hook {
	hook := Hook{Runs: true, Weight: weight}
	switch {
	case says(events, "Skip"):
		return Hook{WhyLeftOut: "it is marked " + argoHook + "=Skip", IsSkipped: true}
	case says(events, "PreSync"):
		hook.Phase = Early
	case says(events, "Sync"):
		hook.Phase = WithWorkloads
	case says(events, "PostSync"):
		hook.Phase = Late
	default:
		return leftOut(events)
	}
	return hook
}

func helmHookOf(events string, weight int) Hook {
	hook := Hook{Runs: true, Weight: weight, InstallOnly: !says(events, "pre-upgrade") && !says(events, "post-upgrade")}
	switch {
	case says(events, "pre-install"):
		hook.Phase = Early
	case says(events, "post-install") && says(events, "pre-upgrade"):
		// It may need the workloads, and they may need it. Either order could wait for ever.
		return Hook{Runs: true, Phase: WithWorkloads}
	case says(events, "pre-upgrade"):
		hook.Phase = Early
	case says(events, "post-install"), says(events, "post-upgrade"):
		hook.Phase = Late
	default:
		return leftOut(events)
	}
	return hook
}

func leftOut(events string) Hook {
	return Hook{WhyLeftOut: fmt.Sprintf("it is a hook for %q, and only those for an installation, an upgrade or a sync are run", events)}
}

// weightOf returns the first of some annotations that is a number. Like Helm, it takes anything else for 0.
func weightOf(obj map[string]any, keys ...string) int {
	for _, key := range keys {
		if weight, err := strconv.Atoi(strings.TrimSpace(marker.Annotation(obj, key))); err == nil {
			return weight
		}
	}
	return 0
}
