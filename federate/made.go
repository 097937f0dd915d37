package federate

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// withoutMade leaves out the live objects that each member will make for itself.
func (l *loader) withoutMade(inputs []input) []input {
	makers := map[types.UID]Ref{}
	selecting := map[Ref]bool{}
	for _, in := range inputs {
		// A Node owns its static Pods, but a copy of the Node will not create them.
		if ref := RefOf(in.Unstructured); in.GetUID() != "" && ref.GroupKind() != kinds.Node {
			makers[in.GetUID()] = ref
			selecting[ref] = tree.Get(in.Object, "spec", "selector") != nil
		}
	}
	return slices.DeleteFunc(inputs, func(in input) bool {
		if !fields.IsLive(in.Object) {
			return false
		}
		ref, maker := RefOf(in.Unstructured), Ref{}
		if owner := metav1.GetControllerOfNoCopy(in); owner != nil {
			maker = makers[owner.UID]
		}
		if service := (Ref{Kind: kinds.Service.Kind, Namespace: ref.Namespace, Name: ref.Name}); ref.GroupKind() == kinds.Endpoints && selecting[service] {
			maker = service
		}
		switch {
		case maker.Name != "":
			l.leaveOut(ref, fmt.Sprintf("%s makes it", maker))
		case fields.IsClusterMade(ref.GroupKind(), in.Object):
			l.leaveOut(ref, "every cluster makes its own")
		default:
			return false
		}
		return true
	})
}

func (l *loader) leaveOut(ref Ref, why string) {
	if l.opts.OnLeftOut != nil {
		l.opts.OnLeftOut(ref, why)
	}
}
