package fields_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/fields"
)

const liveService = "spec: {healthCheckNodePort: 30001, ports: [{name: web, port: 80, nodePort: 30080}]}"

func TestPinnedPortsChangesOnlyWithNodePorts(t *testing.T) {
	pinned := func(spec string) string { return fields.PinnedPorts(content(t, "spec: {"+spec+"}")) }
	one := pinned("ports: [{port: 80, nodePort: 30080}]")
	assert.Empty(t, pinned("ports: [{port: 80}]"))
	assert.Equal(t, one, pinned("ports: [{port: 81, nodePort: 30080}, {port: 82}]"))
	assert.NotEqual(t, one, pinned("ports: [{port: 80, nodePort: 30081}]"))
	assert.NotEqual(t, one, pinned("ports: [{port: 80, nodePort: 30080}], healthCheckNodePort: 30001"))
}

func TestUnpinPorts(t *testing.T) {
	for name, c := range map[string]struct{ desired, want string }{
		"the same number":  {"spec: {ports: [{name: http, port: 80, nodePort: 31000}]}", "spec: {ports: [{name: http, port: 80}]}"},
		"the same name":    {"spec: {ports: [{name: web, port: 81, nodePort: 31000}]}", "spec: {ports: [{name: web, port: 81}]}"},
		"the health check": {"spec: {healthCheckNodePort: 31000}", "spec: {}"},
		"a new port":       {"spec: {ports: [{name: new, port: 81, nodePort: 31000}]}", unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			desired := content(t, c.desired)
			fields.UnpinPorts(desired, content(t, liveService))
			assert.Equal(t, wanted(t, c.want, c.desired), desired)
		})
	}
}

func TestHasOtherPorts(t *testing.T) {
	for name, c := range map[string]struct {
		desired string
		want    bool
	}{
		"none pinned":          {"spec: {ports: [{port: 80}]}", false},
		"the same":             {liveService, false},
		"another node port":    {"spec: {ports: [{port: 80, nodePort: 31000}]}", true},
		"another health check": {"spec: {healthCheckNodePort: 31000}", true},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, fields.HasOtherPorts(content(t, c.desired), content(t, liveService)))
		})
	}
}
