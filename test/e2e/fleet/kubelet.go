package fleet

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// PlayKubelet starts a namespace's Pods until the test ends. A Pod then is ready
// or, if it is a Job's, succeeds, unless crashes says that it keeps restarting.
func (s *Server) PlayKubelet(t testing.TB, namespace string, crashes func(*corev1.Pod) bool) {
	pods := kubernetes.NewForConfigOrDie(s.Config).CoreV1().Pods(namespace)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			// Whatever fails is tried again in the next round.
			pending, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
			if err != nil {
				return
			}
			for _, pod := range pending.Items {
				_, _ = pods.Patch(ctx, pod.Name, types.MergePatchType, podStatus(&pod, crashes(&pod)), metav1.PatchOptions{}, "status")
			}
		}, 100*time.Millisecond)
	})
}

func podStatus(pod *corev1.Pod, crashes bool) []byte {
	switch {
	case crashes:
		return fmt.Appendf(nil, `{"status":{"phase":"Running","containerStatuses":[{"name":%q,"restartCount":100}]}}`, pod.Spec.Containers[0].Name)
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return fmt.Appendf(nil, `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}}`,
			pod.CreationTimestamp.UTC().Format(time.RFC3339))
	}
	return []byte(`{"status":{"phase":"Succeeded"}}`)
}
