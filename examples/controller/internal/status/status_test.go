package status_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fedsync/fedsync/examples/controller/internal/status"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/health"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

var (
	healthy = fleet.ClusterStatus{Health: health.Result{Status: health.Healthy}, Summary: health.Summary{Selected: 1, Healthy: 1}}
	noCopy  = fleet.ClusterStatus{Summary: health.Summary{Selected: 1}}
)

func placed(cluster string, action propagate.Action) status.Copy {
	return status.Placed(propagate.Result{Cluster: cluster, Action: action, Object: &unstructured.Unstructured{Object: map[string]any{
		"status": map[string]any{"big": int64(1) << 60},
	}}}, healthy)
}

func failure(reason propagate.Reason, text string) propagate.Result {
	return propagate.Result{Cluster: "b", Action: propagate.Failed, Reason: reason, Err: &propagate.Error{Err: errors.New(text)}}
}

func TestStoredStatusIsNotRewritten(t *testing.T) {
	first, changed := status.Status{}.Next(status.Observation{Generation: 1, Copies: []status.Copy{placed("b", propagate.Created), placed("a", propagate.Updated)}}, noon)
	require.True(t, changed)
	assert.JSONEq(t, `{"observedGeneration": 1, "summary": {"healthy": "2/2"},
		"conditions": [{"type": "Propagation", "status": "True", "lastUpdateTime": "2026-01-01T12:00:00Z", "lastTransitionTime": "2026-01-01T12:00:00Z"}],
		"clusters": [{"name": "a", "health": "Healthy", "remoteStatus": {"big": 1152921504606846976}}, {"name": "b", "health": "Healthy", "remoteStatus": {"big": 1152921504606846976}}]}`,
		string(first.JSON()))

	var fields map[string]any
	require.NoError(t, json.Unmarshal(first.JSON(), &fields))
	stored := status.Of(&unstructured.Unstructured{Object: map[string]any{"status": fields}})
	seen := status.Observation{Generation: 1, Copies: []status.Copy{placed("a", propagate.Unchanged), placed("b", propagate.Unchanged)}}
	_, changed = stored.Next(seen, noon.Add(time.Hour))
	assert.False(t, changed)

	seen.Generation++
	next, changed := stored.Next(seen, noon.Add(time.Hour))
	assert.True(t, changed)
	assert.Equal(t, time.Hour, next.Propagation().LastUpdateTime.Sub(next.Propagation().LastTransitionTime.Time))
}

func TestFaultsOutrankWaits(t *testing.T) {
	waiting := status.Placed(propagate.Result{Cluster: "a", Action: propagate.Skipped, Reason: propagate.ReasonWaveWaiting, Message: "waits"}, noCopy)
	next, _ := status.Status{}.Next(status.Observation{Copies: []status.Copy{waiting}}, noon)
	assert.Equal(t, status.WaveWaiting, next.Propagation().Reason)
	assert.False(t, next.Propagation().NeedsAttention())

	next, _ = next.Next(status.Observation{Copies: []status.Copy{waiting, status.Placed(failure(propagate.ReasonForbidden, "quota"), noCopy)}}, noon)
	assert.Equal(t, status.CheckClusters, next.Propagation().Reason)
	assert.Equal(t, "b: quota; a: waits", next.Propagation().Message)
	assert.True(t, next.Propagation().NeedsAttention())
}

func TestCodes(t *testing.T) {
	for reason, want := range map[propagate.Reason][3]status.Code{
		propagate.ReasonInvalid:     {status.CreationFailed, status.UpdateFailed, status.DeletionFailed},
		propagate.ReasonTimeout:     {status.CreationTimedOut, status.UpdateTimedOut, status.DeletionTimedOut},
		propagate.ReasonUnreachable: {status.ClusterNotReady, status.ClusterNotReady, status.ClusterNotReady},
	} {
		failed := failure(reason, "no")
		assert.Equal(t, want, [3]status.Code{status.Placed(failed, noCopy).Status, status.Placed(failed, healthy).Status, status.Removed(failed).Status})
	}
}

func TestLongMessagesAreClipped(t *testing.T) {
	message := status.Removed(failure(propagate.ReasonInvalid, strings.Repeat("ü", 2000))).Message
	assert.LessOrEqual(t, len(message), 1000)
	assert.True(t, utf8.ValidString(message))
}
