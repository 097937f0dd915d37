package propagate

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/propagate/internal/engine"
)

// Retention names further fields of one kind that belong to the member.
type Retention struct {
	Kind schema.GroupKind
	// Paths are JSON pointers, retained where the template is silent.
	Paths []string
	// Func, if not nil, runs after all other retention. It copies what it wants
	// from live to merged, and must be pure, leave live alone, and keep merged's
	// identity.
	Func func(merged, live *unstructured.Unstructured)
}

// MergeOptions configures [Merge].
type MergeOptions struct {
	// Retain adds to the built-in retained fields.
	Retain []Retention
	// RetainReplicas keeps live's spec.replicas even against the template.
	RetainReplicas bool
}

// Merge returns the object that replaces live, or that is created if live is
// nil. It is desired, plus live's UID and resourceVersion, finalizers, owner
// references and status, the labels and annotations that desired never set, and
// the fields that clusters assign, such as a Service's IP, where desired is silent.
//
// The result notes desired's keys in the annotation fedsync.io/declared, so that
// the next Merge removes those that have left it. It adds no ownership markers.
func Merge(desired, live *unstructured.Unstructured, opts MergeOptions) (*unstructured.Unstructured, error) {
	if desired == nil {
		return nil, errors.New("the desired object is nil")
	}
	ref := federate.RefOf(desired)
	if live != nil && federate.RefOf(live) != ref {
		return nil, fmt.Errorf("%s: cannot be merged with %s", ref, federate.RefOf(live))
	}
	policies, err := engine.CompileRetentions(opts.Retain)
	if err != nil {
		return nil, err
	}
	prepared, err := merge.Prepare(desired)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	policy := policies[ref.GroupKind()]
	policy.Replicas = opts.RetainReplicas
	return merge.Replacement(prepared, live, policy), nil
}
