package operator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// longestNote is what an Event's message may have.
const longestNote = 1024

// pass is one reconciliation of one object.
type pass[T client.Object] struct {
	*loop[T]
	// reasonBefore is that of the object's Ready condition. bundleErr is that of the user's function.
	reasonBefore string
	bundleErr    error
}

func (l *loop[T]) newPass() *pass[T] { return &pass[T]{loop: l} }

// Reconcile implements reconcile.TypedReconciler.
func (l *loop[T]) Reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	l.sources.forget(key)
	p := l.newPass()
	againIn, err := p.resources().Reconcile(ctx, l.fleet, key)
	if err := errors.Join(err, p.bundleErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: againIn}, nil
}

func (p *pass[T]) resources() fleet.CustomResources {
	hub := p.hub
	hub.onStatus = p.recordEvent
	resources := fleet.CustomResources{Hub: hub, Resource: p.resource, Finalizer: p.Name + "/copies", Bundle: p.bundleOf}
	if p.Status != nil {
		resources.Status = p.fillStatus
	}
	return resources
}

func typed[T client.Object](stored *unstructured.Unstructured) (T, error) {
	obj := newObject[T]()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, obj); err != nil {
		return obj, fmt.Errorf("the object does not fit %T: %w", obj, err)
	}
	return obj, nil
}

// catchPanic has a panic of the user's function show in the conditions.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

func (p *pass[T]) bundleOf(ctx context.Context, stored *unstructured.Unstructured) fleet.Bundle {
	p.reasonBefore = tree.String(readyCondition(stored), "reason")
	obj, err := typed[T](stored)
	if err != nil {
		return fleet.Bundle{Err: err}
	}
	user, err := p.userOf(obj)
	if err != nil {
		return fleet.Bundle{Err: err}
	}
	bundle, err := p.callBundle(ctx, obj)
	if err == nil && bundle.Impersonate != "" && bundle.Impersonate != user {
		err = errors.New("give the user by Operator.Impersonate, and not in the bundle")
	}
	if stored.GetDeletionTimestamp() == nil {
		p.bundleErr = err
	}
	bundle.Err = errors.Join(bundle.Err, err)
	bundle.Impersonate = user
	return bundle
}

func (p *pass[T]) userOf(obj T) (user string, err error) {
	if p.Impersonate == nil {
		return "", nil
	}
	defer catchPanic(&err)
	if user = p.Impersonate(obj); user == "" {
		return "", errors.New("there is no user to act as")
	}
	return user, nil
}

func (p *pass[T]) callBundle(ctx context.Context, obj T) (_ fleet.Bundle, err error) {
	defer catchPanic(&err)
	key := cache.MetaObjectToName(obj).String()
	hub := Hub{backend: p.hub.backend, namespace: obj.GetNamespace(), noteRead: func(read source) error { return p.sources.add(key, read) }}
	return p.Bundle(ctx, hub, obj)
}

// fillStatus leaves the stored status alone unless the user's function changes it, since a Go type may add or drop fields.
func (p *pass[T]) fillStatus(ctx context.Context, stored *unstructured.Unstructured, status fleet.Status) (err error) {
	defer catchPanic(&err)
	obj, err := typed[T](stored)
	if err != nil {
		return err
	}
	before := obj.DeepCopyObject()
	if err := p.Status(ctx, obj, status); err != nil || equality.Semantic.DeepEqual(before, obj) {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	stored.Object["status"] = content["status"]
	return err
}

func readyCondition(obj *unstructured.Unstructured) map[string]any {
	return tree.Find(tree.Maps(obj.Object, "status", "conditions"), "type", "Ready")
}

// recordEvent tells of a new reason of the Ready condition.
func (p *pass[T]) recordEvent(written *unstructured.Unstructured) {
	ready := readyCondition(written)
	reason := tree.String(ready, "reason")
	if p.hub.events == nil || reason == p.reasonBefore {
		return
	}
	severity := corev1.EventTypeNormal
	stalled := tree.Find(tree.Maps(written.Object, "status", "conditions"), "type", "Stalled")
	if tree.String(stalled, "status") == string(metav1.ConditionTrue) {
		severity = corev1.EventTypeWarning
	}
	note := tree.String(ready, "message")
	p.hub.events.Eventf(written, nil, severity, reason, "Propagate", "%s", strings.ToValidUTF8(note[:min(len(note), longestNote)], ""))
}

// askGate reads the object anew, so that an approval counts at once.
func (l *loop[T]) askGate(ctx context.Context, request propagate.GateRequest) (propagate.GateAnswer, error) {
	name, err := cache.ParseObjectName(request.Key)
	if err != nil {
		return propagate.GateAnswer{}, err
	}
	obj := newObject[T]()
	if err := l.hub.reader.Get(ctx, name.AsNamespacedName(), obj); err != nil {
		return propagate.GateAnswer{}, err
	}
	return l.Gate(ctx, obj, request)
}
