package command

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, stdin, line string, more ...string) outcome {
	var stdout, stderr strings.Builder
	status := Run(t.Context(), append(strings.Fields(line), more...), Streams{In: strings.NewReader(stdin), Out: &stdout, Err: &stderr})
	return outcome{status, stdout.String(), stderr.String()}
}

func succeed(t *testing.T, stdin, line string, more ...string) outcome {
	t.Helper()
	got := run(t, stdin, line, more...)
	require.Equal(t, exitOK, got.status, got.stderr)
	return got
}

func configMap(name string) string {
	return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"` + name + `"}}` + "\n"
}

func TestFlattenChangesNothingUnasked(t *testing.T) {
	const unknown = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w","uid":"1"},"size":9007199254740993}` + "\n"
	assert.Equal(t, unknown+unknown, succeed(t, unknown+unknown, "flatten -f - -o json").stdout)
}

func TestFlattenSetsNamespaceAndLabels(t *testing.T) {
	flat := succeed(t, "", "flatten -f testdata/lists.yaml -n shop --label a=1,b=2 --label c=3").stdout
	assert.Equal(t, `Role.rbac.authorization.k8s.io/shop/reader
Role.rbac.authorization.k8s.io/audit/reader
Namespace/shop
FederatedClusterRole.types.kubefed.io/viewer
FederatedServiceAccount.types.kubefed.io/shop/robot
`, succeed(t, flat, "flatten -f - -o name").stdout)
	assert.Equal(t, 5, strings.Count(succeed(t, flat, "flatten -f - -o json").stdout, `"labels":{"a":"1","b":"2","c":"3"}`))
}

func TestFoldersAreReadRecursivelyAndInOrder(t *testing.T) {
	folder, linked := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(folder, "b"), 0o700))
	require.NoError(t, os.Symlink(linked, filepath.Join(folder, "d")))
	for path, content := range map[string]string{
		"a.yaml": configMap("a"), "b/b.json": configMap("b"), "c.YML": configMap("c"), "d/d.yml": configMap("d"), "README.md": "# Not a manifest",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, path), []byte(content), 0o600))
	}
	assert.Equal(t, "ConfigMap/e\nConfigMap/a\nConfigMap/b\nConfigMap/c\nConfigMap/d\n",
		succeed(t, configMap("e"), "flatten -o name -f - -f", folder).stdout)
}

func TestServicesOfTwoGroupsKeepTheirOwnRules(t *testing.T) {
	federated := succeed(t, "", "federate -f testdata/services.yaml").stdout
	assert.NotContains(t, federated, "uid")
	assert.Equal(t, `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web","namespace":"shop"},"spec":{"ports":[{"port":80}]}}
{"apiVersion":"serving.knative.dev/v1","kind":"Service","metadata":{"name":"web","namespace":"shop"},"spec":{"clusterIP":"not-allocated"}}
`, succeed(t, federated, "render -f - --cluster eu -o json").stdout)
}

