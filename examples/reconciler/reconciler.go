// Package reconciler shows fedsync inside a controller for a CRD of your own.
// Each Tenant on a hub gets a namespace, a quota and an admin binding in the
// clusters that it selects.
//
// Call Reconcile from any work queue. With controller-runtime:
//
//	after, err := r.Reconcile(ctx, req.Name)
//	return ctrl.Result{RequeueAfter: after}, err
package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

const (
	finalizer = "example.com/tenant-copies"
	// resync bounds how long drift lasts, since nothing here watches the members.
	resync = 5 * time.Minute
)

// Reconciler keeps the members in step with the hub's Tenants.
type Reconciler struct {
	Hub dynamic.Interface
	// Dispatcher has the members, and an Owner that no other program uses.
	Dispatcher *propagate.Dispatcher
}

// Reconcile converges one tenant. It returns when to call it again, or an error
// to retry with backoff.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (requeueAfter time.Duration, err error) {
	obj, err := r.Hub.Resource(Tenants).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	var tenant Tenant
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &tenant); err != nil {
		return 0, fmt.Errorf("tenant %s: %w", name, err)
	}
	if tenant.DeletionTimestamp != nil {
		return r.finalize(ctx, obj, &tenant)
	}

	resources, err := tenant.resources(federate.Options{})
	if err != nil {
		return 0, err
	}
	// Before the first write to a member, so that no copy can outlive its tenant.
	if !slices.Contains(tenant.Finalizers, finalizer) {
		if err := r.setFinalizers(ctx, obj, append(tenant.Finalizers, finalizer)); err != nil {
			return 0, err
		}
	}
	// With a set for each tenant, pruning one cannot touch another.
	report, err := r.Dispatcher.Sync(ctx, resources, propagate.SyncOptions{Set: name, Prune: true, PruneTypes: optionalTypes})
	if err != nil {
		return 0, err
	}
	return cmp.Or(report.RetryAfter(), resync), nil
}

func (r *Reconciler) finalize(ctx context.Context, obj *unstructured.Unstructured, tenant *Tenant) (time.Duration, error) {
	if !slices.Contains(tenant.Finalizers, finalizer) {
		return 0, nil
	}
	// Identities are enough, so a tenant with a bad selector can still be deleted.
	resources, err := tenant.resources(federate.Options{IdentityOnly: true})
	if err != nil {
		return 0, err
	}
	report, err := r.Dispatcher.Delete(ctx, resources, propagate.DeleteOptions{Set: tenant.Name, Prune: true, PruneTypes: optionalTypes})
	if err != nil {
		return 0, err
	}
	if !report.Done() {
		return cmp.Or(report.RetryAfter(), resync), nil
	}
	return 0, r.setFinalizers(ctx, obj, slices.DeleteFunc(tenant.Finalizers, func(f string) bool { return f == finalizer }))
}

func (r *Reconciler) setFinalizers(ctx context.Context, obj *unstructured.Unstructured, finalizers []string) error {
	obj.SetFinalizers(finalizers)
	_, err := r.Hub.Resource(Tenants).Update(ctx, obj, metav1.UpdateOptions{})
	return err
}
