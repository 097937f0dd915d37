package preview_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// serve starts an API server whose objects never change. It tells them apart by
// resource and name alone, and fails the test on a write that is not a dry run.
func serve(t *testing.T, objs []*unstructured.Unstructured) *rest.Config {
	byResource := map[string][]*unstructured.Unstructured{"propagatedversions": nil, "clusterpropagatedversions": nil, "replicaschedulingpreferences": nil}
	for _, obj := range objs {
		resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		byResource[resource.Resource] = append(byResource[resource.Resource], obj)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		query, last := r.URL.Query(), path.Base(r.URL.Path)
		items, isList := byResource[last]
		switch {
		case r.Method != http.MethodGet:
			body, err := io.ReadAll(r.Body)
			assert.NoError(t, err)
			assert.True(t, query.Has("dryRun") || strings.Contains(string(body), `"dryRun":["All"]`), "%s %s", r.Method, r.URL)
			_, _ = w.Write(body)
		case query.Has("sendInitialEvents"):
			refuse(w, apierrors.NewBadRequest("this server cannot stream a list"))
		case query.Has("watch"):
			<-r.Context().Done()
		case isList:
			_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
		default:
			resource := path.Base(path.Dir(r.URL.Path))
			for _, obj := range byResource[resource] {
				if obj.GetName() == last {
					_ = json.NewEncoder(w).Encode(obj)
					return
				}
			}
			refuse(w, apierrors.NewNotFound(schema.GroupResource{Resource: resource}, last))
		}
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
