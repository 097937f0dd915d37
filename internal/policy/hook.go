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

// Hook is what an object's annotations for Helm or Argo CD ask for. The zero value is an ordinary object.
type Hook struct {
	// Runs is set for a hook of an installation, an upgrade or a sync.
	Runs   bool
	Phase  Phase
	Weight int
	// WhyLeftOut is set for any other hook.
	WhyLeftOut string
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
	return Hook{}
}

func argoHookOf(events string, weight int) Hook {
	hook := Hook{Runs: true, Weight: weight}
	switch {
	case says(events, "Skip"):
		return Hook{WhyLeftOut: "it is marked " + argoHook + "=Skip"}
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
	hook := Hook{Runs: true, Weight: weight}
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
