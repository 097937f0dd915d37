package propagate

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
)

// Labels on copies. Use the first two to select them, as with kubectl get -l.
const (
	// LabelOwner has [Options.Owner]. Controllers pass labels on, so ask [IsCopy] too.
	LabelOwner = "fedsync.io/owner"
	// LabelSet has the copy's set, if it is in one.
	LabelSet = "fedsync.io/set"
	// LabelIgnore is for you to set. If it is "true", the copy is neither written
	// nor deleted. It also works as an annotation.
	LabelIgnore = "fedsync.io/ignore"
)

// AnnotationObject has a copy's own federate.Ref, as its String method writes it. An
// object that has our labels and another value here is no copy: it has only inherited them.
const AnnotationObject = "fedsync.io/object"

// FieldManager is the name under which copies are written, as their managed fields show.
const FieldManager = "fedsync"

// IsCopy reports whether obj has the markers of one of owner's copies, in whichever set. The owner is as in
// [Options.Owner]. It is false for an object that has only inherited the labels, such as a copy's ReplicaSet.
// The markers name the object, so obj needs its apiVersion and kind.
func IsCopy(obj *unstructured.Unstructured, owner string) bool {
	return obj != nil && decide.Policy{Owner: cmp.Or(owner, engine.DefaultOwner)}.IsCopyOfOwner(federate.RefOf(obj), obj)
}
