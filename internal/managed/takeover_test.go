package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

const (
	kubeFedLabel   = "f:metadata: {f:labels: {f:kubefed.io/managed: {}}}"
	helmAnnotation = "f:metadata: {f:annotations: {f:meta.helm.sh/release-name: {}}}"
)

func TestWhoIsTakenOver(t *testing.T) {
	for name, c := range map[string]struct {
		entry              string
		installer, kubeFed bool
	}{
		"Helm by name":                    {wrote("helm", "f:a: {}"), true, false},
		"Helm by its annotation":          {entry("terraform", "Update", helmAnnotation+", f:spec: {f:a: {}}"), true, false},
		"Helm, with none of the template": {wrote("helm", "f:b: {}"), false, false},
		"kubectl scale":                   {through("scale", wrote("kubectl", "f:a: {}")), false, false},
		"an operator":                     {wrote("operator", "f:a: {}"), false, false},
		"KubeFed by its label":            {entry("controller-manager", "Update", kubeFedLabel), false, true},
		"an apply of KubeFed's label":     {entry("other", "Apply", kubeFedLabel), false, false},
		"the unknown manager, as KubeFed": {entry("before-first-apply", "Update", kubeFedLabel), false, false},
		"the unknown manager, as Helm":    {entry("before-first-apply", "Update", helmAnnotation+", f:spec: {f:a: {}}"), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			owners := managed.Of(widget(t, "{a: 1, b: 1}", c.entry))
			assert.Equal(t, c.installer, owners.AfterInstallers(widget(t, "{a: 2}")).TakesOver())
			assert.Equal(t, c.kubeFed, owners.AfterKubeFed().TakesOver())
		})
	}
}

func TestLeftByInstallersOmitsWhatOthersWroteToo(t *testing.T) {
	owners := managed.Of(widget(t, "{}",
		entry("helm", "Update", "f:metadata: {f:labels: {f:chart: {}, f:shared: {}}}"),
		entry("other", "Update", "f:metadata: {f:labels: {f:shared: {}}}"),
		entry("controller-manager", "Update", kubeFedLabel)))
	assert.Empty(t, owners.LeftByInstallers("labels"))
	assert.Equal(t, []string{"chart"}, owners.AfterKubeFed().AfterInstallers(nil).LeftByInstallers("labels"))
}

func TestTheUnknownWriterIsAssumedOnlyWithoutManagedFields(t *testing.T) {
	template := widget(t, "{}")
	assert.False(t, managed.Of(widget(t, "{a: 1}", wrote("fedsync", "f:b: {}"))).WithUnknownWriter(template).Shared())

	assumed := managed.Of(widget(t, "[1]")).WithUnknownWriter(template)
	assert.True(t, assumed.Theirs().At("spec").Whole())
	assert.True(t, assumed.TakesOver())
	assert.False(t, assumed.Tracked())
}

func TestContested(t *testing.T) {
	theirs := entry("other", "Update", "f:metadata: {f:name: {}}, f:spec: {f:a: {}, "+items(item("x", "f:v: {}"))+"}")
	owners := managed.Of(widget(t, "{a: 1, ours: 1, l: [{name: x, v: 1}]}", theirs, wrote("fedsync", "f:ours: {}")))
	for name, c := range map[string]struct {
		sent string
		want []string
	}{
		"only our field changes": {"{a: 1, ours: 2, l: [{name: x, v: 1}]}", nil},
		"their field changes":    {"{a: 2, l: [{name: x, v: 1}]}", []string{"a"}},
		"their item changes":     {"{a: 1, l: [{name: x, v: 2}]}", []string{"l"}},
		"both are omitted":       {"{}", []string{"a", "l"}},
	} {
		t.Run(name, func(t *testing.T) {
			contested := owners.Contested(tree.Without(widget(t, c.sent), "metadata"))
			assert.Equal(t, c.want, contested.At("spec").Names())
			assert.False(t, contested.At("metadata").Any())
		})
	}
}

func TestClaimedJoinsOurEntriesAndLeavesTheRest(t *testing.T) {
	other, status := wrote("other", "f:c: {}"), through("status", wrote("other", "f:d: {}"))
	owners := managed.Of(widget(t, "{}",
		entry("fedsync", "Update", "f:metadata: {f:name: {}, f:labels: {f:members: {}}}, f:spec: {f:a: {}}"),
		applied("fedsync", "f:b: {}"), wrote("before-first-apply", "f:a: {}, f:e: {}"), other, status))
	ours := entry("fedsync", "Apply", "f:metadata: {f:name: {}}, f:spec: {f:a: {}, f:b: {}, f:more: {}}")
	want := widget(t, "{}", "{fieldsType: FieldsV1, "+ours[1:], wrote("before-first-apply", "f:e: {}"), other, status)

	more := managed.Of(widget(t, "{}", wrote("other", "f:more: {}"))).Theirs()
	assert.Equal(t, tree.List(want, "metadata", "managedFields"), owners.Claimed(managed.Apply, widget(t, "{}"), more))
}
