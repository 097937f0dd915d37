package engine_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestDeleteFindsACopyAtAnotherVersion(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.knowWidgets()
	s.sync(stream(widgetCRD, widget, deployment))
	s.opts.Tracker = nil
	outdated := stream(strings.Replace(widget, "/v1", "/v1alpha1", 1), strings.Replace(deployment, "apps/v1", "apps/v1beta2", 1))
	assert.Equal(t, []string{"Deleted", "Deleted"}, summary(s.delete(outdated, propagate.DeleteOptions{})))
	assert.Nil(t, s.get(widget))
	assert.Nil(t, s.get(deployment))
}

func TestKindWithoutACRDIsNotAbsentAtAnUnservedVersion(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.knowWidgets()
	s.sync(stream(widgetCRD, widget))
	// With its CRD hidden, the kind looks like that of an aggregated API server.
	s.opts.Tracker, s.servers = nil, fleet.Fleet{members[0].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(req.URL.Path, "/customresourcedefinitions/") {
			body := `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"NotFound","code":404,
				"details":{"kind":"customresourcedefinitions","name":"widgets.` + s.namespace + `.example.com"}}`
			return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
		}
		return next.RoundTrip(req)
	})}
	eventually(t, func(c *assert.CollectT) {
		assert.NotNil(c, s.get("{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}}"))
	})
	assert.Equal(t, []string{"Deleted"}, summary(s.delete(strings.Replace(widget, "/v1", "/v7", 1), propagate.DeleteOptions{})))
	assert.Nil(t, s.get(widget))
}

func TestUnservedPruneTypeIsReported(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	misspelt := federate.Type{Group: "example.com", Version: "v1", Kind: "Widget", Plural: "widgetes"}
	report, err := json.Marshal(s.delete("", propagate.DeleteOptions{Set: s.namespace, Prune: true, PruneTypes: []federate.Type{misspelt}}))
	require.NoError(t, err)
	assert.Contains(t, string(report), "m1 does not serve widgetes.example.com at v1")
}
