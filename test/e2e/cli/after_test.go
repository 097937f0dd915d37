package cli_test

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAJobThenADeploymentThenACustomResource(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	widgets := schema.GroupVersionResource{Group: sh.namespace + ".example.com", Version: "v1", Resource: "widgets"}
	manifest := `---
{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one, namespace: $NS,
  annotations: {fedsync.io/after: Deployment/web, fedsync.io/healthy-when: "jsonpath={.status.phase}=Serving"}}}
` + strings.Replace(deployment("web:1"), "annotations: {", "annotations: {fedsync.io/after: Job.batch/migrate, ", 1) +
		"---\n" + strings.Replace(migration, "ttlSecondsAfterFinished: 0, ", "", 1) + "\n" +
		strings.Replace(widgetCRD("v1"), "type: object", "type: object, x-kubernetes-preserve-unknown-fields: true", 1)

	var mu sync.Mutex
	var writes []string
	sh.use(eu.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if req.Method != http.MethodGet && strings.Contains(req.URL.Path, "/namespaces/") && !isLocking(req.URL.Path) {
			mu.Lock()
			writes = append(writes, req.Method+" "+path.Base(req.URL.Path))
			mu.Unlock()
		}
		return next.RoundTrip(req)
	}).Proxy(t))
	awaitWrites := func(want ...string) {
		t.Helper()
		sh.eventually(func(c *assert.CollectT) {
			mu.Lock()
			defer mu.Unlock()
			assert.Equal(c, want, slices.Clone(writes))
		})
	}

	applying := sh.start(manifest, "fedctl apply -f - -o json --cluster eu --set $NS --wait 5m")
	awaitWrites("POST jobs")
	sh.eventually(func(c *assert.CollectT) { assert.NotNil(c, sh.get(eu, jobs, "migrate")) })
	sh.patch(eu, jobs, "migrate", `{"status":{"startTime":"2026-01-01T00:00:00Z","completionTime":"2026-01-01T00:01:00Z","succeeded":1,
		"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]}}`, "status")
	awaitWrites("POST jobs", "POST deployments")
	sh.becomeHealthy(eu, "web:1")
	awaitWrites("POST jobs", "POST deployments", "POST widgets")
	sh.eventually(func(c *assert.CollectT) { assert.NotNil(c, sh.get(eu, widgets, "one")) })
	assert.Contains(t, sh.run(1, manifest, "fedctl status -f - --cluster eu").stdout, "{.status.phase} is not set")
	sh.patch(eu, widgets, "one", `{"status":{"phase":"Serving"}}`)
	assert.Equal(t, counts{"Created": 4}, applying.exits(0).tally())

	// The copies alone give the order.
	sh.run(0, "", "fedctl delete --set $NS --prune --cluster eu")
	awaitWrites("POST jobs", "POST deployments", "POST widgets", "DELETE one", "DELETE web", "DELETE migrate")
}
