package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/fedsync/fedsync/internal/tree"
)

// AnnotationConfirmRemovals is for your custom resources, with [CustomResources]. It lists
// the members, separated by commas, from which the object's held removals may go ahead.
const AnnotationConfirmRemovals = "fedsync.io/confirm-removals"

// AnnotationRetry is for your custom resources too. A new value has a revision tried again that was given up.
const AnnotationRetry = "fedsync.io/retry"

// CustomResources ties a Fleet to one kind on a hub, with a bundle for each of its objects.
// It keeps their finalizer, state and conditions. A key is "namespace/name", or "name".
//
// The kind needs a status subresource with conditions and observedGeneration. The client
// needs get and update on the kind, update on its status, and get on its CRD.
type CustomResources struct {
	Hub      dynamic.Interface
	Resource schema.GroupVersionResource
	// Finalizer is also the key of the annotation that holds the state.
	Finalizer string
	// Bundle says what an object wants, and must not change it. Key, State and Deleting are
	// filled in afterwards. Revision is optional.
	Bundle func(context.Context, *unstructured.Unstructured) Bundle
}

func (c CustomResources) keeper() Keeper {
	return Keeper{Finalizer: c.Finalizer, StateAnnotation: c.Finalizer}
}

// Save stores a state and the finalizer in one write. Give it as Options.Save.
func (c CustomResources) Save(ctx context.Context, key, state string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		api, obj, err := c.get(ctx, key)
		if err != nil {
			return err
		}
		if isChanged, err := c.keeper().Claim(obj, state); !isChanged {
			return err
		}
		_, err = api.Update(ctx, obj, metav1.UpdateOptions{})
		return err
	})
}

