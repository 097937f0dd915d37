package inventory_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

func served(group, version, kind, plural string) []federate.Type {
	return []federate.Type{{Group: group, Version: version, Kind: kind, Plural: plural, Namespaced: true}}
}

func TestClusterAPI(t *testing.T) {
	for version, isUp := range map[string]string{
		"v1beta2": "initialization: {controlPlaneInitialized: true}",
		"v1beta1": `conditions: [{type: ControlPlaneInitialized, status: "True"}]`,
	} {
		inScene(t, inventory.Options{Source: inventory.ClusterAPI}, served("cluster.x-k8s.io", version, "Cluster", "clusters"), func(t *testing.T, s *scene) {
			cluster := func(namespace, spec, status string) {
				s.apply("{apiVersion: cluster.x-k8s.io/%s, kind: Cluster, metadata: {name: prod, namespace: %s}, spec: {%s}, status: {%s}}", version, namespace, spec, status)
			}
			secret := func(namespace, name string) {
				s.apply("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s, labels: {cluster.x-k8s.io/cluster-name: prod}}, stringData: {value: %q}}",
					name, namespace, kubeconfig("", "token: "+namespace))
			}
			cluster("a", "", "")
			secret("a", "prod-kubeconfig")
			cluster("b", "", isUp)
			secret("b", "prod-ca")
			assert.Equal(t, "b/prod?", s.names(), "one is still being built, and the other lacks its Secret")

			cluster("a", "", isUp)
			secret("b", "prod-kubeconfig")
			require.Equal(t, "a/prod b/prod", s.names())
			assert.Equal(t, "b", configOf(t, s.latest()[1]).BearerToken)

			cluster("a", "paused: true", "")
			assert.Equal(t, "a/prod? b/prod", s.names(), "it stays although its status is lost")
		})
	}
}

func providerFile(t *testing.T, content string) inventory.Options {
	opts := inventory.Options{Source: inventory.ClusterProfile, ProviderFile: filepath.Join(t.TempDir(), "providers.json")}
	require.NoError(t, os.WriteFile(opts.ProviderFile, []byte(content), 0o600))
	return opts
}

func TestClusterProfileAddsToItsPluginOnlyWhatTheFileAllows(t *testing.T) {
	const exec = `"execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "login", "args": ["own"], "env": [{"name": "A", "value": "own"}], "provideClusterInfo": true}`
	opts := providerFile(t, "\ufeff"+`{"providers": [
		{"name": "closed", `+exec+`},
		{"name": "adds", "profileSourcedCLIArgsPolicy": "Append", "profileSourcedEnvVarsPolicy": "AppendIfNotExists", `+exec+`},
		{"name": "replaces", "profileSourcedEnvVarsPolicy": "Replace", `+exec+`}]}`)
	const cluster = `cluster: {server: "https://member.invalid", extensions: [
		{name: client.authentication.k8s.io/exec, extension: {clusterName: it}},
		{name: clusterprofiles.multicluster.x-k8s.io/exec/additional-args, extension: [theirs]},
		{name: clusterprofiles.multicluster.x-k8s.io/exec/additional-envs, extension: {A: theirs, B: theirs}}]}`
	inScene(t, opts, served("multicluster.x-k8s.io", "v1alpha2", "ClusterProfile", "clusterprofiles"), func(t *testing.T, s *scene) {
		profile := func(name, labels, status string) {
			s.apply("{apiVersion: multicluster.x-k8s.io/v1alpha2, kind: ClusterProfile, metadata: {name: %s, namespace: a, labels: {%s}}, status: {%s}}", name, labels, status)
		}
		profile("p1", "multicluster.x-k8s.io/inventory-member-id: one", "accessProviders: [{name: adds, "+cluster+"}]")
		profile("p2", "", "accessProviders: [{name: adds}, {name: closed, "+cluster+"}]")
		profile("p3", "", "accessProviders: [{name: replaces, "+cluster+"}], credentialProviders: [{name: replaces}]")
		profile("p4", "", "accessProviders: [{name: unknown, "+cluster+"}]")
		profile("p5", "", `accessProviders: [{name: closed, cluster: {server: "https://member.invalid", certificate-authority: /etc/hosts}}]`)
		profile("p6", "multicluster.x-k8s.io/inventory-member-id: one", "accessProviders: [{name: adds, "+cluster+"}]")
		require.Equal(t, "a/p1 a/p2 a/p3 a/p4? a/p5?", s.names())

		own, theirs, added := clientcmdapi.ExecEnvVar{Name: "A", Value: "own"}, clientcmdapi.ExecEnvVar{Name: "A", Value: "theirs"}, clientcmdapi.ExecEnvVar{Name: "B", Value: "theirs"}
		for i, want := range []clientcmdapi.ExecConfig{
			{Args: []string{"own", "theirs"}, Env: []clientcmdapi.ExecEnvVar{own, added}},
			{Args: []string{"own"}, Env: []clientcmdapi.ExecEnvVar{own}},
			{Args: []string{"own"}, Env: []clientcmdapi.ExecEnvVar{theirs, added}},
		} {
			got := configOf(t, s.latest()[i]).ExecProvider
			assert.Equal(t, want, clientcmdapi.ExecConfig{Args: got.Args, Env: got.Env})
			assert.Equal(t, clientcmdapi.NeverExecInteractiveMode, got.InteractiveMode)
			assert.JSONEq(t, `{"clusterName": "it"}`, string(got.Config.(*runtime.Unknown).Raw))
		}
	})
}

