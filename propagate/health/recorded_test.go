package health_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fedsync/fedsync/propagate/health"
)

// standIn has the format of the recorded statuses.
const standIn = `{"verdict":"Healthy","object":{"apiVersion":"example.com/v1","kind":"Widget","status":{"phase":"Bound"}}}
{"verdict":"Degraded","object":{"apiVersion":"example.com/v1","kind":"Widget","status":{"phase":"Error"}}}
`

// FEDSYNC_STATUSES may name a file of real statuses, each with the verdict that Argo CD's contributors gave it.
func TestRecordedStatusesMostlyGetTheirVerdicts(t *testing.T) {
	lines := standIn
	if path := os.Getenv("FEDSYNC_STATUSES"); path != "" {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		lines = string(content)
	}

	all := map[string]int{}
	healthy := map[string]int{}
	for line := range strings.Lines(lines) {
		var recorded struct {
			Verdict string                    `json:"verdict"`
			Object  unstructured.Unstructured `json:"object"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &recorded))
		all[recorded.Verdict]++
		if health.Of(&recorded.Object).Status == health.Healthy {
			healthy[recorded.Verdict]++
		}
	}
	t.Logf("of %v, these are healthy: %v", all, healthy)
	require.NotZero(t, all["Degraded"])
	require.NotZero(t, all["Healthy"])
	assert.LessOrEqual(t, 100*healthy["Degraded"], 20*all["Degraded"])
	assert.GreaterOrEqual(t, 100*healthy["Healthy"], 95*all["Healthy"])
}
