package codec_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
)

// batch is how many objects one iteration decodes.
const batch = 2000

// deployment has 3 KB, as one with its managed fields does.
var deployment = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web"},"spec":{"containers":[` +
	strings.Repeat(`{"name":"web","image":"example.test/web:1","ports":[{"containerPort":80}],"f:env":{".":{},"f:name":{}}},`, 28) + `{}]}}`

// BenchmarkDecode compares the codec with the stock one.
func BenchmarkDecode(b *testing.B) {
	stock, wrapped := serializers()
	for _, contender := range []struct {
		name string
		runtime.SerializerInfo
	}{{"stock", stock}, {"ours", wrapped}} {
		b.Run("answers/"+contender.name, func(b *testing.B) {
			for b.Loop() {
				for range batch {
					require.NoError(b, runtime.DecodeInto(contender.Serializer, []byte(deployment), &unstructured.Unstructured{}))
				}
			}
		})
		b.Run("events/"+contender.name, func(b *testing.B) {
			body := strings.Repeat(`{"type":"ADDED","object":`+deployment+"}\n", batch)
			for b.Loop() {
				frames := contender.StreamSerializer.NewFrameReader(io.NopCloser(strings.NewReader(body)))
				events := streaming.NewDecoder(frames, contender.StreamSerializer)
				for range batch {
					var event metav1.WatchEvent
					_, _, err := events.Decode(nil, &event)
					require.NoError(b, err)
					_, err = runtime.Decode(contender.Serializer, event.Object.Raw)
					require.NoError(b, err)
				}
			}
		})
	}
}
