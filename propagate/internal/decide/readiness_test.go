package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestReadiness(t *testing.T) {
	there := func(live *unstructured.Unstructured) outcome.Outcome {
		return outcome.Outcome{Action: outcome.Unchanged, Object: live}
	}
	job, settings := fixture.Object(t, ttlJob), fixture.Object(t, configMap)
	suspended := with(job, "spec suspend", true)
	claim := fixture.Object(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: it}}")
	class := func(mode string) decide.Surroundings {
		return decide.Surroundings{StorageClass: &unstructured.Unstructured{Object: map[string]any{"volumeBindingMode": mode}}}
	}
	for name, c := range map[string]struct {
		result outcome.Outcome
		around decide.Surroundings
		want   health.Status
	}{
		"plain":                     {there(settings), decide.Surroundings{}, health.Healthy},
		"in a dying namespace":      {there(settings), decide.Surroundings{Namespace: deleting(fixture.Object(t, namespace))}, health.Failed},
		"Job succeeded and gone":    {outcome.Skip(outcome.Expired, ""), decide.Surroundings{}, health.Healthy},
		"Job failed and gone":       {outcome.Skip(outcome.JobFailed, ""), decide.Surroundings{}, health.Failed},
		"Job gone unseen":           {outcome.Skip(outcome.Vanished, ""), decide.Surroundings{}, health.Failed},
		"Job succeeded and going":   {there(deleting(ended(job, "Complete"))), decide.Surroundings{}, health.Healthy},
		"Job failed and going":      {there(deleting(ended(job, "Failed"))), decide.Surroundings{}, health.Failed},
		"Job suspended as asked":    {there(suspended), decide.Surroundings{Desired: suspended}, health.Healthy},
		"Job suspended by a member": {there(suspended), decide.Surroundings{Desired: job}, health.Progressing},
		"claim without a consumer":  {there(claim), class("WaitForFirstConsumer"), health.Healthy},
		"claim with a consumer": {
			there(with(claim, "metadata annotations volume.kubernetes.io/selected-node", "n")), class("WaitForFirstConsumer"), health.Progressing,
		},
		"claim that should bind": {there(claim), class("Immediate"), health.Progressing},
		"claim of unknown class": {there(claim), decide.Surroundings{}, health.Progressing},
	} {
		assert.Equal(t, c.want, decide.Readiness(nil, c.result, c.around).Status, name)
	}
}

func TestFaultOfVanished(t *testing.T) {
	job := fixture.Object(t, ttlJob)
	assert.Nil(t, decide.FaultOfVanished(nil, ended(job, "Complete")))
	for want, lastSeen := range map[string]*unstructured.Unstructured{
		"nobody saw it succeed": job,
		"has gone":              ended(job, "Failed"),
		"deleted or replaced":   fixture.Object(t, configMap),
	} {
		assert.ErrorContains(t, decide.FaultOfVanished(nil, lastSeen).Err, want)
	}
}

func TestCRDConditions(t *testing.T) {
	for name, c := range map[string]struct {
		conditions           string
		established, refused bool
	}{
		"new":         {"[]", false, false},
		"established": {"[{type: NamesAccepted, status: 'True'}, {type: Established, status: 'True'}]", true, false},
		"names taken": {"[{type: NamesAccepted, status: 'False', message: taken}, {type: Established, status: 'False'}]", false, true},
	} {
		crd := fixture.Object(t, "{apiVersion: v1, kind: It, metadata: {name: it}, status: {conditions: "+c.conditions+"}}")
		assert.Equal(t, c.established, decide.IsEstablished(crd), name)
		assert.Equal(t, c.refused, decide.FaultOfNames(crd).Is(outcome.NotEstablished), name)
	}
}
