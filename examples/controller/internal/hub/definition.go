package hub

import (
	"context"
)

// GoesWithItsCRD reports whether a deleted object may have been deleted by the
// hub itself, because its CRD was. Nobody has then asked for its copies to go.
func (s *Store) GoesWithItsCRD(ctx context.Context, in *Inputs) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return Keeper.GoesWithItsCRD(ctx, s.client, in.Kind.Federated.GroupResource(), in.Object)
}
