package propagate

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/engine"
)

// TransformFunc may edit desired, the object rendered for a cluster, but not its
// identity or version. Live is the member's object, to be read only, and nil if none was
// seen. An error fails this object in this cluster, unless it wraps [ErrHold].
//
// It is called concurrently, and possibly several times for one copy. For the
// same arguments it must give the same object, or every sync writes.
type TransformFunc func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error

// ErrHold is what a TransformFunc returns to leave the copy as it is. Wrap it to say why.
var ErrHold = engine.ErrHold

// ClearServiceAccount is a TransformFunc that takes the ServiceAccount off a Pod,
// which then runs as the member's default one.
func ClearServiceAccount(_ context.Context, _ federate.Cluster, desired, _ *unstructured.Unstructured) error {
	if federate.RefOf(desired).GroupKind() == kinds.Pod {
		// A server fills either field from the other.
		tree.Delete(desired.Object, "spec", "serviceAccountName")
		tree.Delete(desired.Object, "spec", "serviceAccount")
	}
	return nil
}
