package federate

import (
	"slices"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

// RestartsFor returns the ConfigMaps and Secrets whose changes restart a workload in a cluster, and whether its
// annotation fedsync.io/restart asks for that. Without the annotation it returns them only with byDefault,
// and only for a Deployment, StatefulSet, DaemonSet or Argo Rollout. It does not report a failure to render.
func (r engineView) RestartsFor(cluster Cluster, byDefault bool) (refs []Ref, isAskedFor bool) {
	gk := r.ref.GroupKind()
	isUsual := byDefault && kinds.ReplacesPods(gk)
	mayAsk := r.restart != "" || slices.ContainsFunc(r.overrides, func(o override) bool { return o.setsRestart })
	canRestart := kinds.ReplacesPods(gk) || kinds.IsCustom(gk)
	isCandidate := isUsual || mayAsk
	if !isCandidate || !canRestart {
		return nil, false
	}
	obj, err := r.Among([]Cluster{cluster}).Render(cluster)
	if err != nil {
		return nil, false
	}
	setting := marker.Annotation(obj.Object, policy.Restart)
	isAskedFor = setting == "true"
	isImplied := isUsual && setting == ""
	if !isAskedFor && !isImplied {
		return nil, false
	}

	// A Pod does not read the Secrets with which its images are pulled.
	pod := tree.Without(tree.Map(obj.Object, "spec", "template", "spec"), "imagePullSecrets")
	c := collector{namespace: obj.GetNamespace(), optional: map[Ref]bool{}}
	c.podSpec(pod)
	for _, dependency := range c.sorted() {
		if kinds.IsConfiguration(dependency.Ref.GroupKind()) {
			refs = append(refs, dependency.Ref)
		}
	}
	return refs, isAskedFor
}
