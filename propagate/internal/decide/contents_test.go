package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestProtects(t *testing.T) {
	const set = "metadata labels fedsync.io/set"
	container, _ := written(desire(t, namespace))
	container = with(container, set, "mine")
	ours, _ := written(desire(t, configMap))
	unmarked := fixture.Object(t, configMap)
	kept := with(unmarked, "metadata annotations fedsync.io/keep", "true")
	for name, c := range map[string]struct {
		obj  *unstructured.Unstructured
		want bool
	}{
		"in the container's set": {with(ours, set, "mine"), false},
		"in another set":         {with(ours, set, "other"), true},
		"in no set":              {ours, true},
		"another owner's":        {with(with(ours, set, "mine"), "metadata labels fedsync.io/owner", "rival"), true},
		"ignored":                {with(with(ours, set, "mine"), "metadata labels fedsync.io/ignore", "true"), true},
		"KubeFed's":              {with(unmarked, "metadata labels kubefed.io/managed", "true"), true},
		"kept":                   {kept, true},
		"released":               {with(unmarked, "metadata managedFields", []any{map[string]any{"manager": "fedsync"}}), true},
		"unmarked":               {unmarked, false},
		"with inherited labels":  {with(unmarked, "metadata labels fedsync.io/owner", "rival"), false},
		"made by a controller":   {with(kept, "metadata ownerReferences", []any{map[string]any{"name": "parent"}}), false},
		"already going":          {deleting(ours), false},
	} {
		assert.Equal(t, c.want, policy.Protects(c.obj, container, decide.Deletion), name)
	}
}

func TestContains(t *testing.T) {
	shop := removalOf(fixture.Object(t, namespace), decide.Deletion)
	widgets := removalOf(fixture.Object(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
		metadata: {name: widgets.example.com}, spec: {group: example.com, names: {kind: Widget}}}`), decide.Deletion)
	for ref, want := range map[federate.Ref][2]bool{
		{Kind: "Secret", Namespace: "shop", Name: "a"}:                       {true, false},
		{Kind: "ServiceAccount", Namespace: "shop", Name: "default"}:         {false, false},
		{Group: "example.com", Kind: "Widget", Namespace: "blog", Name: "a"}: {false, true},
		{Group: "other.com", Kind: "Widget", Name: "a"}:                      {false, false},
	} {
		assert.Equal(t, want, [2]bool{decide.Contains(shop, ref), decide.Contains(widgets, ref)}, ref)
	}
}

func TestContentsInCall(t *testing.T) {
	shop := removalOf(fixture.Object(t, namespace), decide.Deletion)
	inside := federate.Ref{Kind: "Secret", Namespace: "shop", Name: "a"}
	decide.NoteContentsInCall(shop, []federate.Ref{{Kind: "Secret", Namespace: "blog"}, inside}, nil)
	assert.Equal(t, inside, shop.Dependent, "an object that stays")

	notOwned := outcome.Skip(outcome.NotOwned, "")
	for name, c := range map[string]struct {
		earlier     decide.Removal
		isDependent bool
		reason      outcome.Reason
	}{
		"deleted":               {decide.Removal{Result: outcome.Outcome{Action: outcome.Deleted}}, false, ""},
		"released":              {decide.Removal{Result: outcome.Outcome{Action: outcome.Released}}, true, ""},
		"ignored":               {decide.Removal{Result: outcome.Skip(outcome.Ignored, "")}, true, ""},
		"foreign":               {decide.Removal{Result: notOwned}, true, ""},
		"foreign, not selected": {decide.Removal{Decision: decide.Decision{Reason: outcome.NotOwned}, Result: outcome.Skip(outcome.NotSelected, "")}, true, ""},
		"inherited our labels":  {decide.Removal{Cause: decide.Pruning, Result: notOwned}, false, ""},
		"disowned":              {decide.Removal{Cause: decide.Pruning, History: decide.History{Recorded: true}, Result: notOwned}, true, ""},
		"failed":                {decide.Removal{Result: failed(outcome.Forbidden)}, false, outcome.Forbidden},
		"suspended":             {decide.Removal{Result: outcome.Skip(outcome.Suspended, "")}, false, outcome.Suspended},
	} {
		c.earlier.Ref = inside
		shop := removalOf(fixture.Object(t, namespace), decide.Deletion)
		decide.NoteContentsInCall(shop, nil, []*decide.Removal{{Result: failed(outcome.Timeout)}, &c.earlier})
		assert.Equal(t, c.isDependent, shop.Dependent == inside, name)
		assert.Equal(t, c.reason, shop.Result.Reason, name)
	}
}

func TestClaimsOfAStatefulSet(t *testing.T) {
	db, _ := written(desire(t, database))
	assert.False(t, decide.MayOwnStorage(db))
	assert.True(t, decide.MayOwnStorage(with(db, "spec persistentVolumeClaimRetentionPolicy whenDeleted", "Delete")))

	claim := fixture.Object(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}}")
	owned := with(claim, "metadata ownerReferences", []any{map[string]any{"uid": string(db.GetUID())}})
	const keep = "metadata annotations fedsync.io/keep"
	for name, c := range map[string]struct {
		claim                 *unstructured.Unstructured
		kept, forbidsRecreate bool
	}{
		"owned":          {owned, false, true},
		"owned and kept": {with(owned, keep, "true"), true, true},
		"only kept":      {with(claim, keep, "true"), false, false},
	} {
		owned, r := decide.OwnedStorage(db, []*unstructured.Unstructured{c.claim}, nil), removalOf(db, decide.Deletion)
		decide.Policy{Owner: "me", DeleteData: true}.NoteStorage(r, owned)
		assert.Equal(t, c.kept, r.Dependent.Name == "data", name)
		assert.Equal(t, c.forbidsRecreate, decide.WhyStorageForbidsRecreate(owned) != "", name)
	}
}
