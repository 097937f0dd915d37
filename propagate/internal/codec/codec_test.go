package codec_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/propagate/internal/codec"
)

const object = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"<é\u2028>"},"spec":{"replicas":9007199254740993,"share":0.5,"none":null,"list":[]}}`

var bodies = []string{
	object,
	`{"apiVersion":"v1","kind":"PodList","metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"a"}},` + object + `]}`,
	`{"apiVersion":"v1","kind":"PodList","items":[]}`,
	`{"apiVersion":"v1","kind":"PodList","items":null}`,
	`{"apiVersion":"v1","kind":"PodList","items":[1]}`,
	`{"apiVersion":"v1","kind":"PodList","items":{}}`,
	`{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410}`,
	`{"apiVersion":"example.com/v1","kind":"Status"}`,
	`{"kind":"Pod"}`, `{"apiVersion":"v1"}`, `{"apiVersion":"a/b/c","kind":"Pod"}`, `{"apiVersion":"v1","kind":1}`,
	`{"type":"ADDED","object":` + object + `}`, `{"type":1}`, `{"type":"ADDED"}`,
	`{"apiVersion":"v1","kind":"Pod","a":[-0,1.0,1e3,-9223372036854775808,9223372036854775808,true,false,{},"\ud83d\ude00\"\\\/\n"],"":{"\u0061":1}}`,
	`{"apiVersion":"v1","kind":"Pod","a":1e999}`, `{"apiVersion":"v1","kind":"Pod"} x`, ` {"apiVersion" : "v1", "kind" : "Pod"} `,
	`{"type":"ADDED","object":null}`, `{"type":"ADDED","object":{},"later":{}}`, `{"object": {"a": "}"}, "other": [1], "type": "ADDED"}`,
	`{"apiVersion":"v1","kind":"Pod"`, `<html>`, `null`, `[]`, ``,
}

func serializers() (stock, wrapped runtime.SerializerInfo) {
	negotiated := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	wrapped = codec.Wrap(negotiated).SupportedMediaTypes()[0]
	return negotiated.SupportedMediaTypes()[0], wrapped
}

func assertSameDecoding(t *testing.T, stock, wrapped runtime.Decoder, body string, newTarget func() runtime.Object) {
	stockTarget, target := newTarget(), newTarget()
	want, _, wantErr := stock.Decode([]byte(body), nil, stockTarget)
	got, _, err := wrapped.Decode([]byte(body), nil, target)
	assert.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err), "%s into %T", body, target)
	assert.Equal(t, want, got, "%s into %T", body, target)
	assert.Equal(t, want == stockTarget, got == target, "%s fills in a %T", body, target)
}

func TestDecodesAsTheStockClientDoes(t *testing.T) {
	stock, wrapped := serializers()
	for _, body := range bodies {
		for _, newTarget := range []func() runtime.Object{
			func() runtime.Object { return nil },
			func() runtime.Object { return &unstructured.Unstructured{} },
			func() runtime.Object { return &unstructured.UnstructuredList{} },
			func() runtime.Object { return &metav1.Status{} },
		} {
			assertSameDecoding(t, stock.Serializer, wrapped.Serializer, body, newTarget)
		}
		assertSameDecoding(t, stock.StreamSerializer, wrapped.StreamSerializer, body, func() runtime.Object { return &metav1.WatchEvent{} })
	}
}

func TestAnyContentIsEncodedAndDecodedAsTheStockClientDoes(t *testing.T) {
	stock, wrapped := serializers()
	var values *rapid.Generator[any]
	values = rapid.Deferred(func() *rapid.Generator[any] {
		return rapid.OneOf(rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(),
			rapid.SliceOfN(values, 0, 3).AsAny(), rapid.MapOfN(rapid.String(), values, 0, 3).AsAny())
	})
	rapid.Check(t, func(rt *rapid.T) {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": values.Draw(rt, "spec")}}
		body, err := runtime.Encode(wrapped.Serializer, obj)
		require.NoError(rt, err)
		stockBody, err := runtime.Encode(stock.Serializer, obj)
		require.NoError(rt, err)
		require.Equal(rt, string(stockBody), string(body))
		want, _, err := stock.Serializer.Decode(body, nil, &unstructured.Unstructured{})
		require.NoError(rt, err)
		got, _, err := wrapped.Serializer.Decode(body, nil, &unstructured.Unstructured{})
		require.NoError(rt, err)
		require.Equal(rt, want, got)
	})
}

func TestAWatchIsSplitIntoItsEvents(t *testing.T) {
	_, wrapped := serializers()
	long := `{"text":"` + strings.Repeat("x", 100_000) + `"}`
	whole := `{"type":"ADDED","object":` + object + "}\n\n" + `{"type":"DELETED","object":` + long + "}\r\n"
	for tail, wantErr := range map[string]error{"": io.EOF, `{"type":"ADD`: io.ErrUnexpectedEOF} {
		body := io.NopCloser(iotest.HalfReader(strings.NewReader(whole + tail)))
		events := streaming.NewDecoder(wrapped.StreamSerializer.NewFrameReader(body), wrapped.StreamSerializer)
		var event metav1.WatchEvent
		for _, want := range []string{object, long} {
			_, _, err := events.Decode(nil, &event)
			require.NoError(t, err)
			assert.Equal(t, want, string(event.Object.Raw))
		}
		_, _, err := events.Decode(nil, &event)
		assert.Equal(t, wantErr, err)
	}
}

func TestAListIsDecodedOnce(t *testing.T) {
	stock, wrapped := serializers()
	allocations := func(decoder runtime.Decoder) float64 {
		return testing.AllocsPerRun(10, func() {
			_, _, err := decoder.Decode([]byte(bodies[1]), nil, &unstructured.UnstructuredList{})
			require.NoError(t, err)
		})
	}
	once := testing.AllocsPerRun(10, func() {
		var content map[string]any
		require.NoError(t, json.Unmarshal([]byte(bodies[1]), &content))
	})
	limit := 1.2 * once
	assert.Less(t, allocations(wrapped.Serializer), limit)
	assert.Greater(t, allocations(stock.Serializer), limit, "the stock decoder has caught up, so ours can go")
}
