package operator_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/operator"
)

// kind stands for a custom one, since it has conditions.
type kind = policyv1.PodDisruptionBudget

var shop = metav1.ObjectMeta{Namespace: "default", Name: "shop"}

func mirrorAll(ctx context.Context, hub operator.Hub, obj *kind) (fleet.Bundle, error) {
	var all corev1.ConfigMapList
	if err := hub.List(ctx, &all, client.InNamespace(obj.Namespace)); err != nil {
		return fleet.Bundle{}, err
	}
	objs := []client.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: obj.Name}}}
	for _, item := range all.Items {
		objs = append(objs, &item)
	}
	return hub.NewBundle(federate.Everywhere(), objs...)
}

type scene struct {
	*testing.T
	hub    client.WithWatch
	member *fakecluster.Cluster
}

func run(t *testing.T, op operator.Operator[*kind], test func(scene)) {
	op.Name = "test.example.com"
	op.Namespace = "system"
	synctest.Test(t, func(t *testing.T) {
		s := scene{t, fake.NewClientBuilder().WithObjects(&kind{ObjectMeta: shop}).Build(), fakecluster.New(fakecluster.Options{})}
		go func() {
			assert.NoError(t, op.Run(t.Context(), s.hub, fleet.Member{Name: "eu", Client: s.member.Client()}))
		}()
		time.Sleep(10 * time.Second)
		test(s)
	})
}

func (s scene) ready() *metav1.Condition {
	obj := &kind{ObjectMeta: shop}
	require.NoError(s, s.hub.Get(s.Context(), client.ObjectKeyFromObject(obj), obj))
	ready := meta.FindStatusCondition(obj.Status.Conditions, "Ready")
	require.NotNil(s, ready)
	return ready
}

func (s scene) copies() int {
	list, err := s.member.DirectClient().Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	return len(list.Items)
}

func TestAListIsFollowed(t *testing.T) {
	run(t, operator.Operator[*kind]{Bundle: mirrorAll}, func(s scene) {
		require.NoError(s, s.hub.Create(s.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "new"}}))
		time.Sleep(10 * time.Second)
		assert.Equal(s, 2, s.copies())
	})
}

func TestAFailureShowsAndIsRetried(t *testing.T) {
	for want, fail := range map[string]func() error{
		"assert.AnError": func() error { return assert.AnError },
		"panic: oops":    func() error { panic("oops") },
	} {
		var isMended atomic.Bool
		bundle := func(ctx context.Context, hub operator.Hub, obj *kind) (fleet.Bundle, error) {
			if !isMended.Load() {
				return fleet.Bundle{}, fail()
			}
			return mirrorAll(ctx, hub, obj)
		}
		run(t, operator.Operator[*kind]{Bundle: bundle}, func(s scene) {
			assert.Contains(s, s.ready().Message, want)
			isMended.Store(true)
			time.Sleep(time.Minute)
			assert.Equal(s, "Ready", s.ready().Reason)
		})
	}
}

func TestAFailingStatusFunctionShowsInTheConditions(t *testing.T) {
	status := func(context.Context, *kind, fleet.Status) error { return assert.AnError }
	run(t, operator.Operator[*kind]{Bundle: mirrorAll, Status: status}, func(s scene) {
		assert.Equal(s, "StatusFailed", s.ready().Reason)
		assert.Equal(s, assert.AnError.Error(), s.ready().Message)
		assert.Equal(s, 1, s.copies())
	})
}

func TestAStatusThatDiffersEachTimeMeetsABackoff(t *testing.T) {
	var calls atomic.Int32
	status := func(_ context.Context, obj *kind, _ fleet.Status) error {
		obj.Status.ExpectedPods = min(calls.Add(1), 1000)
		return nil
	}
	run(t, operator.Operator[*kind]{Bundle: mirrorAll, Status: status}, func(s scene) {
		time.Sleep(time.Hour)
		assert.Less(s, calls.Load(), int32(100))
		assert.Equal(s, "Ready", s.ready().Reason)
	})
}

func TestAnEmptyUserWritesNothing(t *testing.T) {
	run(t, operator.Operator[*kind]{Bundle: mirrorAll, Impersonate: func(*kind) string { return "" }}, func(s scene) {
		assert.Contains(s, s.ready().Message, "no user")
		assert.Zero(s, s.copies())
	})
}

func TestInvalidOptions(t *testing.T) {
	valid := operator.Operator[*kind]{Name: "test.example.com", Namespace: "system", Bundle: mirrorAll}
	for want, spoil := range map[string]func(*operator.Operator[*kind]){
		"domain name":   func(op *operator.Operator[*kind]) { op.Name = "test" },
		"Namespace":     func(op *operator.Operator[*kind]) { op.Namespace = "" },
		"Bundle":        func(op *operator.Operator[*kind]) { op.Bundle = nil },
		"OnStatus":      func(op *operator.Operator[*kind]) { op.Fleet.OnStatus = func(string) {} },
		"LeaseDuration": func(op *operator.Operator[*kind]) { op.LeaseDuration = 15 },
	} {
		op := valid
		spoil(&op)
		assert.ErrorContains(t, op.Run(t.Context(), nil), want)
	}
}
