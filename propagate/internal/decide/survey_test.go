package decide_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func TestACopyIsJudgedByItsManagedFieldsAlone(t *testing.T) {
	const (
		data     = "apiVersion: v1, kind: ConfigMap, data: {a: one, b: two}"
		both     = `{"f:data": {"f:a": {}, "f:b": {}}}`
		workload = "apiVersion: apps/v1, kind: Deployment, spec: {replicas: 3, template: {spec: {containers: [{name: web, image: web}]}}}"
	)
	container := func(fields string) string {
		return `{"f:spec": {"f:template": {"f:spec": {"f:containers": {'k:{"name":"web"}': {` + fields + `}}}}}}`
	}
	for name, c := range map[string]struct{ body, operation, ours, other, theirs, want string }{
		"untouched":                  {data, "Update", both, "other", "{}", ""},
		"one key":                    {data, "Update", fieldA, "k9s", fieldB, `"k9s" wrote /data/b`},
		"every key":                  {data, "Update", `{"f:data": {".": {}}}`, "k9s", both, `"k9s" wrote /data`},
		"an empty payload is filled": {data, "Update", `{"f:metadata": {"f:labels": {}}}`, "other", both, ""},
		"a program adds to an apply": {data, "Apply", fieldA, "other", fieldB, ""},
		"a person edits an apply":    {data, "Apply", fieldA, "kubectl-edit", fieldB, `"kubectl-edit" wrote /data/b`},
		"scaled":                     {workload, "Update", container(`"f:name": {}, "f:image": {}`), "autoscaler", `{"f:spec": {"f:replicas": {}}}`, ""},
		"an image":                   {workload, "Update", container(`"f:name": {}`), "other", container(`"f:image": {}`), "/containers/[name=web]/image"},
	} {
		live := fixture.Object(t, fmt.Sprintf(`{%s, metadata: {name: it, managedFields: [
			{manager: fedsync, operation: %s, fieldsV1: %s}, {manager: %s, operation: Update, fieldsV1: %s}]}}`, c.body, c.operation, c.ours, c.other, c.theirs))
		got := policy.JudgeAlone(live, merge.Policy{})
		assert.Equal(t, c.want != "", got.Action == outcome.Updated, name)
		assert.Contains(t, got.Message, c.want, name)
	}
}

func TestAJobOnRecordThatHasGoneIsNotMissing(t *testing.T) {
	assert.Equal(t, outcome.Created, decide.JudgeAbsent(version.Entry{}).Action)
	for ended, want := range map[string]outcome.Reason{"succeeded": outcome.Expired, "failed": outcome.JobFailed, "pending": outcome.Vanished} {
		assert.Equal(t, want, decide.JudgeAbsent(version.Entry{State: map[string]string{"fedsync.io/outcome": ended}}).Reason)
	}
}
