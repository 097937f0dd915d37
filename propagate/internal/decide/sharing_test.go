package decide_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/test/fixture"
)

const (
	fieldA, fieldB = `{"f:data":{"f:a":{}}}`, `{"f:data":{"f:b":{}}}`
	applied        = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop, annotations: {fedsync.io/write: apply}}, data: {a: one}}"
)

func entry(manager, operation, fields string) any {
	return map[string]any{"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": json.RawMessage(fields)}
}

func withManagers(t *testing.T, obj *unstructured.Unstructured, entries ...any) *unstructured.Unstructured {
	t.Helper()
	content, err := json.Marshal(with(obj, "metadata managedFields", entries).Object)
	require.NoError(t, err)
	return fixture.Object(t, string(content))
}

// managersOf returns each manager with its operation, and the keys of data that it owns.
func managersOf(obj *unstructured.Unstructured) map[string]string {
	managers := map[string]string{}
	for _, e := range tree.Maps(obj.Object, "metadata", "managedFields") {
		owned := tree.String(e, "operation")
		for _, key := range []string{"a", "b"} {
			if tree.Get(e, "fieldsV1", "f:data", "f:"+key) != nil {
				owned += " " + key
			}
		}
		managers[tree.String(e, "manager")] = owned
	}
	return managers
}

func TestWhatBecomesOfAnotherManagersKey(t *testing.T) {
	for name, c := range map[string]struct {
		manifest, operation, manager string
		stays                        bool
	}{
		"a program's":                     {configMap, "Update", "operator", true},
		"a person's":                      {configMap, "Update", "kubectl-edit", false},
		"a person's, in a browser":        {configMap, "Update", "Mozilla", false},
		"with apply":                      {applied, "Apply", "kubectl-edit", true},
		"where the template is the whole": {strings.Replace(applied, ": apply", ": replace", 1), "Update", "operator", false},
	} {
		live, past := written(desire(t, c.manifest))
		live = withManagers(t, with(live, "data b", "theirs"), entry("fedsync", c.operation, fieldA), entry(c.manager, "Update", fieldB))
		desired := desire(t, changed(c.manifest))
		update := policy.Place(desired, live, past)
		require.Equal(t, decide.Update, update.Op, name)
		assert.Equal(t, c.stays, tree.Get(update.Merged.Object, "data", "b") != nil, name)
		warnings := strings.Join(policy.Warnings(update, desired, live, update.Merged), "")
		assert.Equal(t, !c.stays, strings.Contains(warnings, `loses /data/b, which "`+c.manager+`" wrote`), name)
	}
}

func TestApplyBodyHasOnlyWhatIsOurs(t *testing.T) {
	live, past := written(desire(t, applied))
	live = withManagers(t, with(with(live, "data b", "theirs"), "metadata labels theirs", "x"), entry("fedsync", "Apply", fieldA), entry("operator", "Update", fieldB))
	desired := desire(t, changed(applied))
	body := policy.ApplyBody(desired, live, policy.Place(desired, live, past).Owners)
	assert.Equal(t, map[string]any{"a": "two"}, body.Object["data"])
	assert.Equal(t, map[string]string{"fedsync.io/owner": "me"}, body.GetLabels())
	assert.Equal(t, live.GetUID(), body.GetUID())
	assert.Equal(t, live.GetResourceVersion(), body.GetResourceVersion())
}

func TestWhenAnApplyWillDo(t *testing.T) {
	ours, past := written(desire(t, applied))
	desired := desire(t, changed(applied))
	for name, c := range map[string]struct {
		live *unstructured.Unstructured
		want bool
	}{
		"applied before":  {withManagers(t, ours, entry("fedsync", "Apply", fieldA)), true},
		"replaced before": {withManagers(t, ours, entry("fedsync", "Update", fieldA)), false},
		"released before": {withManagers(t, policy.Released(ours), entry("fedsync", "Apply", fieldA)), false},
	} {
		assert.Equal(t, c.want, decide.CanApply(policy.Place(desired, c.live, past), c.live), name)
	}
}

