package informercache

import (
	"cmp"
	"maps"
	"unique"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/member"
)

// ownMetadata is what differs between two clusters' copies of one template, besides the status.
var ownMetadata = []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"}

// packed is one copy.
type packed struct {
	kind     unique.Handle[schema.GroupKind]
	key      types.NamespacedName
	revision member.Revision
	// own has the status and ownMetadata. It is empty for a copy that Options.Only leaves out.
	own tree.Packed
	// common has the rest. All the caches of a process hold each such content once.
	common unique.Handle[tree.Packed]
}

// pack keeps only the revision of a copy that is not wanted.
func pack(obj *unstructured.Unstructured, isWanted func(federate.Ref) bool) (*packed, error) {
	ref := federate.RefOf(obj)
	p := &packed{
		kind: unique.Make(ref.GroupKind()), key: types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name},
		revision: member.Revision{UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()},
	}
	if isWanted != nil && !isWanted(ref) {
		return p, nil
	}
	rest, metadata, own := maps.Clone(obj.Object), maps.Clone(tree.Map(obj.Object, "metadata")), map[string]any{}
	rest["metadata"] = metadata
	delete(metadata, "managedFields")
	if entries := neededEntries(obj); entries != nil {
		metadata["managedFields"] = entries
	}
	move(rest, own, "status")
	move(metadata, own, ownMetadata...)
	common, err := tree.Pack(rest)
	var ownErr error
	p.own, ownErr = tree.Pack(own)
	p.common = unique.Make(common)
	return p, cmp.Or(err, ownErr)
}

func (p *packed) unpack() (*unstructured.Unstructured, error) {
	if p.own == "" {
		return nil, member.ErrLeftOut
	}
	content, own := p.common.Value().Unpack(), p.own.Unpack()
	move(own, content, "status")
	move(own, tree.Map(content, "metadata"), ownMetadata...)
	return &unstructured.Unstructured{Object: content}, nil
}

func move(from, to map[string]any, keys ...string) {
	for _, key := range keys {
		if value, has := from[key]; has {
			to[key] = value
			delete(from, key)
		}
	}
}

func (p *packed) ref() federate.Ref {
	kind := p.kind.Value()
	return federate.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: p.key.Namespace, Name: p.key.Name}
}

// neededEntries returns the part of the managed fields that a decision may depend on.
func neededEntries(obj *unstructured.Unstructured) []any {
	owners := managed.Of(obj.Object)
	gk := obj.GroupVersionKind().GroupKind()
	// Only these show that an operator has written the same status again.
	needsStatusTime := kinds.IsCustom(gk) && owners.StatusWrittenAt() != ""
	if needsStatusTime || len(fields.OursToClear(gk, obj.Object, owners)) > 0 {
		return tree.List(obj.Object, "metadata", "managedFields")
	}
	return owners.Slim()
}
