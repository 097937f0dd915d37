package health

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Summary is the health of one object across clusters.
type Summary struct {
	// Selected counts the clusters, and Healthy those whose copy is [Healthy].
	Selected, Healthy int
	// DesiredReplicas and ReadyReplicas add up the copies of a Deployment,
	// StatefulSet, ReplicaSet or DaemonSet, and are 0 for other kinds. Ready
	// replicas may be of any version. Those beyond a copy's desired number are
	// left out, so that a surge in one cluster hides no shortfall in another.
	DesiredReplicas, ReadyReplicas int64
}

// Summarize sums up the copies of one object. Pass one argument for each
// selected cluster, and nil where it has no copy: that cluster counts as
// selected and not healthy, and adds no replicas.
func (c Checks) Summarize(copies ...*unstructured.Unstructured) Summary {
	summary := Summary{Selected: len(copies)}
	for _, obj := range copies {
		if obj == nil {
			continue
		}
		if c.Of(obj).Status == Healthy {
			summary.Healthy++
		}
		if w, isWorkload := workloads[obj.GroupVersionKind().GroupKind()]; isWorkload {
			desired, ready := w.replicas(obj.Object)
			summary.DesiredReplicas += desired
			summary.ReadyReplicas += min(ready, desired)
		}
	}
	return summary
}
