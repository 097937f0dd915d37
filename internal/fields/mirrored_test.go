package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/managed"
)

func withPodSpec(t *testing.T, spec string) map[string]any {
	return content(t, "spec: {template: {spec: {"+spec+"}}}")
}

func TestDropMirroredAccount(t *testing.T) {
	for name, c := range map[string]struct{ ownerOfName, declared, merged, want string }{
		"we set the alias":            {"other", "serviceAccount: new", "serviceAccount: new, serviceAccountName: old", "serviceAccount: new"},
		"we dropped the name":         {"fedsync", "", "serviceAccount: old", ""},
		"we set the name, which wins": {"fedsync", "serviceAccountName: new", "serviceAccount: old, serviceAccountName: new", "serviceAccount: old, serviceAccountName: new"},
		"the account was never ours":  {"other", "", "serviceAccount: old", "serviceAccount: old"},
	} {
		t.Run(name, func(t *testing.T) {
			live := content(t, "metadata: {"+writtenBy(c.ownerOfName, "f:spec: {f:template: {f:spec: {f:serviceAccountName: {}}}}")+"}")
			merged := withPodSpec(t, c.merged)
			fields.DropMirroredAccount(deployment, merged, withPodSpec(t, c.declared), managed.Of(live))
			assert.Equal(t, withPodSpec(t, c.want), merged)
		})
	}
}

func TestLeavesOldAccount(t *testing.T) {
	live := withPodSpec(t, "serviceAccountName: old, serviceAccount: old")
	for name, c := range map[string]struct {
		merged string
		want   bool
	}{
		"removed":               {"", true},
		"changed by the alias":  {"serviceAccount: new", true},
		"changed by the name":   {"serviceAccountName: new", false},
		"the same by the alias": {"serviceAccount: old", false},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, fields.LeavesOldAccount(deployment, withPodSpec(t, c.merged), live))
			assert.False(t, fields.LeavesOldAccount(widget, withPodSpec(t, c.merged), live), "a server mirrors nothing in a custom resource")
		})
	}
}
