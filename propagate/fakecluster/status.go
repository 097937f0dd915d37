package fakecluster

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// MarkHealthy plays an object's controller: it replaces the status by one that
// health.Of judges Healthy. A workload gets all its replicas ready, a Job completes,
// and a custom resource gets the condition Ready. A LoadBalancer Service also gets a
// cluster IP. A kind that has no status, such as ConfigMap, is left as it is.
//
// For a workload, a PodDisruptionBudget, or a custom kind with a status subresource,
// the status is for the present generation. So the next change of spec makes the
// object Progressing. Other kinds, such as Job, keep their health.
//
// It fails if the object does not exist. Like [Cluster.DirectClient], it is not
// recorded, and works while the cluster is down or frozen.
func (c *Cluster) MarkHealthy(ref federate.Ref) error {
	return c.mark(ref, func(k kind, obj *unstructured.Unstructured) error {
		if k.hasStatus || k.custom {
			setHealthy(k, obj)
		}
		return nil
	})
}

// MarkFailed is like [Cluster.MarkHealthy], but health.Of judges the object Failed.
// A Deployment passes its progress deadline, a Job or a Pod fails, and other kinds
// get the condition Stalled. The status holds message. It gives an error for a kind
// that has no status.
func (c *Cluster) MarkFailed(ref federate.Ref, message string) error {
	return c.mark(ref, func(k kind, obj *unstructured.Unstructured) error {
		if !k.hasStatus && !k.custom {
			return unsupported("a " + k.Kind + " has no status, so it cannot be marked as failed")
		}
		setFailed(k, obj, message)
		return nil
	})
}

func (c *Cluster) mark(ref federate.Ref, setStatus func(kind, *unstructured.Unstructured) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.unusable(); err != nil {
		return err
	}
	k, served := c.servedKind(ref.GroupKind())
	if !served {
		return unsupported("the kind " + ref.GroupKind().String() + " is not served; outside the core group, a Ref needs its Group")
	}
	stored := c.table(k.resource).objects.get(keyOf(ref.Namespace, ref.Name))
	if stored == nil {
		return k.notFound(ref.Name)
	}
	obj := stored.decode()
	if err := setStatus(k, obj); err != nil {
		return err
	}
	if observesGenerations(k) {
		tree.Set(obj.Object, obj.GetGeneration(), "status", "observedGeneration")
	}
	if tree.Equal(obj.Object, stored.decode().Object) {
		return nil
	}
	// Without a subresource, the status counts towards the generation like any other field.
	if !k.hasStatus && k.hasGeneration {
		obj.SetGeneration(obj.GetGeneration() + 1)
	}
	c.put(k.resource, obj)
	return nil
}

// observesGenerations reports whether a kind's controller writes status.observedGeneration.
// A Job's does not, so a Job that has ended stays so when its spec changes.
func observesGenerations(k kind) bool {
	if k.custom {
		return k.hasStatus
	}
	return k.hasGeneration && (k.Group == "apps" || k.Group == "policy" || k.Kind == "ReplicationController")
}

// clearStatus keeps the status of Namespaces and CRDs, which the cluster itself writes.
func clearStatus(k kind, obj *unstructured.Unstructured) {
	if kinds.IsContainer(k.GroupKind()) {
		tree.Filter(obj.Object, func(c map[string]any) bool { return c["type"] != "Stalled" }, "status", "conditions")
		return
	}
	obj.Object["status"] = map[string]any{}
}

func setHealthy(k kind, obj *unstructured.Unstructured) {
	clearStatus(k, obj)
	setTrue := func(name, reason string) { setCondition(obj, condition(name, "True", reason, "")) }
	setCounts := func(count int64, names ...string) {
		for _, name := range names {
			tree.Set(obj.Object, count, "status", name)
		}
	}
	replicas := specCount(obj, "replicas")
	switch k.GroupKind() {
	case deployment:
		setCounts(replicas, "replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
		setTrue("Available", "MinimumReplicasAvailable")
		setTrue("Progressing", "NewReplicaSetAvailable")
	case kinds.StatefulSet:
		setCounts(replicas, "replicas", "currentReplicas", "updatedReplicas", "readyReplicas", "availableReplicas")
	case schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}, schema.GroupKind{Kind: "ReplicationController"}:
		setCounts(replicas, "replicas", "fullyLabeledReplicas", "readyReplicas", "availableReplicas")
	case schema.GroupKind{Group: "apps", Kind: "DaemonSet"}:
		setCounts(1, "desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable")
	case kinds.Job:
		setCounts(specCount(obj, "completions"), "succeeded")
		setTrue("Complete", "CompletionsReached")
	case kinds.Pod:
		tree.Set(obj.Object, "Running", "status", "phase")
		setTrue("Ready", "MarkedHealthy")
	case kinds.Claim, kinds.Volume:
		tree.Set(obj.Object, "Bound", "status", "phase")
	case kinds.APIService:
		setTrue("Available", "Passed")
	case kinds.Service:
		if tree.String(obj.Object, "spec", "type") == "LoadBalancer" && tree.String(obj.Object, "spec", "clusterIP") == "" {
			tree.Set(obj.Object, "10.96.0.100", "spec", "clusterIP")
		}
	case kinds.Namespace, kinds.CRD:
	default:
		setTrue("Ready", "MarkedHealthy")
	}
}

func setFailed(k kind, obj *unstructured.Unstructured, message string) {
	clearStatus(k, obj)
	switch k.GroupKind() {
	case deployment:
		setCondition(obj, condition("Progressing", "False", "ProgressDeadlineExceeded", message))
	case kinds.Job:
		tree.Set(obj.Object, int64(1), "status", "failed")
		setCondition(obj, condition("Failed", "True", "BackoffLimitExceeded", message))
	case kinds.Pod:
		obj.Object["status"] = map[string]any{"phase": "Failed", "message": message}
	default:
		setCondition(obj, condition("Stalled", "True", "MarkedFailed", message))
	}
}

// specCount returns a number from the spec that defaults to 1.
func specCount(obj *unstructured.Unstructured, name string) int64 {
	if count, set := tree.Int(obj.Object, "spec", name); set {
		return count
	}
	return 1
}

func condition(name, status, reason, message string) map[string]any {
	fields := map[string]any{"type": name, "status": status, "reason": reason}
	if message != "" {
		fields["message"] = message
	}
	return fields
}

// setCondition replaces the condition of the same type, or adds one.
func setCondition(obj *unstructured.Unstructured, fields map[string]any) {
	all := tree.List(obj.Object, "status", "conditions")
	at := slices.IndexFunc(all, func(other any) bool { return tree.Equal(tree.Child(other, "type"), fields["type"]) })
	if at < 0 {
		all = append(all, fields)
	} else {
		all[at] = fields
	}
	tree.Set(obj.Object, all, "status", "conditions")
}
