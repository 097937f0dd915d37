package decide

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
)

// This file says how many replicas to write for a copy that has a share of a split.

// Share is what a step may do about a copy's replicas.
type Share struct {
	marker.Share
	// Keep is how many of the replicas that it has must stay for now, even beyond its share.
	Keep int32
	// Kept is how many it was last seen to keep, or zero.
	Kept int32
	// IsRetained leaves the replicas to the member while the share is the same.
	IsRetained bool
}

// ShareOn returns the share that a copy was last given. One from an earlier release has only its replicas, and no time.
func ShareOn(live *unstructured.Unstructured) marker.Share {
	noted := marker.DeclaredOn(live.Object).Share
	if noted.At == 0 {
		noted.Replicas = replicasOn(live)
	}
	return noted
}

func replicasOn(obj *unstructured.Unstructured) int32 {
	replicas, _ := tree.Int(obj.Object, "spec", "replicas")
	return int32(replicas)
}

// WithShare returns desired with the replicas to write over live, which may be nil.
func (p Policy) WithShare(desired *Desired, share Share, live *unstructured.Unstructured, past History) *Desired {
	next := *desired
	next.share = &share.Share
	if desired.createOnly {
		return &next
	}
	if live == nil {
		if kept := min(share.Kept, share.Keep); kept > share.Replicas {
			next.kept = kept
			p.giveReplicas(&next, kept, desired.Retain.Replicas)
		}
		return &next
	}
	noted := ShareOn(live)
	isWritten := noted.Replicas == share.Replicas
	if noted.At == 0 {
		isWritten = p.hadRevision(desired, live, past)
	}
	// Unless the replicas are the member's, what differs from the note is drift.
	has := noted.Replicas
	if share.IsRetained {
		has = replicasOn(live)
	}
	kept := min(has, share.Keep)
	if isWritten || kept <= share.Replicas {
		next.Retain.Replicas = isWritten && share.IsRetained
		return &next
	}
	next.kept = kept
	next.Retain.Replicas = share.IsRetained
	if share.IsRetained {
		kept = noted.Replicas
	}
	p.giveReplicas(&next, kept, desired.Retain.Replicas)
	return &next
}

// giveReplicas has a copy written as if it still had a larger share, so that the rest of its template goes on.
func (p Policy) giveReplicas(desired *Desired, replicas int32, retains bool) {
	desired.share.Replicas = replicas
	desired.Object = desired.Object.DeepCopy()
	tree.Set(desired.Object.Object, int64(replicas), "spec", "replicas")
	desired.hash = digest.Of(desired.Object.Object, retains, p.KubeFed)
}

// Kept returns the replicas that a copy keeps beyond its share, with that share, or zero.
func (d *Desired) Kept() int32 { return d.kept }

// ShareAfter returns what to note with a write.
func ShareAfter(desired *Desired, now time.Time) (noted marker.Share) {
	if desired.share != nil {
		noted = *desired.share
		noted.At = now.Unix()
	}
	return noted
}

// hasOtherShare reports whether a copy has its new share only by chance. Its note must still follow.
func hasOtherShare(desired *Desired, live *unstructured.Unstructured) bool {
	if desired.share == nil || desired.createOnly || desired.kept > 0 {
		return false
	}
	noted := ShareOn(live)
	return noted.At != 0 && noted.Replicas != desired.share.Replicas
}

// Serving returns how many of the replicas that a copy wants are ready. A custom kind has them all if it is healthy.
func Serving(live *unstructured.Unstructured, state health.Result) int32 {
	if live == nil || terminating(live) {
		return 0
	}
	if capacity := capacityOf(live); capacity != nil {
		return int32(capacity.serving)
	}
	if kinds.IsCustom(live.GroupVersionKind().GroupKind()) && state.Status == health.Healthy {
		return replicasOn(live)
	}
	return 0
}

// KeptShare returns the share of a copy that is only to be kept as it is, and so gives no replica up. It is nil without a split.
func KeptShare(resource *federate.Resource, target federate.Target, total int32) *Share {
	if !inside.Of(resource).IsSplit() {
		return nil
	}
	return &Share{Share: marker.Share{Replicas: target.Share, Total: total}, Keep: math.MaxInt32, IsRetained: inside.Of(resource).RetainsShare()}
}
