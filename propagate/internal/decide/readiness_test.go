package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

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
	class := func(mode string) decide.Context {
		return decide.Context{StorageClass: &unstructured.Unstructured{Object: map[string]any{"volumeBindingMode": mode}}}
	}
	for name, c := range map[string]struct {
		result outcome.Outcome
		around decide.Context
		want   health.Status
	}{
		"plain":                     {there(settings), decide.Context{}, health.Healthy},
		"in a dying namespace":      {there(settings), decide.Context{Namespace: deleting(fixture.Object(t, namespace))}, health.Failed},
		"Job succeeded and gone":    {outcome.Skip(outcome.Expired, ""), decide.Context{}, health.Healthy},
		"Job failed and gone":       {outcome.Skip(outcome.JobFailed, ""), decide.Context{}, health.Failed},
		"Job gone unseen":           {outcome.Skip(outcome.Vanished, ""), decide.Context{}, health.Failed},
		"Job succeeded and going":   {there(deleting(ended(job, "Complete"))), decide.Context{}, health.Healthy},
		"Job failed and going":      {there(deleting(ended(job, "Failed"))), decide.Context{}, health.Failed},
		"Job suspended as asked":    {there(suspended), decide.Context{Desired: suspended}, health.Healthy},
		"Job suspended by a member": {there(suspended), decide.Context{Desired: job}, health.Progressing},
		"claim without a consumer":  {there(claim), class("WaitForFirstConsumer"), health.Healthy},
		"claim with a consumer": {
			there(with(claim, "metadata annotations volume.kubernetes.io/selected-node", "n")), class("WaitForFirstConsumer"), health.Progressing,
		},
		"claim that should bind": {there(claim), class("Immediate"), health.Progressing},
		"claim of unknown class": {there(claim), decide.Context{}, health.Progressing},
	} {
		assert.Equal(t, c.want, decide.Readiness(nil, c.result, c.around).Status, name)
	}
}

func TestEmptyWaves(t *testing.T) {
	waves := decide.Waves{labels.Set{"ring": "canary"}.AsSelector(), labels.Set{"ring": "early"}.AsSelector()}
	for _, c := range []struct {
		occupied         []int
		allowed, blocked bool
		warnings         []string
	}{
		{occupied: []int{0, 1}},
		{occupied: []int{0, 2}, warnings: []string{"wave 2 (ring=early) has no cluster"}},
		{occupied: []int{1, 2}, blocked: true, warnings: []string{"wave 1 (ring=canary) has no cluster"}},
		{occupied: []int{1, 2}, allowed: true, warnings: []string{"wave 1 (ring=canary) has no cluster"}},
	} {
		blocker, warnings := waves.CheckEmpty(c.occupied, c.allowed)
		assert.Equal(t, c.blocked, blocker != "", c)
		assert.Equal(t, c.warnings, warnings, c)
	}
}
