package version

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fedsync/fedsync/internal/tree"
)

// maxAttempts is generous because each round of conflicts has only one winner.
const maxAttempts = 50

// Update implements Tracker. It reads the record, and then writes nothing if
// that is unchanged, and otherwise once. A new record, a new owner and a new set
// each cost a further write, and leaving a set one more. Conflicts are retried. A garbled record is replaced, and one
// of KubeFed's is upgraded.
//
// A Source's Object becomes the record's only owner if it is cluster-scoped or
// in the record's namespace, and has an APIVersion, Kind, Name and UID. Any
// other Source leaves the record without an owner.
func (s *CRStore) Update(ctx context.Context, change Change) error {
	unlock, err := s.writers.lock(ctx, change.Key)
	if err != nil {
		return withKey(change.Key, err)
	}
	defer unlock()

	at := addressOf(change.Key, s.namespace)
	if change.Source != nil {
		source := storableSource(*change.Source, at.namespace)
		change.Source = &source
	}
	backoff := wait.Backoff{Duration: 5 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: maxAttempts, Cap: 200 * time.Millisecond}
	attempts := 0
	// wait.ExponentialBackoff would give up on reaching Cap, long before maxAttempts.
	interrupted := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (done bool, _ error) {
		attempts++
		skipsRead := change.isLikelyNew && attempts == 1 && len(change.Set) > 0
		err = s.tryUpdate(ctx, at, change, skipsRead)
		// A hub may forbid a create, as for a quota, before it finds that the record exists.
		lostRace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || at.isAbsent(err) || skipsRead && apierrors.IsForbidden(err)
		return !lostRace || attempts == maxAttempts, nil
	})
	if interrupted != nil {
		err = fmt.Errorf("%w after: %w", interrupted, err)
	}
	return withKey(change.Key, err)
}

func (s *CRStore) tryUpdate(ctx context.Context, at address, change Change, skipsRead bool) (err error) {
	var obj *unstructured.Unstructured
	if !skipsRead {
		obj, err = s.fetch(ctx, at)
	}
	if err != nil {
		return err
	}
	record, previous := salvage(change.Key, obj)
	formerSets := setsOf(record)
	switch exists := record.apply(change); {
	case !exists && obj == nil:
		return nil
	case !exists:
		uid, resourceVersion := obj.GetUID(), obj.GetResourceVersion()
		return s.remove(ctx, at, &metav1.Preconditions{UID: &uid, ResourceVersion: &resourceVersion})
	}

	// Metadata and status need separate writes, because each endpoint ignores the other part.
	status, client := encodeStatus(record, previous), s.client(at.kind(), at.namespace)
	// Until the status is written, the label must cover the old entries too. Otherwise a failure would hide them.
	presentSets := setsOf(record)
	bothSets := presentSets.Union(formerSets)
	switch {
	case obj == nil:
		obj = s.newObject(at, ownerReferences(record.Source))
		labelWithSets(obj, presentSets)
		obj, err = client.Create(ctx, obj, metav1.CreateOptions{})
	case updateMetadata(obj, record, bothSets, change.Source != nil, status):
		obj, err = client.Update(ctx, obj, metav1.UpdateOptions{})
	}
	if err != nil {
		return at.explain(err)
	}
	obj, err = s.writeStatus(ctx, at, obj, status)
	if err != nil || presentSets.Equal(bothSets) || !labelWithSets(obj, presentSets) {
		return err
	}
	_, err = client.Update(ctx, obj, metav1.UpdateOptions{})
	return at.explain(err)
}

// updateMetadata reports whether obj has to be written. A record is not written merely to gain its label.
func updateMetadata(obj *unstructured.Unstructured, record Record, names sets.Set[string], setsOwner bool, status map[string]any) (isChanged bool) {
	if owners := ownerReferences(record.Source); setsOwner && !slices.Equal(obj.GetOwnerReferences(), owners) {
		obj.SetOwnerReferences(owners)
		isChanged = true
	}
	_, isLabelled := obj.GetLabels()[setLabel]
	return (isLabelled || !tree.Equal(obj.Object["status"], status)) && labelWithSets(obj, names) || isChanged
}

// salvage returns what an update can build on: the record in obj and its status.
func salvage(key Key, obj *unstructured.Unstructured) (Record, map[string]any) {
	if obj == nil {
		return Record{}, nil
	}
	if record, err := decodeRecord(key, obj); err == nil && record.Key == key {
		return record, statusOf(obj)
	}
	var record Record
	record.Source.Object, record.Source.Namespace = decodeOwner(obj)
	return record, nil
}

func (s *CRStore) newObject(at address, owners []metav1.OwnerReference) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(s.groupVersion.WithKind(at.kind()))
	obj.SetNamespace(at.namespace)
	obj.SetName(at.name)
	obj.SetOwnerReferences(owners)
	return obj
}

// writeStatus sends obj back whole, so its UID and resourceVersion guard the write.
func (s *CRStore) writeStatus(ctx context.Context, at address, obj *unstructured.Unstructured, status map[string]any) (*unstructured.Unstructured, error) {
	if tree.Equal(obj.Object["status"], status) {
		return obj, nil
	}
	obj.Object["status"] = status
	// We detect pruned fields from the reply. A server warning about them would only
	// make client-go log.
	opts := metav1.UpdateOptions{FieldValidation: metav1.FieldValidationIgnore}
	stored, err := s.client(at.kind(), at.namespace).UpdateStatus(ctx, obj, opts)
	switch {
	case at.isAbsent(err) && s.stillExists(ctx, at, obj):
		return nil, fmt.Errorf("%w: they have no status subresource", ErrCRDs)
	case err != nil:
		return nil, at.explain(err)
	case !tree.Covers(statusOf(stored), status):
		return nil, fmt.Errorf("%w: they pruned fields of the record", ErrCRDs)
	}
	return stored, nil
}

func (s *CRStore) stillExists(ctx context.Context, at address, obj *unstructured.Unstructured) bool {
	live, err := s.fetch(ctx, at)
	return err == nil && live != nil && live.GetUID() == obj.GetUID()
}
