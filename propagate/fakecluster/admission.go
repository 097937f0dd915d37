package fakecluster

import (
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// Admission is an object that is about to be stored.
type Admission struct {
	// Request is the create, update or patch. It may be a dry run.
	Request Request
	// Object is never nil, and may be edited. After a patch, it is the result.
	Object *unstructured.Unstructured
	// OldObject is what is stored now. It is nil if the object is new.
	OldObject *unstructured.Unstructured
}

// Admit sets a function that sees each object before it is created or changed, in
// place of any earlier one. Nil removes it. Deletions and writes to the status
// subresource do not pass it.
//
// The function may edit the object, to set defaults, or refuse it with an error. An
// error from k8s.io/apimachinery/pkg/api/errors reaches the client as it is: use
// NewInvalid to play the server's validation. Any other becomes a webhook's denial,
// with the reason Forbidden.
//
// It is called concurrently, and again if the object changed meanwhile. It may use
// the cluster, but its own writes pass it too.
func (c *Cluster) Admit(admit func(Admission) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.admitter = admit
}

// errChanged means that the cluster changed during admission, so the write must start again.
var errChanged = errors.New("changed during admission")

// admit returns obj as the admission function leaves it. old is nil for a new object.
func (w write) admit(obj *unstructured.Unstructured, old *record) (*unstructured.Unstructured, error) {
	if w.admitter == nil || w.request.Subresource != "" {
		return obj, nil
	}
	c, key := w.cluster, keyOf(obj.GetNamespace(), obj.GetName())
	admission := Admission{Request: w.request, Object: obj}
	if old != nil {
		admission.OldObject = old.decodeAs(w.kind)
	}
	builtAt := c.builtAt
	var err error
	c.unlocked(func() { err = w.admitter(admission) })
	if err != nil {
		return nil, denial(err)
	}

	current, err := c.route(w.request)
	if err != nil || current != w.kind || c.builtAt != builtAt || old != nil && w.table().objects.get(key) != old {
		return nil, errChanged
	}
	// The function may have added Go values, and may keep the object.
	content, err := tree.NormalizeMap(obj.Object)
	if err != nil {
		return nil, apierrors.NewBadRequest("the admitted object " + err.Error())
	}
	admitted, err := w.accept(content)
	if err == nil && keyOf(admitted.GetNamespace(), admitted.GetName()) != key {
		return nil, unsupported("the admission function must not rename the object")
	}
	return admitted, err
}

func denial(err error) error {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return err
	}
	return statusError(http.StatusForbidden, metav1.StatusReasonForbidden, `admission webhook "fakecluster" denied the request: `+err.Error())
}
