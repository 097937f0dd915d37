package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"

	"github.com/fedsync/fedsync/internal/tree"
)

// AnnotationConfirmRemovals is for your custom resources, with [CustomResources]. It lists
// the members, separated by commas, from which the object's held removals may go ahead.
const AnnotationConfirmRemovals = "fedsync.io/confirm-removals"

// AnnotationAbandon is for your custom resources too. It lists, separated by commas, the members that a deletion leaves as they are.
const AnnotationAbandon = "fedsync.io/abandon-clusters"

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
	// Status, if not nil, sets your own fields in an object's status, which is written with the conditions
	// if it has changed. It is not called for a deletion, nor while nothing is known of the copies or a reading is on its way.
	Status func(context.Context, *unstructured.Unstructured, Status) error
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
	if err := f.mayWrite(); err != nil {
		return 0, err
	}
	if bundle.Deleting && status.Done {
		return settle(c.finalize(ctx, api, obj))
	}
	next, isUrgent, ownErr := c.withStatus(ctx, obj, status)
	if next != nil {
		againIn = f.TurnToReport(key, causesOf(obj, status), isUrgent)
	}
	if next != nil && againIn == 0 {
		obj, err = api.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	}
	if err := errors.Join(err, ownErr, crdErr); err != nil {
		return settle(err)
	}
	confirmed := obj.GetAnnotations()[AnnotationConfirmRemovals]
	if confirmed == "" {
		return againIn, nil
	}
	if !f.confirmFor(key, splitNames(confirmed)) {
		return time.Second, nil
	}
	tree.Delete(obj.Object, "metadata", "annotations", AnnotationConfirmRemovals)
	_, err = api.Update(ctx, obj, metav1.UpdateOptions{})
	return settle(err)
}

func splitNames(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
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
		return nil, nil, errors.New("CustomResources needs a Hub, a Resource, a Finalizer and a Bundle")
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
	bundle.ownStatus = tree.Without(tree.Without(tree.Map(obj.Object, "status"), "conditions"), "observedGeneration")
	bundle.Retry = cmp.Or(bundle.Retry, obj.GetAnnotations()[AnnotationRetry])
	bundle.Deleting = obj.GetDeletionTimestamp() != nil
	bundle.Deletion.Abandon = slices.Concat(bundle.Deletion.Abandon, splitNames(obj.GetAnnotations()[AnnotationAbandon]))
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
