package health_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestOwnRule(t *testing.T) {
	never := health.Checks{{Group: "example.com", Kind: "Widget"}: func(*unstructured.Unstructured) health.Result {
		return health.Result{Status: health.Progressing}
	}}
	const synced = `{conditions: [{type: Synced, status: "True"}, {type: Degraded, status: "False"}]}`
	for _, c := range []struct {
		rule, status string
		want         health.Status
	}{
		{"exists", "{observedGeneration: 1}", health.Healthy},
		{"condition=Synced", synced, health.Healthy},
		{"condition=synced=true\n", synced, health.Healthy},
		{"condition=Degraded=False", synced, health.Healthy},
		{"condition=Degraded", synced, health.Progressing},
		{"condition=Ready", synced, health.Progressing},
		{"condition=Synced", `{conditions: [{type: Synced, status: "True", observedGeneration: 1}]}`, health.Progressing},
		{"jsonpath={.status.phase}=Running", "{phase: Running}", health.Healthy},
		{"jsonpath='{.status.phase}'='Up and running'", "{phase: Up and running}", health.Healthy},
		{"jsonpath=.status.phase=Running", "{phase: Running}", health.Healthy},
		{"jsonpath='status.phase'='Running'", "{phase: Running}", health.Healthy},
		{"jsonpath=.status.phase=Running", "{phase: Pending}", health.Progressing},
		{"jsonpath=.status.url", "{url: here}", health.Healthy},
		{`jsonpath=.status.conditions[?(@.type=="Synced")].status=True`, synced, health.Healthy},
		{"jsonpath={status.ready}=3", "{ready: 3}", health.Healthy},
		{"jsonpath={.status.phase}=Running", "{phase: Pending}", health.Progressing},
		{"jsonpath={.status.phase}=Running", "{phase: Running, observedGeneration: 1}", health.Progressing},
		{`jsonpath={.status.conditions[?(@.type=="Synced")].status}=True`, synced, health.Healthy},
		{"jsonpath={.status.conditions[*].status}=True", synced, health.Progressing},
		{"jsonpath={.status.conditions[5].status}=True", synced, health.Progressing},
		{"jsonpath={.status.url}", "{url: here}", health.Healthy},
		{"jsonpath={.status.url}", "{url: null}", health.Progressing},
		{"edited by someone", synced, health.Progressing},
	} {
		obj := fixture.Object(t, fmt.Sprintf("{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, generation: 2, annotations: {fedsync.io/healthy-when: %q}}, status: %s}", c.rule, c.status))
		assert.Equal(t, c.want, never.Of(obj).Status, "%s of %s", c.rule, c.status)
	}
}

func TestOwnRuleHidesNoFailure(t *testing.T) {
	job := fixture.Object(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {fedsync.io/healthy-when: condition=Complete}},
  status: {conditions: [{type: Failed, status: "True"}]}}`)
	assert.Equal(t, health.Failed, health.Of(job).Status)
}