func TestRender(t *testing.T) {
	eu := succeed(t, "", "render -f testdata/placed.yaml --cluster eu:tier=prod -n shop -o json")
	assert.JSONEq(t, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"prod-only","namespace":"shop"},"data":{"region":"europe"}}`, eu.stdout)
	assert.Contains(t, eu.stderr, "ConfigMap/shop/unplaced is held: no placement")
	assert.Empty(t, succeed(t, "", "render -f testdata/placed.yaml --cluster lab").stdout)
}

func TestRenderSplitsReplicasOverTheFleet(t *testing.T) {
	alone := succeed(t, "", "render -f testdata/split.yaml --cluster eu")
	assert.Contains(t, alone.stdout, "replicas: 9")
	assert.Contains(t, alone.stderr, "--fleet")

	shared := succeed(t, "", "render -f testdata/split.yaml --cluster eu --fleet eu --fleet us --fleet lab")
	assert.Contains(t, shared.stdout, "replicas: 3")
	assert.NotContains(t, shared.stderr, "--fleet")
	assert.Contains(t, shared.stderr, "rebalance")
}

func TestCRDsAndTypes(t *testing.T) {
	names := func(line string) []string { return strings.Fields(succeed(t, "", line+" -o name").stdout) }
	assert.Len(t, names("types"), 10)
	assert.Contains(t, names("types -n system"), "FederatedTypeConfig.core.kubefed.io/system/deployments.apps")
	assert.Contains(t, names("crds"), "CustomResourceDefinition.apiextensions.k8s.io/propagatedversions.core.kubefed.io")

	const inputs = " -f testdata/services.yaml -f testdata/lists.yaml"
	for _, command := range []string{"crds", "types"} {
		extended := names(command + inputs)
		assert.Len(t, extended, len(names(command))+2, "Role and Knative's Service are added")
		assert.Len(t, sets.New(extended...), len(extended))
	}
}

func TestBadInputIsRefused(t *testing.T) {
	const (
		apply   = "apply --kubeconfig testdata/kubeconfig --cluster eu -f - "
		widget  = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}"
		noBody  = "{apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, metadata: {name: web}}"
		onlyOne = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	)
	for _, test := range []struct{ line, stdin, want string }{
		{"frobnicate", "", "unknown command"},
		{"aply", "", "error: apply\n"},
		{"flatten", "", "give -f"},
		{"flatten -f a.yaml b.yaml", "", `unexpected argument "b.yaml"`},
		{"flatten -f testdata/absent.yaml", "", "testdata/absent.yaml: no such file"},
		{"flatten -f -", "# nothing\n", "no objects"},
		{"flatten -f - -f -", onlyOne, "only once"},
		{"flatten -f - -o xml", "", "want yaml, json or name"},
		{"flatten -f - -n Shop", "", "--namespace"},
		{"flatten -f - --label team", "", "want key=value"},
		{"flatten -f - -n shop", widget, "standard input: document 1, line 1: Widget.example.com/w: unknown kind"},
		{"flatten -f -", onlyOne + "\n---\napiVersion: v1", "standard input: document 2"},
		{"federate -f testdata/lists.yaml -f -", onlyOne + "\n---\n" + noBody, "standard input: document 2, line 3: FederatedDeployment"},
		{"federate -f testdata/lists.yaml -f -", "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {a: b}}}",
			"standard input: document 1, line 1: Namespace/shop is in the input twice, and differs from the one at testdata/lists.yaml: document"},
		{"federate -f -", "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: a}}", "convert it to apiVersion networking.k8s.io/v1"},
		{"federate -f -", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", "kubectl kustomize"},
		{"federate -f testdata/chart", "", "error: testdata/chart/Chart.yaml: this is a Helm chart"},
		{"federate -f testdata/overlay", "", "error: testdata/overlay/kustomization.yaml: this is input for kustomize"},
		{"render -f -", onlyOne, "exactly one --cluster"},
		{"apply -f -", onlyOne, "no clusters"},
		{apply, noBody, "the body is empty"},
		{apply + "--cluster us", onlyOne, `no context "us" (it has eu)`},
		{apply + "--cluster eu:a=b", onlyOne, "given twice"},
		{apply + "--hub nowhere", onlyOne, `--hub: the kubeconfig has no context "nowhere"`},
		{apply + "--hub-namespace records", onlyOne, "needs --hub"},
		{apply + "--prune", onlyOne, "needs --set"},
		{apply + "--set=", onlyOne, "must not be empty"},
		{apply + "--owner a/b", onlyOne, "--owner"},
		{apply + "--adopt=all", onlyOne, "want never, unowned or any"},
		{apply + "--wave a=b=c", onlyOne, "--wave"},
		{apply + "--wait -1s", onlyOne, "--wait"},
		{apply + "--max-removals -1", onlyOne, "--max-removals"},
		{apply + "--request-timeout 0", onlyOne, "--request-timeout"},
		{apply + "--set s --prune", succeed(t, "", "types").stdout, "no objects to propagate"},
		{"apply --kubeconfig testdata/kubeconfig --cluster eu --set s --prune", "", "give -f"},
		{"delete --kubeconfig testdata/kubeconfig --cluster eu --set s", "", "give -f"},
	} {
		got := run(t, test.stdin, test.line)
		assert.Equal(t, exitFailure, got.status, test.line)
		assert.Contains(t, got.stderr, test.want, test.line)
		assert.Empty(t, got.stdout, test.line)
	}
}

func TestInterruptEndsAWaitForStdin(t *testing.T) {
	stdin, open := io.Pipe()
	defer open.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stderr strings.Builder
	assert.Equal(t, exitFailure, Run(ctx, []string{"flatten", "-f", "-"}, Streams{In: stdin, Out: io.Discard, Err: &stderr}))
	assert.Equal(t, "error: interrupted\n", stderr.String())
}

func TestEveryCommandHasExamples(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		_, examples, _ := strings.Cut(succeed(t, "", cmd.Name()+" --help").stdout, "Examples:")
		assert.Contains(t, examples, "fedctl "+cmd.Name())
	}
}

func TestEmptySourcesAreRefused(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"empty", "nested/submodule", "truncated", "fine/.git/refs"} {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
	}
	for path, content := range map[string]string{
		"a.yaml": configMap("a"), "comments.yaml": "# nothing\n", "list.json": `{"apiVersion":"v1","kind":"List","items":[]}`,
		"nested/b.yaml": configMap("b"), "truncated/b.yaml": configMap("b"), "truncated/c.yaml": "\n",
		"fine/b.yaml": configMap("b"), "fine/disabled.yaml": "# nothing\n",
		"kubeconfig": "{clusters: [{name: eu, cluster: {server: 'https://127.0.0.1:1'}}], contexts: [{name: eu, context: {cluster: eu}}]}",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), []byte(content), 0o600))
	}
	t.Chdir(dir)
	// The misplaced label ends a command that gets past the check, before any request.
	const diff = "diff --kubeconfig kubeconfig --cluster eu --label fedsync.io/keep=true --set s -f a.yaml -f "
	for source, empty := range map[string]string{
		"-": "standard input", "empty": "empty", "comments.yaml": "comments.yaml", "list.json": "list.json",
		"nested": "nested/submodule", "truncated": "truncated/c.yaml",
	} {
		got := run(t, "", diff+source+" --prune")
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, "no objects in "+empty+", so ")
		if source != "nested" {
			assert.Contains(t, run(t, "", diff+source).stderr, "no objects in "+empty+", so ", "without --prune")
		}
		assert.Contains(t, run(t, "", diff+source+" --prune --allow-empty-source").stderr, "has no effect")
	}
	assert.Contains(t, run(t, "", diff+"fine --prune").stderr, "has no effect")
}
