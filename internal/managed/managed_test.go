package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

func TestUndisturbed(t *testing.T) {
	ours := wrote("fedsync", "'f:cpu': {}, 'f:size': {}")
	for name, c := range map[string]struct {
		live map[string]any
		want bool
	}{
		"normalised by the server": {widget(t, "{cpu: 500m, size: 1}", ours), true},
		"filled in by admission":   {widget(t, "{cpu: 500m, size: 1, stamp: x}", ours), true},
		"changed by another":       {widget(t, "{cpu: 500m, size: 2}", wrote("fedsync", "'f:cpu': {}"), wrote("other", "'f:size': {}")), false},
		"removed by another":       {widget(t, "{cpu: 500m}", wrote("fedsync", "'f:cpu': {}")), false},
		"added to by another":      {widget(t, "{cpu: 500m, size: 1, more: x}", ours, wrote("other", "'f:more': {}")), false},
		"untracked":                {widget(t, "{cpu: 500m, size: 1}"), false},
		"garbled":                  {widget(t, "{cpu: 500m, size: 1}", wrote("fedsync", "'k:{': {}")), false},
	} {
		assert.Equal(t, c.want, managed.Of(c.live).Undisturbed(widget(t, "{cpu: '0.5', size: 1}"), false), name)
	}
}

func TestOnlyInstallersAreTakenOver(t *testing.T) {
	live := widget(t, "{old: 1, key: 2}", wrote("helm", "'f:old': {}"), wrote("operator", "'f:key': {}"))
	owners, merged := managed.Of(live).AfterInstallers(nil), widget(t, "{new: 3}")
	assert.Equal(t, []managed.Loss{{Manager: "operator", Pointers: []string{"/spec/key"}}}, owners.Losses(merged, managed.Everyone))

	owners.Keep(merged, managed.Everyone)
	assert.Equal(t, widget(t, "{new: 3, key: 2}"), merged)

	tree.Set(live, owners.Claimed(managed.Apply, merged, managed.Fields{}), "metadata", "managedFields")
	after := managed.Of(live)
	assert.True(t, after.ReadyForApply())
	assert.Equal(t, []string{"old"}, after.Ours().At("spec").Names())
	assert.Equal(t, []string{"key"}, after.Theirs().At("spec").Names())
}

func TestUntrackedContentIsAnothersWhereTheTemplateHasNone(t *testing.T) {
	owners := managed.Of(widget(t, "{key: 1}"))
	assert.Equal(t, []string{"key"}, owners.WithUnknownWriter(widget(t, "{}")).Theirs().At("spec").Names())
	assert.False(t, owners.WithUnknownWriter(widget(t, "{size: 1}")).Shared())
}