func TestProviderFileIsChecked(t *testing.T) {
	const exec = `"name": "a", "execConfig": {"apiVersion": "v1", "command": "login"}`
	for content, want := range map[string]string{
		"":                               "has no providers",
		`{"provider": []}`:               `unknown field "provider"`,
		`{"providers": [{"name": "a"}]}`: "needs a name, and an execConfig",
		`{"providers": [{` + exec + `, "profileSourcedCLIArgsPolicy": "append"}]}`: "must be Ignore or Append",
		`{"providers": [{` + exec + `, "profileSourcedEnvVarsPolicy": "Append"}]}`: "must be Ignore, AppendIfNotExists or Replace",
	} {
		assert.ErrorContains(t, inventory.Watch(t.Context(), &configured{}, providerFile(t, content), nil), want)
	}
}

func TestArgoCD(t *testing.T) {
	inScene(t, inventory.Options{Source: inventory.ArgoCD, Namespace: "a", AllowExec: true}, nil, func(t *testing.T, s *scene) {
		secret := func(name, data, config string) {
			s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: a, labels: {argocd.argoproj.io/secret-type: cluster}}, stringData: {config: %q, %s}}`, name, config, data)
		}
		const server, exec = `server: "https://member.invalid/", `, `"execProviderConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "login", "env": {"A": "b"}}`
		secret("s1", server+"name: token", `{"bearerToken": "t", "username": "u", "tlsClientConfig": {"serverName": "inner", "caData": "Y2E="}}`)
		secret("s2", server, `{"bearerToken": "t", `+exec+`}`)
		secret("s3", server+"name: aws", `{"awsAuthConfig": {"clusterName": "c", "profile": "p"}, `+exec+`}`)
		secret("s4", server+"name: token", "{}")
		secret("s5", server+"name: limited, namespaces: 'shop, blog'", "{}")
		secret("s6", server+"name: garbled", `{"bearerToken": hunter2}`)
		secret("s7", `name: in-cluster, server: "https://kubernetes.default.svc"`, "{}")
		secret("s8", "", "{}")
		require.Equal(t, "token https://member.invalid aws limited garbled? in-cluster? s8?", s.names())

		members := s.latest()
		token := configOf(t, members[0])
		assert.Equal(t, []string{"https://member.invalid", "t", "", "inner", "ca"}, []string{token.Host, token.BearerToken, token.Username, token.ServerName, string(token.CAData)})
		assert.Empty(t, configOf(t, members[1]).BearerToken)
		assert.Equal(t, []clientcmdapi.ExecEnvVar{{Name: "A", Value: "b"}}, configOf(t, members[1]).ExecProvider.Env)
		assert.Equal(t, []string{"aws", "--cluster-name", "c", "--profile", "p"}, configOf(t, members[2]).ExecProvider.Args)
		assert.Equal(t, []string{"shop", "blog"}, members[3].Namespaces)
		assert.NotContains(t, members[4].Err.Error(), "hunter2")
		assert.ErrorContains(t, members[5].Err, "would read the file")
	})
}

