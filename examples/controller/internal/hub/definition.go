package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GoesWithItsCRD reports whether a deleted object may have been deleted by the
// hub itself, because its CRD was. Nobody has then asked for its copies to go.
func (s *Store) GoesWithItsCRD(ctx context.Context, in *Inputs) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resource := in.Kind.Federated
	goes, err := Keeper.GoesWithItsCRD(ctx, s.client, resource.GroupResource(), in.Object)
	if apierrors.IsForbidden(err) {
		return s.isClosedToNewObjects(ctx, resource)
	}
	return goes, err
}

// isClosedToNewObjects tells that a CRD is being deleted without the right to read
// it, which the first release's role lacks. Discovery is open to every user.
func (s *Store) isClosedToNewObjects(ctx context.Context, resource schema.GroupVersionResource) (bool, error) {
	var served metav1.APIResourceList
	body, err := s.opts.Discovery.Get().AbsPath("/apis", resource.Group, resource.Version).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &served)
	}
	if err != nil {
		return false, fmt.Errorf("discovering %s: %w", resource.GroupResource(), err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool {
		return r.Name == resource.Resource && slices.Contains(r.Verbs, "create")
	}), nil
}
