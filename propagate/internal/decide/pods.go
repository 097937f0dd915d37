package decide

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// This file says what a copy of a workload can prove.

// RunsNoPod reports whether a workload has no Pod to run once it has the spec of next. Live is the copy now. Both may be nil.
func RunsNoPod(next, live *unstructured.Unstructured) bool {
	if next == nil {
		return false
	}
	if replicas, isSet := tree.Int(next.Object, "spec", "replicas"); isSet || live == nil {
		return isSet && replicas == 0
	}

	// A DaemonSet has as many Pods as it finds nodes.
	nodes, isCounted := tree.Int(live.Object, "status", "desiredNumberScheduled")
	observed, _ := tree.Int(live.Object, "status", "observedGeneration")
	looksElsewhere := slices.ContainsFunc([]string{"nodeSelector", "affinity", "tolerations"}, func(field string) bool {
		return !tree.Equal(tree.Get(next.Object, "spec", "template", "spec", field), tree.Get(live.Object, "spec", "template", "spec", field))
	})
	return isCounted && nodes == 0 && observed == live.GetGeneration() && !looksElsewhere
}

// ImageVersions returns the tags and digests of a workload's images. A copy that is pinned to other ones
// proves nothing about these, and one that only pulls them from another registry does.
func ImageVersions(workload *unstructured.Unstructured) string {
	pod := tree.Map(workload.Object, "spec", "template", "spec")
	if pod == nil {
		pod = tree.Map(workload.Object, "spec")
	}
	var versions []string
	for _, container := range slices.Concat(tree.Maps(pod, "initContainers"), tree.Maps(pod, "containers")) {
		name := path.Base(tree.String(container, "image"))
		_, version, _ := strings.Cut(name, ":")
		versions = append(versions, cmp.Or(version, name))
	}
	return strings.Join(versions, " ")
}
