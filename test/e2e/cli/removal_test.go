package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ownNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}\n"
	widget       = "---\n{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one, namespace: $NS}}\n"
)

// widgetCRD returns a CRD with these versions, of which the first is served and stored.
func widgetCRD(versions ...string) string {
	var entries []string
	for i, version := range versions {
		entries = append(entries, fmt.Sprintf("{name: %s, served: %t, storage: %[2]t, schema: {openAPIV3Schema: {type: object}}}", version, i == 0))
	}
	return `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
 spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + strings.Join(entries, ", ") + "]}}\n"
}

func TestNothingIsPrunedUntilTheInputIsInPlace(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const prune = applyToEU + " --set $NS --prune -n $NS"
	before, refused := sh.read("renamed-1.yaml"), sh.read("renamed-2.yaml")
	sh.run(0, before, prune)
	valid := strings.Replace(refused, "Sometimes", "Always", 1)
	for _, c := range []struct{ manifest, flags, why string }{
		{before, "-mistyped", "is written (MissingDependency)"},
		{refused, "", "is written (Invalid)"},
		{refused, " --server-side", "is written (Invalid)"},
		{valid, " --wait 100ms", "is healthy"},
	} {
		held := sh.run(2, c.manifest, prune+c.flags)
		assert.Positive(t, held.tally()["Skipped/RemovalWaiting"], c)
		assert.Contains(t, held.stdout, c.why)
		assert.Contains(t, held.stderr, "--prune-despite-failures")
		require.Contains(t, sh.names(eu, configs), "settings-1")
		require.Equal(t, []string{"web"}, sh.names(eu, deployments))
	}
	assert.Contains(t, sh.run(2, strings.Replace(before, "kind: Deployment", "kind: deployment", 1), prune).stderr, "write it as Deployment")
	plan := sh.run(2, refused, "fedctl diff -f - -o json --cluster eu --set $NS --prune -n $NS")
	assert.Equal(t, 1, plan.tally()["Skipped/RemovalWaiting"])

	assert.Equal(t, 1, sh.run(2, refused, prune+" --prune-despite-failures").tally()["Deleted/Pruned"])
	sh.run(0, before, prune)
	assert.Equal(t, []string{"settings-1"}, sh.names(eu, configs))
}

func TestEmptySourcePrunesNothing(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const prune = applyToEU + " -f testdata/nowhere.yaml --set $NS --prune"
	sh.run(0, configMaps(1, "a"), prune)
	assert.Contains(t, sh.run(2, "", prune).stderr, "no objects in standard input")
	assert.Equal(t, []string{"c0"}, sh.names(eu, configs))
	sh.run(0, "", prune+" --allow-empty-source")
	assert.Empty(t, sh.names(eu, configs))
}

func TestObjectWithoutASpecEmptiesNoCopy(t *testing.T) {
	t.Parallel()
	const cutOff = "apiVersion: types.kubefed.io/v1beta1\nkind: FederatedSecret\nmetadata: {name: login, namespace: $NS}\n"
	spec := func(template string) string {
		return cutOff + "spec: {placement: {clusterSelector: {}}, template: " + template + "}"
	}
	for _, mode := range []string{"", " --server-side"} {
		sh := newShell(t, eu)
		assert.Equal(t, counts{"Created": 1}, sh.run(0, cutOff, applyToEU+mode).tally())
		assert.Equal(t, counts{"Unchanged": 1}, sh.run(0, cutOff, applyToEU+mode).tally())
		sh.run(0, spec("{stringData: {a: b}}"), applyToEU+mode)
		assert.Contains(t, sh.run(2, cutOff, applyToEU+mode).stdout, "write `template: {}`")
		assert.Equal(t, "Yg==", sh.field(eu, secrets, "login", "data", "a"))
		sh.run(0, spec("{}"), applyToEU+mode)
		assert.Empty(t, sh.field(eu, secrets, "login", "data", "a"))
	}
}

func TestContainerOutlivesWhatShouldStay(t *testing.T) {
	t.Parallel()
	newShell(t, hub).installHub()
	marked := func(metadata string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: c0, namespace: $NS, " + metadata + "}}"
	}
	const byHand = "kubectl --context eu create -f -"
	for name, c := range map[string]struct{ content, command, flags, want string }{
		"another set's":   {configMaps(1, "a"), applyToEU + " --set other", "", "Released"},
		"another owner's": {configMaps(1, "a"), applyToEU + " --owner other", " --hub hub --hub-namespace default", "Released"},
		"ignored":         {marked("labels: {fedsync.io/ignore: 'true'}"), byHand, "", "Released"},
		"kept":            {marked("annotations: {helm.sh/resource-policy: keep}"), byHand, "", "Released"},
		"a mesh's":        {strings.Replace(marked(""), "c0", "istio-ca-root-cert", 1), byHand, "", "Deleted/Terminating"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t)
			sh.run(0, ownNamespace, applyToEU+" --set $NS"+c.flags)
			sh.run(0, c.content, c.command)
			deleted := sh.run(0, "", "fedctl delete -o json --cluster eu --set $NS --prune"+c.flags)
			assert.Equal(t, counts{strings.Replace(c.want, "Released", "Released/Pruned", 1): 1}, deleted.tally())
			if c.want == "Released" {
				assert.Contains(t, deleted.stdout, sh.expand("would take ConfigMap/$NS/c0 with it"))
			}
		})
	}

	t.Run("a CRD", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, eu)
		sh.run(0, widgetCRD("v1"), applyToEU+" --set $NS")
		sh.run(0, widget, applyToEU+" --set other")
		assert.Contains(t, sh.run(0, widgetCRD("v1"), "fedctl delete -f - --cluster eu --set $NS").stdout, sh.expand("would take Widget.$NS.example.com/$NS/one with it"))
		sh.run(0, widget, "kubectl --context eu get -f -")
	})

	t.Run("a refused list", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t)
		sh.run(0, ownNamespace, applyToEU)
		sh.use(eu.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
			if strings.HasSuffix(req.URL.Path, "/secrets") {
				req.Header.Set("Impersonate-User", "nobody")
			}
			return next.RoundTrip(req)
		}).Proxy(t))
		assert.Equal(t, counts{"Failed/Forbidden": 1}, sh.run(2, ownNamespace, "fedctl delete -f - -o json --cluster eu").tally())
		assert.Equal(t, "Active", sh.field(eu, namespaces, "$NS", "status", "phase"))
	})
}

func TestOperatorOutlivesItsCustomResources(t *testing.T) {
	t.Parallel()
	stack := widgetCRD("v1") + strings.Replace(widget, "name: one", "name: one, finalizers: [example.com/cleanup]", 1) + deployment("operator:1") + robot
	for name, remove := range map[string]string{
		"delete": "fedctl delete -f - -o json --cluster eu --set $NS",
		"prune":  "fedctl apply -f testdata/nowhere.yaml -o json --cluster eu --set $NS --prune --delete-namespaces-and-crds",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t, eu)
			sh.run(0, stack, applyToEU+" --set $NS")
			impatient := sh.run(2, stack, remove+" --finalizer-wait 100ms")
			assert.Equal(t, 3, impatient.tally()["Skipped/RemovalWaiting"])
			assert.Contains(t, impatient.stdout, "takes off the finalizers")
			require.Equal(t, []string{"web"}, sh.names(eu, deployments))

			// The operator does its work once it is being waited for.
			asked := make(chan struct{}, 100)
			sh.use(eu.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/widgets/one") && len(asked) < cap(asked) {
					asked <- struct{}{}
				}
				return next.RoundTrip(req)
			}).Proxy(t))
			patient := sh.start(stack, remove)
			sh.eventually(func(c *assert.CollectT) { assert.Greater(c, len(asked), 2) })
			sh.run(0, "", `kubectl --context eu -n $NS patch widgets.$NS.example.com one --type merge -p {"metadata":{"finalizers":null}}`)
			patient.exits(0)
			assert.Empty(t, sh.names(eu, deployments))
			assert.Empty(t, sh.names(eu, accounts))
		})
	}
}

func TestKeptObjectsAreReleased(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	var manifest string
	for name, annotation := range map[string]string{
		"ours": "fedsync.io/keep: 'true'", "helm": "helm.sh/resource-policy: keep", "on-the-copy": "a: b", "plain": "a: b",
		"argo": "argocd.argoproj.io/sync-options: Prune=false", "flux": "kustomize.toolkit.fluxcd.io/prune: disabled",
	} {
		manifest += "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS, annotations: {" + annotation + "}}}\n"
	}
	sh.run(0, manifest, applyToEU+" --set $NS")
	sh.run(0, "", "kubectl --context eu -n $NS annotate configmap on-the-copy fedsync.io/keep=true")
	assert.Equal(t, counts{"Created": 1, "Released/Pruned": 5, "Deleted/Pruned": 1}, sh.run(0, robot, applyToEU+" --set $NS --prune").tally())
	assert.Equal(t, []string{"argo", "flux", "helm", "on-the-copy", "ours"}, sh.names(eu, configs))
}

func TestRemovalSaysWhy(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const manifest = `{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: it, namespace: $NS},
	  spec: {placement: {clusterSelector: {matchLabels: {tier: prod}}}}}`
	sh.run(0, manifest, "fedctl apply -f - --cluster eu:tier=prod")
	const why = `the selector "tier=prod" does not match this cluster`
	const relabelled = " -f - --cluster eu:tier=lab --max-removals 1"
	assert.Contains(t, sh.run(1, manifest, "fedctl diff"+relabelled).stdout, why)
	assert.Regexp(t, "Deleted.*"+why+".*tier=lab", sh.run(0, manifest, "fedctl apply"+relabelled).stdout)
}

func TestPruningByRecordsFindsEveryCopy(t *testing.T) {
	t.Parallel()
	newShell(t, hub).installHub()
	const prune = applyToEU + " --set $NS --prune --hub hub"

	t.Run("after its API version has left", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, hub, eu)
		sh.run(0, widgetCRD("v1")+widget, prune)
		sh.run(0, widgetCRD("v2", "v1"), applyToEU+" --set $NS --hub hub")
		sh.eventually(func(c *assert.CollectT) {
			assert.Error(c, sh.start("", "kubectl --context eu get --raw /apis/$NS.example.com/v1/widgets").cmd.Wait())
		})
		assert.Equal(t, counts{"Unchanged": 1, "Deleted/Pruned": 1}, sh.run(0, widgetCRD("v2", "v1"), prune).tally())
	})

	t.Run("after a run was killed", func(t *testing.T) {
		t.Parallel()
		sh := newShell(t, hub, eu)
		killed := sh.start(deployment("web:1"), prune+" --wait 1h")
		sh.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, sh.names(eu, deployments)) })
		require.NoError(t, killed.cmd.Process.Kill())
		killed.exits(-1)
		assert.Equal(t, counts{"Created": 1, "Deleted/Pruned": 1}, sh.run(0, robot, prune).tally())
	})
}

func TestOperatorOutlivesCustomResourcesThatOthersMade(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	stack := widgetCRD("v1") + deployment("operator:1")
	sh.run(0, stack, applyToEU)
	sh.run(0, strings.Replace(widget, "name: one", "name: one, finalizers: [example.com/cleanup]", 1), "kubectl --context eu create -f -")
	const remove = "fedctl delete -f - --cluster eu --delete-data"
	for range 2 {
		assert.Contains(t, sh.run(2, stack, remove+" --finalizer-wait 100ms").stdout, sh.expand("those of Widget.$NS.example.com/$NS/one"))
		require.Equal(t, []string{"web"}, sh.names(eu, deployments))
	}
	sh.run(0, "", `kubectl --context eu -n $NS patch widgets.$NS.example.com one --type merge -p {"metadata":{"finalizers":null}}`)
	sh.run(0, stack, remove)
	assert.Empty(t, sh.names(eu, deployments))
}
