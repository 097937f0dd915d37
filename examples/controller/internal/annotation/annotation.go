// Package annotation reads and writes what the controller and its users note on
// hub objects. These are stored formats: later releases must keep reading them.
package annotation

import (
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/fleet"
)

// On a federated object.
const (
	// Finalizer is KubeFed's, so that either controller can finish the other's deletions.
	Finalizer = "kubefed.io/sync-controller"
	// Clusters holds the fleet's state of the object, which lists where its copies may be.
	Clusters = "fedsync.io/clusters"
	// Abandon lists the clusters that deletion does not wait for.
	Abandon = fleet.AnnotationAbandon
	// ConfirmDeletion lets a FederatedNamespace take its contents with it.
	ConfirmDeletion = "fedsync.io/confirm-deletion"
	// DeleteData, if "true", deletes copies that hold data where those would be released.
	DeleteData = "fedsync.io/delete-data"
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
const ConfirmRemovals = fleet.AnnotationConfirmRemovals

// OptionNames returns what stands for each of the library's options in the controller.
// Confirmation is the key of the annotation that confirms this shard's removals.
func OptionNames(confirmation string) map[string]string {
	return map[string]string{
		// A held removal's status has the whole command.
		"ConfirmRemovals": "",
		"ConfirmFailure":  "the annotation " + confirmation + " on the system namespace",
		"Abandon":         "the annotation " + Abandon,
		"Adopt":           "the label kubefed.io/managed=true on it",
		"DeleteData":      "the annotation " + DeleteData + "=true",
		"Retry":           "a new value of the annotation " + fleet.AnnotationRetry,
		"Release":         "the annotation " + Orphan + "=true",
	}
}

// Names returns the clusters in a comma-separated value. The whole value counts
// too, since the name of a kubeconfig context may hold a comma.
func Names(value string) []string {
	names := []string{value}
	for name := range strings.SplitSeq(value, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

type listing struct {
	Clusters []string `json:"clusters"`
}

// Listing returns a state that says only which clusters may hold a copy.
func Listing(clusters []string) string {
	value, _ := json.Marshal(listing{append([]string{}, clusters...)}) // Strings always encode.
	return string(value)
}

// ClustersOf returns the clusters that may hold a copy, and whether that list was
// stored. If not, as on an object of KubeFed's, they are those in its status.
func ClustersOf(obj *unstructured.Unstructured) (clusters []string, stored bool) {
	var state listing
	if json.Unmarshal([]byte(obj.GetAnnotations()[Clusters]), &state) == nil && state.Clusters != nil {
		return state.Clusters, true
	}
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "clusters")
	entries, _ := field.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if name, ok := fields["name"].(string); ok {
			clusters = append(clusters, name)
		}
	}
	return clusters, false
}

// StateOf returns an object's stored state, or else one that lists the clusters in its status.
func StateOf(obj *unstructured.Unstructured) string {
	clusters, stored := ClustersOf(obj)
	if stored {
		return obj.GetAnnotations()[Clusters]
	}
	return Listing(clusters)
}

// Deletion returns how an object with these annotations wants its copies deleted.
func Deletion(annotations map[string]string) (fleet.Deletion, error) {
	deletion := fleet.Deletion{Release: annotations[Orphan] == "true", Abandon: Names(annotations[Abandon]), Contents: fleet.ContentsAwaitEmpty}
	if annotations[ConfirmDeletion] == "true" {
		deletion.Contents = fleet.ContentsDeleteAll
	}
	value, ok := annotations[DeleteOption]
	if !ok || deletion.Release {
		return deletion, nil
	}
	// Preconditions and dry-run are left out: the fleet sets its own.
	var asked struct {
		GracePeriodSeconds *int64                      `json:"gracePeriodSeconds"`
		PropagationPolicy  *metav1.DeletionPropagation `json:"propagationPolicy"`
		OrphanDependents   bool                        `json:"orphanDependents"`
	}
	if err := json.Unmarshal([]byte(value), &asked); err != nil {
		return deletion, fmt.Errorf("annotation %s: %w", DeleteOption, err)
	}
	if asked.OrphanDependents && asked.PropagationPolicy == nil {
		asked.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	deletion.PropagationPolicy, deletion.GracePeriodSeconds = asked.PropagationPolicy, asked.GracePeriodSeconds
	return deletion, nil
}
