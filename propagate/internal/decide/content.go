package decide

import (
	"fmt"
	"hash/fnv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/digest"
)

// ContentOf returns a number that changes when a current copy, which may have gone, gets another revision.
// What others write to the copy does not change it. A Secret's is keyed with its UID, as in a record.
func ContentOf(cluster string, desired *Desired, live *unstructured.Unstructured) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, cluster, desired.Ref)
	// A Job with a TTL counts the same before and after it has gone.
	if live == nil || Expires(live) {
		fmt.Fprintln(hash, desired.hash)
	} else {
		fmt.Fprintln(hash, live.GetUID(), digest.Seal(desired.hash, live))
	}
	fmt.Fprint(hash, configOn(live))
	return hash.Sum64()
}
