package decide

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
)

// Declared returns desired with our markers and nothing retained.
func (p Policy) Declared(desired *Desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	obj := merge.Replacement(desired.Object, nil, merge.Policy{})
	p.stamp(desired.Ref, obj, live)
	return obj
}

// replacement returns desired with all that is retained from live in either mode.
func (p Policy) replacement(desired *Desired, live *unstructured.Unstructured, owners *managed.Owners) *unstructured.Unstructured {
	retain := desired.Retain
	retain.Owners = owners
	retain.NodePorts = p.keepsNodePorts(desired, live)
	return merge.Replacement(desired.Object, live, retain)
}

// keepsNodePorts reports whether a Service's node ports win over its template's.
// KubeFed never changed them, so a takeover does not, until the template's change.
func (p Policy) keepsNodePorts(desired *Desired, live *unstructured.Unstructured) bool {
	if desired.Ref.GroupKind() != kinds.Service {
		return false
	}
	whose, _ := p.ownershipOf(desired.Ref, live)
	pinned := fields.PinnedPorts(desired.Object.Object)
	return pinned != "" && (whose == inherited || marker.DeclaredOn(live.Object).Ports == pinned)
}

// expected returns live as a write would leave it, but for the server's defaults.
func (p Policy) expected(desired *Desired, live *unstructured.Unstructured, owners *managed.Owners) *unstructured.Unstructured {
	var merged *unstructured.Unstructured
	if desired.createOnly {
		merged = &unstructured.Unstructured{Object: tree.CopyMap(tree.Without(live.Object, "metadata", "managedFields"))}
	} else {
		merged = p.replacement(desired, live, owners)
		keepOthers(merged.Object, desired, live, owners)
	}
	p.stamp(desired.Ref, merged, live)
	return merged
}
