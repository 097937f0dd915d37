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
		return status.Cluster{Name: j.lane.name, Status: status.DeletionFailed, Message: fmt.Sprintf("looking for the namespace's contents: %v; mend that, %s", err, namespaceAdvice)}, true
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
	if apierrors.IsNotFound(err) || err == nil && !e.wouldBeDeleted(namespace) {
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
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return federate.Ref{}, err
		}
		if i := slices.IndexFunc(list.Items, func(obj unstructured.Unstructured) bool { return isOccupant(&obj, namespace) }); i >= 0 {
			return federate.RefOf(&list.Items[i]), nil
		}
	}
	return federate.Ref{}, nil
}

// wouldBeDeleted is false for a Namespace that is not ours, was adopted, is kept, or is on its way out.
func (e *Engine) wouldBeDeleted(namespace *unstructured.Unstructured) bool {
	labels, annotations := namespace.GetLabels(), namespace.GetAnnotations()
	return labels["fedsync.io/owner"] == e.opts.Owner && labels["fedsync.io/set"] == "" && annotations["fedsync.io/adopted"] == "" &&
		annotations["fedsync.io/keep"] != "true" && annotations["helm.sh/resource-policy"] != "keep" && namespace.GetDeletionTimestamp() == nil
}

// isOccupant leaves out what is in every namespace, and what goes with its owner.
func isOccupant(obj, namespace *unstructured.Unstructured) bool {
	return !isInEveryNamespace(obj, namespace) && len(obj.GetOwnerReferences()) == 0 && obj.GetDeletionTimestamp() == nil
}

// isInEveryNamespace knows what Kubernetes, Istio and OpenShift put in each namespace.
func isInEveryNamespace(obj, namespace *unstructured.Unstructured) bool {
	accounts := []string{"default"}
	if namespace.GetAnnotations()["openshift.io/sa.scc.uid-range"] != "" {
		accounts = append(accounts, "builder", "deployer")
	}
	switch obj.GetKind() {
	case "ServiceAccount":
		return slices.Contains(accounts, obj.GetName())
	case "Secret":
		return slices.Contains(accounts, obj.GetAnnotations()[corev1.ServiceAccountNameKey])
	case "ConfigMap":
		return slices.Contains([]string{"kube-root-ca.crt", "istio-ca-root-cert", "istio-ca-crl", "openshift-service-ca.crt"}, obj.GetName())
	}
	return false
}
