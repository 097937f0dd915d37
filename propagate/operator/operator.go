package operator

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

// AnnotationApprove is for your objects, with [ApprovalFromWave]. Its value is the digest of the revision that may go on.
const AnnotationApprove = "fedsync.io/approve"

// Operator keeps the members in step with the objects of one kind. T is a pointer to your Go type. Its status
// needs Conditions and ObservedGeneration, and its CRD a status subresource. The functions are called concurrently.
type Operator[T client.Object] struct {
	// Name is a domain name of yours, such as "apps.example.com", and must never change. It marks
	// the copies, and names the Lease. The finalizer, and the annotation with the state, is Name + "/copies".
	Name string
	// Namespace is on the hub, and has the Lease and the history. The history holds your Secrets' values, so keep tenants out.
	Namespace string

	// Bundle says what an object wants. It is called again when the object changes, or anything that it has
	// read from the hub. After an error the copies stay as they are, the conditions say why, and it is retried.
	Bundle func(ctx context.Context, hub Hub, obj T) (fleet.Bundle, error)
	// Status, if not nil, fills in your own fields of the object's status. It is as in fleet.CustomResources.
	Status func(ctx context.Context, obj T, status fleet.Status) error
	// Impersonate, if not nil, gives the user as whom an object's copies are written, read and removed. An empty
	// name is an error. It is apart from Bundle since a deletion needs it even if that fails.
	Impersonate func(obj T) string
	// Gate, if not nil, is a propagate.Gate that is also given the object.
	Gate Gate

	// Members says where the hub lists them. By default they are the kubeconfig Secrets in Namespace.
	Members inventory.Options
	// Fleet has the further options. Leave Save, Gate, OnStatus and BeforeWrite nil.
	Fleet fleet.Options
	// LeaseDuration is how long a standby waits for a silent leader. It defaults to 15 seconds.
	LeaseDuration time.Duration
}

// Gate says whether a change of an object may go on.
type Gate func(ctx context.Context, obj client.Object, request propagate.GateRequest) (propagate.GateAnswer, error)

// ApprovalFromWave holds a wave, counted from 1, and those after it, until the object's [AnnotationApprove] has
// the revision's digest. The conditions show that digest. Whoever may change the object may approve.
func ApprovalFromWave(wave int) Gate {
	return func(_ context.Context, obj client.Object, request propagate.GateRequest) (propagate.GateAnswer, error) {
		isApproved := obj.GetAnnotations()[AnnotationApprove] == request.Digest
		why := fmt.Sprintf("to approve, annotate it %s=%s", AnnotationApprove, request.Digest)
		return propagate.GateAnswer{Go: request.Wave < wave || isApproved, Why: why}, nil
	}
}

func (o Operator[T]) check() error {
	isName := len(validation.IsDNS1123Subdomain(o.Name)) == 0 && len(validation.IsValidLabelValue(o.Name)) == 0
	switch {
	case reflect.TypeFor[T]().Kind() != reflect.Pointer:
		return errors.New("an operator's type must be a pointer to a struct")
	case !isName || !strings.Contains(o.Name, "."):
		return fmt.Errorf("the operator's Name %q must be a domain name of up to 63 characters, such as apps.example.com", o.Name)
	case len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("the operator's Namespace %q is not the name of a namespace", o.Namespace)
	case o.Bundle == nil:
		return errors.New("the operator needs a Bundle function")
	case o.Fleet.Save != nil || o.Fleet.Gate != nil || o.Fleet.OnStatus != nil || o.Fleet.BeforeWrite != nil:
		return errors.New("the operator sets its Fleet's Save, Gate, OnStatus and BeforeWrite itself")
	case o.LeaseDuration != 0 && o.LeaseDuration < time.Second:
		return errors.New("the operator's LeaseDuration must be at least a second")
	}
	return nil
}

func newObject[T client.Object]() T {
	obj, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeFor[T]().Elem()))
	return obj
}