func TestUpdateInPlaceOfApply(t *testing.T) {
	live, past := written(desire(t, applied))
	live = withManagers(t, live, entry("fedsync", "Update", fieldA))
	desired := desire(t, changed(applied))
	assert.Len(t, decide.InPlaceOfApply(policy.Place(desired, live, past), live), 1)

	admitted := with(live, "data b", "from a webhook")
	tries := decide.InPlaceOfApply(policy.Place(desired, admitted, past), admitted)
	require.Len(t, tries, 2)
	assert.Equal(t, map[string]any{"a": "two", "b": "from a webhook"}, tries[0].Object["data"])
	assert.Equal(t, map[string]any{"a": "two"}, tries[1].Object["data"])

	handed := policy.HandToApplier(desired, live)
	assert.Equal(t, map[string]string{"fedsync": "Apply a"}, managersOf(handed))
	assert.Nil(t, policy.HandToApplier(desired, handed))
}

func TestAdoptionClaimsOnlyAnInstallersFields(t *testing.T) {
	adopting := decide.Policy{Owner: "me", AdoptUnowned: true}
	live := withManagers(t, with(fixture.Object(t, configMap), "data b", "theirs"), entry("helm", "Update", fieldA), entry("operator", "Update", fieldB))
	desired := desire(t, configMap)
	update := adopting.Place(desired, live, decide.History{})
	managers := managersOf(adopting.Claim(with(update.Merged, "data b", "theirs"), desired, update.Owners))
	assert.Equal(t, "Update a", managers["fedsync"])
	assert.Equal(t, "Update b", managers["operator"])
	assert.NotContains(t, managers, "helm")
}

func TestCopyShowsWithoutARecordThatItIsCurrent(t *testing.T) {
	desired := desire(t, configMap)
	plain, _ := written(desired)
	defaulted := with(policy.NoteWrite(plain, desired, nil, marker.News{}), "immutable", false)
	const ourFields = `{"f:data":{"f:a":{}},"f:metadata":{"f:labels":{"f:fedsync.io/owner":{}},"f:annotations":{"f:fedsync.io/object":{},"f:fedsync.io/declared":{}}}}`
	ours := entry("fedsync", "Update", ourFields)
	for name, c := range map[string]struct {
		live *unstructured.Unstructured
		want decide.Op
	}{
		"defaulted by the server": {withManagers(t, defaulted, ours), decide.Keep},
		"set by a program":        {withManagers(t, defaulted, ours, entry("other", "Update", `{"f:immutable":{}}`)), decide.Keep},
		"set by a person":         {withManagers(t, defaulted, ours, entry("k9s", "Update", `{"f:immutable":{}}`)), decide.Update},
		"without managed fields":  {defaulted, decide.Update},
		"without a digest":        {withManagers(t, with(plain, "immutable", false), ours), decide.Update},
	} {
		assert.Equal(t, c.want, policy.Place(desired, c.live, decide.History{}).Op, name)
	}
}

func TestChangesNothing(t *testing.T) {
	desired := desire(t, configMap)
	live, _ := written(desired)
	rewritten := with(policy.NoteWrite(live, desired, live, marker.News{}), "metadata resourceVersion", "6")
	for name, c := range map[string]struct {
		stored *unstructured.Unstructured
		want   bool
	}{
		"the same version":  {live, true},
		"only our note":     {rewritten, true},
		"its content":       {with(rewritten, "data a", "x"), false},
		"from a stock fake": {with(live, "metadata resourceVersion", ""), false},
	} {
		assert.Equal(t, c.want, decide.ChangesNothing(live, c.stored), name)
	}
}

func TestTakeoverFromKubeFedKeepsNodePorts(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: it, namespace: shop}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}}"
	takeover := decide.Policy{Owner: "me", KubeFed: true}
	desired, err := takeover.Desire(fixture.Object(t, service), merge.Policy{})
	require.NoError(t, err)
	live := with(fixture.Object(t, strings.Replace(service, "30001", "30002", 1)), "metadata labels kubefed.io/managed", "true")
	update := takeover.Place(desired, live, decide.History{})
	assert.Equal(t, live.Object["spec"], update.Merged.Object["spec"])
	assert.Len(t, takeover.Warnings(update, desired, live, update.Merged), 1)

	taken := takeover.NoteWrite(update.Merged, desired, live, marker.News{})
	assert.Equal(t, decide.Keep, takeover.Place(desired, taken, decide.History{}).Op)
}
