// Package annotation reads and writes what the controller and its users note on
// hub objects. These are stored formats: later releases must keep reading them.
package annotation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate"
)

// On a federated object.
const (
	// Finalizer is KubeFed's, so that either controller can finish the other's deletions.
	Finalizer = "kubefed.io/sync-controller"
	// Clusters holds a [Holding].
	Clusters = "fedsync.io/clusters"
	// Abandon lists the clusters that deletion does not wait for.
	Abandon = "fedsync.io/abandon-clusters"
	// ConfirmDeletion lets a FederatedNamespace take its contents with it.
	ConfirmDeletion = "fedsync.io/confirm-deletion"
	// Orphan keeps the copies when the object is deleted.
	Orphan = "kubefed.io/orphan"
	// DeleteOption holds the metav1.DeleteOptions for the copies.
	DeleteOption = "kubefed.io/deleteoption"
	// Name is the copies' name, where a custom resource cannot have it.
	Name = "fedsync.io/name"
)

// ConfirmRemovals is on the system namespace, and lists the clusters whose held
// removals may go ahead. It is not read from federated objects, whose authors
// could otherwise remove one another's copies.
const ConfirmRemovals = "fedsync.io/confirm-removals"

// Lists reports whether a comma-separated value has a cluster. The whole value
// counts too, since the name of a kubeconfig context may hold a comma.
func Lists(value, cluster string) bool {
	return value == cluster || slices.ContainsFunc(strings.Split(value, ","), func(name string) bool {
		return strings.TrimSpace(name) == cluster
	})
}

// DeleteOptions returns how an object with these annotations wants its copies deleted.
func DeleteOptions(annotations map[string]string) (propagate.DeleteOptions, error) {
	if annotations[Orphan] == "true" {
		return propagate.DeleteOptions{Release: true}, nil
	}
	value, ok := annotations[DeleteOption]
	if !ok {
		return propagate.DeleteOptions{}, nil
	}
	// Preconditions and dry-run are left out: the dispatcher sets its own.
	var asked struct {
		GracePeriodSeconds *int64                      `json:"gracePeriodSeconds"`
		PropagationPolicy  *metav1.DeletionPropagation `json:"propagationPolicy"`
		OrphanDependents   bool                        `json:"orphanDependents"`
	}
	if err := json.Unmarshal([]byte(value), &asked); err != nil {
		return propagate.DeleteOptions{}, fmt.Errorf("annotation %s: %w", DeleteOption, err)
	}
	if asked.OrphanDependents && asked.PropagationPolicy == nil {
		asked.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	return propagate.DeleteOptions{PropagationPolicy: asked.PropagationPolicy, GracePeriodSeconds: asked.GracePeriodSeconds}, nil
}
