package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// The mirror copies a whole cluster, so its source is the hub, where no other
// test has Pods or deletes a namespace. It runs alone.
func TestMirror(t *testing.T) {
	sh := newShell(t, hub)
	sh.create(hub, nodes, "{apiVersion: v1, kind: Node, metadata: {name: $NS}, status: {capacity: {cpu: '8'}, allocatable: {cpu: '7'}}}")
	sh.create(hub, secrets, "{apiVersion: v1, kind: Secret, metadata: {name: password}}")
	sh.create(hub, accounts, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}")
	for _, name := range []string{"running", "finished"} {
		sh.create(hub, pods, "{apiVersion: v1, kind: Pod, metadata: {name: "+name+`}, spec: {nodeName: $NS, serviceAccountName: robot,
  containers: [{name: c, image: pod:1, envFrom: [{secretRef: {name: password}}]}]}}`)
	}
	sh.patch(hub, pods, "finished", `{"status":{"phase":"Succeeded"}}`, "status")

	for _, mode := range []struct {
		target         *fleet.Server
		flags, account string
	}{
		{us, "", "robot"},
		{lab, " --clear-service-accounts", "default"},
	} {
		line := "mirror --from hub --to " + mode.target.Name + mode.flags
		assert.Contains(t, sh.run(0, "", line).stdout, sh.expand("Pod/$NS/running Created"))
		assert.Equal(t, []string{"running"}, sh.names(mode.target, pods))
		assert.Equal(t, sh.namespace, sh.field(mode.target, pods, "running", "spec", "nodeName"))
		assert.Equal(t, mode.account, sh.field(mode.target, pods, "running", "spec", "serviceAccountName"))
		assert.Equal(t, []string{mode.account}, sh.names(mode.target, accounts))
		assert.Equal(t, "7", sh.field(mode.target, nodes, "$NS", "status", "allocatable", "cpu"))
		assert.Empty(t, sh.names(mode.target, secrets))

		assert.NotRegexp(t, "Created|Updated", sh.run(0, "", line).stdout)
	}
}
