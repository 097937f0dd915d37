// Package codec makes client-go's dynamic client parse each answer once.
// The stock client does so several times, mostly to learn its kind.
package codec

import (
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// Wrap returns the dynamic client's serializer, with a shorter way for its JSON.
func Wrap(stock runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(stock.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer, stream.Framer = events{stream.Serializer}, lines{stream.Framer}
			mediaTypes[i].Serializer, mediaTypes[i].StreamSerializer = objects{info.Serializer}, &stream
		}
	}
	return negotiated{stock, mediaTypes}
}

type negotiated struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.mediaTypes }

// objects reads objects and lists. It leaves a Status, and anything malformed,
// to the stock serializer, so that errors are the same as without it.
type objects struct{ runtime.Serializer }

// Encode writes the same bytes as the stock serializer, which parses them again to check them.
func (o objects) Encode(obj runtime.Object, w io.Writer) error {
	if plain, isPlain := obj.(*unstructured.Unstructured); isPlain && plain != nil {
		return json.NewEncoder(w).Encode(plain.Object)
	}
	return o.Serializer.Encode(obj, w)
}

func (o objects) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj := &unstructured.Unstructured{}
	err := json.Unmarshal(data, &obj.Object)
	kind := obj.GroupVersionKind()
	if err != nil || kind.Version == "" || kind.Kind == "" || kind.Kind == "Status" {
		return o.Serializer.Decode(data, defaults, into)
	}
	switch into := into.(type) {
	case nil:
		return obj, &kind, nil
	case *unstructured.Unstructured:
		*into = *obj
		return into, &kind, nil
	case *unstructured.UnstructuredList:
		if list, isList := listOf(obj); isList {
			*into = list
			return into, &kind, nil
		}
	}
	return o.Serializer.Decode(data, defaults, into)
}