func TestKubeFedClustersAndTheirStatus(t *testing.T) {
	types := served("core.kubefed.io", "v1beta1", "KubeFedCluster", "kubefedclusters")
	inScene(t, inventory.Options{Source: inventory.KubeFed, Namespace: "a"}, types, func(t *testing.T, s *scene) {
		s.apply("{apiVersion: core.kubefed.io/v1beta1, kind: KubeFedCluster, metadata: {name: eu, namespace: a}, spec: {apiEndpoint: member.invalid, secretRef: {name: login}}}")
		require.ErrorContains(t, s.latest()[0].Err, `no Secret "login"`)
		s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: a}, stringData: {token: "t\n"}}`)
		assert.Equal(t, "t", configOf(t, s.latest()[0]).BearerToken)

		members := []fleet.MemberStatus{{Name: "eu", State: fleet.MemberUnreachable, Err: errors.New("refused")}, {Name: "unknown", State: fleet.MemberReady}}
		s.hub.TakeRequests()
		for range 2 {
			require.NoError(t, inventory.WriteKubeFedStatus(t.Context(), s.hub.Client(), "a", members))
		}
		assert.Len(t, s.hub.TakeRequests(), 3, "two lists and one patch")
		cluster, err := s.hub.DirectClient().Resource(types[0].GroupVersionResource()).Namespace("a").Get(t.Context(), "eu", metav1.GetOptions{})
		require.NoError(t, err)
		conditions := tree.Maps(cluster.Object, "status", "conditions")
		assert.Equal(t, "ClusterNotReachable", tree.Find(conditions, "type", "Ready")["reason"])
		assert.Equal(t, "True", tree.Find(conditions, "type", "Offline")["status"])
	})
}

func TestValuesComeFromAnnotationsAndProperties(t *testing.T) {
	opts := providerFile(t, `{"providers": [{"name": "p", "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "login"}}]}`)
	inScene(t, opts, served("multicluster.x-k8s.io", "v1alpha2", "ClusterProfile", "clusterprofiles"), func(t *testing.T, s *scene) {
		const profile = `{apiVersion: multicluster.x-k8s.io/v1alpha2, kind: ClusterProfile,
			metadata: {name: p, namespace: a, annotations: {values.fedsync.io/registry: own, other: x}},
			status: {properties: [{name: registry, value: claimed}, {name: zone, value: %q}], accessProviders: [{name: p, cluster: {server: "https://member.invalid"}}]}}`
		s.apply(profile, "a b")
		before := s.latest()[0]
		assert.Equal(t, map[string]string{"registry": "own", "zone": "a b"}, before.Values)
		s.apply(profile, "c")
		assert.Equal(t, "c", s.latest()[0].Values["zone"])
		assert.Same(t, before.Client, s.latest()[0].Client)
	})
}

func (s *scene) applyArgoSecret(name, annotations, data string) {
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: a, annotations: {%s}, labels: {argocd.argoproj.io/secret-type: cluster}},
 stringData: {%s}}`, name, annotations, data)
}

func TestArgoCDsProjectsAndPauses(t *testing.T) {
	const server = `server: "https://member.invalid", `
	for want, projects := range map[string][]string{"common paused?": nil, "common paused? teams": {"red"}} {
		inScene(t, inventory.Options{Source: inventory.ArgoCD, Namespace: "a", ArgoProjects: projects}, nil, func(t *testing.T, s *scene) {
			s.applyArgoSecret("s1", `argocd.argoproj.io/skip-reconcile: "false"`, server+"name: common")
			s.applyArgoSecret("s2", `argocd.argoproj.io/skip-reconcile: "true"`, server+"name: paused")
			s.applyArgoSecret("s3", "", server+"name: teams, project: red")
			assert.Equal(t, want, s.names())
		})
	}
}

func TestAMalformedAddressIsNotQuotedWithItsPassword(t *testing.T) {
	inScene(t, inventory.Options{Source: inventory.ArgoCD, Namespace: "a"}, nil, func(t *testing.T, s *scene) {
		s.applyArgoSecret("nameless", "", `server: "https://me:hunter2%@member.invalid"`)
		require.Equal(t, "nameless?", s.names())
		assert.NotContains(t, s.latest()[0].Err.Error(), "hunter2")
	})
}
