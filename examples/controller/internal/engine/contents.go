package engine

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/federate"
)

const namespaceAdvice = "or annotate this FederatedNamespace with " + annotation.ConfirmDeletion + "=true to go ahead or " +
	annotation.Orphan + "=true to keep everything"

// holdForContents returns why a member's Namespace is not to be deleted yet, if
// it is not. The hub knows nothing of copies that were released or orphaned.
func (e *Engine) holdForContents(ctx context.Context, j job) (status.Cluster, bool) {
	if j.tasks[j.lane.name] != destroy || j.resource.Ref().GroupKind() != hub.NamespaceKind || j.confirmed || e.deletionIn(j).Release {
		return status.Cluster{}, false
	}
	occupant, err := e.findOccupant(ctx, j)
	if err != nil {
		return status.Cluster{Name: j.lane.name, Status: status.DeletionFailed, Message: "looking for the namespace's contents: " + err.Error()}, true
	}
	message := fmt.Sprintf("deleting the namespace would delete %s; remove what is in it, %s", occupant, namespaceAdvice)
	return status.Cluster{Name: j.lane.name, Status: status.DeletionHeld, Message: message}, occupant.Name != ""
}

// findOccupant returns an object that would go with the Namespace, among the
// kinds that are or commonly were federated.
func (e *Engine) findOccupant(ctx context.Context, j job) (federate.Ref, error) {
	ctx, cancel := context.WithTimeout(ctx, e.opts.RequestTimeout)
	defer cancel()
	client, name := j.lane.member.Load().Client, j.resource.Ref().Name
	namespace, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !wouldBeDeleted(namespace) {
		return federate.Ref{}, nil
	}
	if err != nil {
		return federate.Ref{}, err
	}
	types := federate.DefaultTypes()
	for _, kind := range e.store.Kinds() {
		types = append(slices.DeleteFunc(types, func(t federate.Type) bool { return t.GroupKind() == kind.Target.GroupKind() }), kind.Target)
	}
	for _, typ := range slices.DeleteFunc(types, func(t federate.Type) bool { return !t.Namespaced }) {
		list, err := client.Resource(typ.GroupVersionResource()).Namespace(name).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return federate.Ref{}, err
		}
		if i := slices.IndexFunc(list.Items, isOccupant); i >= 0 {
			return federate.RefOf(&list.Items[i]), nil
		}
	}
	return federate.Ref{}, nil
}

// wouldBeDeleted is false for a Namespace that is not ours, was adopted, or is on its way out.
func wouldBeDeleted(namespace *unstructured.Unstructured) bool {
	return namespace.GetLabels()["fedsync.io/owner"] != "" && namespace.GetAnnotations()["fedsync.io/adopted"] == "" &&
		namespace.GetDeletionTimestamp() == nil
}

// isOccupant leaves out what a cluster puts in every namespace, and what goes with its owner.
func isOccupant(obj unstructured.Unstructured) bool {
	standard := obj.GetKind() == "ServiceAccount" && obj.GetName() == "default" || obj.GetKind() == "ConfigMap" && obj.GetName() == "kube-root-ca.crt"
	return !standard && len(obj.GetOwnerReferences()) == 0 && obj.GetDeletionTimestamp() == nil
}
