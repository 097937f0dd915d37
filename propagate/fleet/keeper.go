package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// Keeper has the rules for the objects on a hub that bundles are made from: their finalizer, their state, and
// what the deletion of their CRD means. It edits objects, and leaves the writing to you.
// [CustomResources] is made of it and of [Fleet.TurnToReport].
type Keeper struct {
	Finalizer string
	// StateAnnotation is the key of the annotation that holds the state.
	StateAnnotation string
}

// Put puts an object's bundle. If the bundle has no State, it gets the object's. If the object
// has lost its finalizer, Options.Save is called again, as it is for a state that was lost.
func (k Keeper) Put(f *Fleet, obj metav1.Object, bundle Bundle) error {
	if bundle.State == "" {
		bundle.State = obj.GetAnnotations()[k.StateAnnotation]
	}
	return f.put(bundle, !k.HasClaimed(obj))
}

// HasClaimed reports whether an object has the finalizer.
func (k Keeper) HasClaimed(obj metav1.Object) bool {
	return slices.Contains(obj.GetFinalizers(), k.Finalizer)
}

// Claim gives an object the finalizer and a state, for Options.Save, and reports whether
// that has changed it. A state that does not fit is an error that stalls the bundle.
func (k Keeper) Claim(obj metav1.Object, state string) (isChanged bool, _ error) {
	annotations := maps.Clone(obj.GetAnnotations())
	if k.HasClaimed(obj) && annotations[k.StateAnnotation] == state {
		return false, nil
	}
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[k.StateAnnotation] = state
	if validation.ValidateAnnotationsSize(annotations) != nil {
		return false, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"the state has %d KiB, and all annotations together may have %d: divide the objects among several bundles",
			len(state)>>10, validation.TotalAnnotationSizeLimitB>>10))
	}
	obj.SetAnnotations(annotations)
	if !k.HasClaimed(obj) {
		obj.SetFinalizers(append(slices.Clone(obj.GetFinalizers()), k.Finalizer))
	}
	return true, nil
}

// Release takes the finalizer off an object whose deletion is Done, and reports whether it had it.
func (k Keeper) Release(obj metav1.Object) (isChanged bool) {
	if !k.HasClaimed(obj) {
		return false
	}
	obj.SetFinalizers(slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool { return name == k.Finalizer }))
	return true
}

// GoesWithItsCRD reports whether the hub itself may have deleted an object. Nobody has then asked for its
// copies to go, so release them. It reads the CRD, and its error wraps that of the request.
func (Keeper) GoesWithItsCRD(ctx context.Context, hub dynamic.Interface, resource schema.GroupResource, obj metav1.Object) (bool, error) {
	at := member.BuiltIn(kinds.CRD, "", resource.String())
	crd, err := hub.Resource(at.Resource).Get(ctx, at.Name, metav1.GetOptions{})
	if err != nil {
		return false, fmt.Errorf("the copies stay until it is clear that the CRD is not being deleted: %w", err)
	}
	deleted := crd.GetDeletionTimestamp()
	return deleted != nil && !obj.GetDeletionTimestamp().Before(deleted), nil
}
