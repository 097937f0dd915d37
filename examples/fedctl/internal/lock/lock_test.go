package lock_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/examples/fedctl/internal/lock"
)

// Real servers test the Leases. This is the run that gets none.
func TestWithoutALeaseARemovalWaitsForTheWritesToStand(t *testing.T) {
	for note, wantsDeletion := range map[string]bool{"ours": true, "another run's": false} {
		var isDeleted atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch {
			case strings.Contains(r.URL.Path, "/leases"):
				w.WriteHeader(http.StatusForbidden)
			case r.Method == http.MethodGet:
				assert.NoError(t, json.NewEncoder(w).Encode(copyWith(note)))
			case r.Method == http.MethodDelete:
				isDeleted.Store(true)
			default:
				_, err := io.Copy(w, r.Body)
				assert.NoError(t, err)
			}
		}))
		t.Cleanup(server.Close)
		var told atomic.Value
		setLock := lock.New("fedsync", "shop", func(format string, args ...any) { told.Store(fmt.Sprintf(format, args...)) })
		config, err := setLock.Guard("eu", &rest.Config{Host: server.URL})
		require.NoError(t, err)
		api := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("shop")

		err = setLock.Do(t.Context(), false, func(ctx context.Context) {
			_, err := api.Create(ctx, copyWith("ours"), metav1.CreateOptions{})
			require.NoError(t, err)
			assert.Equal(t, wantsDeletion, api.Delete(ctx, "old", metav1.DeleteOptions{}) == nil)
		})
		assert.Equal(t, wantsDeletion, err == nil, err)
		assert.Equal(t, wantsDeletion, isDeleted.Load())
		assert.Contains(t, told.Load(), "eu gives no Lease")
	}
}

func copyWith(note string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	obj.SetName("new")
	obj.SetAnnotations(map[string]string{"fedsync.io/note": note})
	return obj
}