// Reconcile puts an object's bundle, and writes its conditions. Once a deleted object's
// copies have gone, it removes the finalizer. Call it when the object changes, and from
// Options.OnStatus. Call it again after an error, or after againIn if that is not zero.
//
// For a bundle in 50 members or more, conditions that differ only in their reasons and
// messages are written at most once in 10 ms for each member.
//
// Objects that go because their CRD does release their copies. The annotation
// fedsync.io/confirm-removals lists members, separated by commas, from which the
// object's held removals may go ahead. It is removed once it has been used.
func (c CustomResources) Reconcile(ctx context.Context, f *Fleet, key string) (againIn time.Duration, err error) {
	api, obj, err := c.get(ctx, key)
	if apierrors.IsNotFound(err) {
		f.Forget(key)
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	bundle, crdErr := c.bundleOf(ctx, key, obj)
	_ = c.keeper().Put(f, obj, bundle) // Its error is in the status too.
	status, _ := f.Status(key)
	if bundle.Deleting && status.Done {
		return settle(c.finalize(ctx, api, obj))
	}
	conditions, isUrgent, err := nextConditions(obj, status)
	if conditions != nil {
		againIn = f.TurnToReport(key, withoutTimes(conditions), isUrgent)
	}
	if conditions != nil && againIn == 0 {
		obj, err = writeConditions(ctx, api, obj, conditions)
	}
	if err != nil || crdErr != nil {
		return settle(errors.Join(err, crdErr))
	}
	confirmed := obj.GetAnnotations()[AnnotationConfirmRemovals]
	if confirmed == "" {
		return againIn, nil
	}
	if !f.confirmFor(key, strings.Split(strings.ReplaceAll(confirmed, " ", ""), ",")) {
		return time.Second, nil
	}
	tree.Delete(obj.Object, "metadata", "annotations", AnnotationConfirmRemovals)
	_, err = api.Update(ctx, obj, metav1.UpdateOptions{})
	return settle(err)
}

// settle turns a conflict, as with a Save that came between, into a quiet retry.
func settle(err error) (againIn time.Duration, _ error) {
	if apierrors.IsConflict(err) {
		return firstRetry, nil
	}
	return 0, err
}

func (c CustomResources) get(ctx context.Context, key string) (dynamic.ResourceInterface, *unstructured.Unstructured, error) {
	if c.Hub == nil || c.Bundle == nil || c.Finalizer == "" || c.Resource.Resource == "" {
		return nil, nil, errors.New("CustomResources needs all its fields")
	}
	name, err := cache.ParseObjectName(strings.TrimPrefix(key, "/"))
	if err != nil {
		return nil, nil, err
	}
	api := c.Hub.Resource(c.Resource).Namespace(name.Namespace)
	obj, err := api.Get(ctx, name.Name, metav1.GetOptions{})
	return api, obj, err
}

// bundleOf also returns an error that a retry may mend. The bundle then holds the copies.
func (c CustomResources) bundleOf(ctx context.Context, key string, obj *unstructured.Unstructured) (Bundle, error) {
	bundle := c.Bundle(ctx, obj)
	bundle.Key = key
	bundle.State = ""
	bundle.Retry = cmp.Or(bundle.Retry, obj.GetAnnotations()[AnnotationRetry])
	bundle.Deleting = obj.GetDeletionTimestamp() != nil
	var err error
	if bundle.Deleting && !bundle.Deletion.Release {
		bundle.Deletion.Release, err = c.keeper().GoesWithItsCRD(ctx, c.Hub, c.Resource.GroupResource(), obj)
	}
	// The object was read just now, so its kind needs no CRD.
	if apierrors.IsNotFound(err) {
		err = nil
	}
	if err != nil {
		bundle.Deleting = false
		bundle.Err = err
	}
	bundle.Revision = fmt.Sprintf("%s/%d/%t/%s", obj.GetUID(), obj.GetGeneration(), bundle.Deletion.Release, bundle.Revision)
	return bundle, err
}

func (c CustomResources) finalize(ctx context.Context, api dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
	if !c.keeper().Release(obj) {
		return nil
	}
	tree.Delete(obj.Object, "metadata", "annotations", c.Finalizer)
	_, err := api.Update(ctx, obj, metav1.UpdateOptions{})
	return err
}

type withConditions struct {
	Conditions []metav1.Condition `json:"conditions"`
}

// nextConditions returns nil if the object's own will do. A change is urgent unless it is only of words.
func nextConditions(obj *unstructured.Unstructured, status Status) (_ []metav1.Condition, isUrgent bool, _ error) {
	var stored withConditions
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Map(obj.Object, "status"), &stored); err != nil {
		return nil, false, fmt.Errorf("reading the conditions: %w", err)
	}
	// Keep the existing conditions while results are pending. So a restart writes nothing.
	ready := meta.FindStatusCondition(stored.Conditions, "Ready")
	isReported := ready != nil && ready.ObservedGeneration == obj.GetGeneration()
	isRollbackReported := status.isRollingBack && isReported && ready.Reason == "RolledBack"
	isNoNews := status.obstacle().urgency < failing || isRollbackReported
	if status.Pending && isReported && isNoNews {
		return nil, false, nil
	}
	next := slices.Clone(stored.Conditions)
	if !status.SetConditions(&next, obj.GetGeneration()) {
		return nil, false, nil
	}
	isSameVerdict := slices.EqualFunc(next, stored.Conditions, func(a, b metav1.Condition) bool { return a.Status == b.Status })
	return next, !isReported || !isSameVerdict, nil
}

func withoutTimes(conditions []metav1.Condition) (text []byte) {
	for _, c := range conditions {
		text = fmt.Appendln(text, c.Type, c.Status, c.Reason, c.Message, c.ObservedGeneration)
	}
	return text
}

// writeConditions returns the object as it is afterwards. It leaves the rest of its status alone.
func writeConditions(ctx context.Context, api dynamic.ResourceInterface, obj *unstructured.Unstructured, conditions []metav1.Condition) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&withConditions{conditions})
	if err != nil {
		return nil, err
	}
	tree.Set(obj.Object, fields["conditions"], "status", "conditions")
	tree.Set(obj.Object, obj.GetGeneration(), "status", "observedGeneration")
	return api.UpdateStatus(ctx, obj, metav1.UpdateOptions{})
}
