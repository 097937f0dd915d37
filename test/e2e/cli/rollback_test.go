package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// shopAt returns an application. Its second version changes each object, and adds and drops fields and objects.
func shopAt(version int) string {
	manifest := deployment(fmt.Sprint("web:", version)) + fmt.Sprintf(`---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}, stringData: {password: hunter%d, key%[1]d: x}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: $NS}, spec: {type: NodePort, ports: [{name: web, port: 80, targetPort: 808%[1]d}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS, labels: {label%[1]d: x}}, data: {key: v%[1]d}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: only-%[1]d, namespace: $NS}}
`, version)
	if version == 2 {
		manifest = strings.Replace(manifest, "name: c,", "name: c, env: [{name: NEW, value: x}],", 1)
	}
	return manifest
}

func (sh *shell) awaitImage(server *fleet.Server, image string) {
	sh.Helper()
	sh.eventually(func(c *assert.CollectT) {
		web := sh.get(server, deployments, "web")
		require.NotNil(c, web)
		assert.Equal(c, image, web.GetAnnotations()["image"])
	})
}

// shopContent returns the application's objects, without what every write changes.
func (sh *shell) shopContent(server *fleet.Server) map[string]any {
	content := map[string]any{
		"web": sh.get(server, deployments, "web").Object, "login": sh.get(server, secrets, "login").Object,
		"service": sh.get(server, services, "web").Object, "settings": sh.get(server, configs, "settings").Object,
	}
	for name := range content {
		tree.Delete(content, name, "status")
		for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
			tree.Delete(content, name, "metadata", field)
		}
	}
	return content
}

func TestRollback(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t, members...)
			apply := "fedctl apply -f - -o json --set $NS --cluster lab:ring=canary --cluster eu --cluster us" + mode
			sh.run(0, shopAt(1), apply)
			sh.patch(lab, deployments, "web", `{"spec":{"replicas":3}}`)
			before := map[*fleet.Server]map[string]any{lab: sh.shopContent(lab), eu: sh.shopContent(eu), us: sh.shopContent(us)}

			rolling := sh.start(shopAt(2), apply+" --prune --wave ring=canary --wait 5m --rollback")
			sh.awaitImage(lab, "web:2")
			sh.patch(lab, deployments, "web", `{"spec":{"replicas":1},"metadata":{"annotations":{"theirs":"x"}}}`)
			tree.Set(before[lab], int64(1), "web", "spec", "replicas")
			tree.Set(before[lab], "x", "web", "metadata", "annotations", "theirs")
			sh.becomeHealthy(lab, "web:2")
			sh.becomeHealthy(us, "web:2")
			sh.patch(us, configs, "settings", `{"data":{"key":"hotfix"}}`)
			before[us]["settings"] = sh.shopContent(us)["settings"]
			sh.awaitImage(eu, "web:2")
			sh.patch(eu, deployments, "web", fmt.Sprintf(`{"status":{"observedGeneration":%d,"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}}`,
				sh.get(eu, deployments, "web").GetGeneration()), "status")

			for _, server := range members {
				sh.becomeHealthy(server, "web:1")
			}
			got := rolling.exits(2)
			assert.Equal(t, counts{"Updated/RolledBack": 4, "Deleted/RolledBack": 1, "Skipped/RemovalWaiting": 1}, got.tally("lab"))
			assert.Equal(t, counts{"Updated/RolledBack": 3, "Failed/RolledBack": 1, "Deleted/RolledBack": 1, "Skipped/RemovalWaiting": 1}, got.tally("eu"))
			assert.Equal(t, 1, got.tally("us")["Failed/NotRolledBack"])
			assert.Regexp(t, `"cluster":"us".*"name":"settings".*someone else has changed it`, got.stdout)
			assert.Contains(t, got.stderr, "the rollout failed")
			assert.NotRegexp(t, "hunter|aHVudGVy", got.stdout+got.stderr)
			for server, content := range before {
				assert.Equal(t, content, sh.shopContent(server), server.Name)
				assert.Contains(t, sh.names(server, configs), "only-1")
				assert.Equal(t, server == us, sh.get(server, configs, "only-2") != nil, "it stays only beside a copy that is not rolled back")
			}

			// The copies show by themselves that they have the first version, and take the next one whole.
			traffic := sh.watch()
			sh.run(0, shopAt(1), strings.Replace(apply, " --cluster us", "", 1))
			sh.assertNoWrites(traffic)
			sh.run(0, shopAt(3), apply)
			assert.NotContains(t, sh.get(eu, secrets, "login").Object["data"], "key1")
		})
	}
}
