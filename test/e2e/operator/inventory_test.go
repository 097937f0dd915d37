package operator_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

// upstreamCRD reads a CRD from a project's Go module, which is only downloaded.
func upstreamCRD(t *testing.T, module, path string) *unstructured.Unstructured {
	cmd := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	require.NoError(t, err, "%s", out)
	var downloaded struct{ Dir string }
	require.NoError(t, json.Unmarshal(out, &downloaded))
	content, err := os.ReadFile(filepath.Join(downloaded.Dir, path))
	require.NoError(t, err)
	return fixture.Object(t, string(content))
}

// installServing installs a CRD with only one of its versions, or with all if that is empty.
func (s *scene) installServing(crd *unstructured.Unstructured, only string) {
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, version := range versions {
		if fields := version.(map[string]any); only != "" {
			fields["served"], fields["storage"] = fields["name"] == only, fields["name"] == only
		}
	}
	require.NoError(s, unstructured.SetNestedSlice(crd.Object, versions, "spec", "versions"))
	require.NoError(s, servers.Apply(s.Context(), hub, crd))
	s.Cleanup(func() {
		crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
		api := hub.Client.Resource(crds)
		require.NoError(s, api.Delete(context.Background(), crd.GetName(), metav1.DeleteOptions{}))
		await(s, "the CRD to go", true, func() bool {
			_, err := api.Get(context.Background(), crd.GetName(), metav1.GetOptions{})
			return err != nil
		})
	})
}

func (s *scene) setStatus(resource, status string) {
	s.kubectl(hub, "patch", resource, "prod", "--subresource=status", "--type=merge", "-p", `{"status":`+status+`}`)
}

func prodCA() string { return base64.StdEncoding.EncodeToString(prod.Config.CAData) }

func kubeconfigWith(user string) string {
	return fmt.Sprintf(`{current-context: it, contexts: [{name: it, context: {cluster: it, user: it}}], users: [{name: it, user: {%s}}],
		clusters: [{name: it, cluster: {server: %q, certificate-authority-data: %s}}]}`, user, prod.Config.Host, prodCA())
}

// project is one way to register the cluster prod. An empty token gives a malformed entry.
type project struct {
	kind inventory.Source
	// resource is what kubectl calls the object that has the labels.
	resource string
	install  func(*scene)
	register func(s *scene, token string)
}

func clusterAPIAt(version, isUp string) project {
	return project{inventory.ClusterAPI, "clusters.cluster.x-k8s.io",
		func(s *scene) {
			s.installServing(upstreamCRD(s.T, "sigs.k8s.io/cluster-api@v1.14.2", "core/config/crd/bases/cluster.x-k8s.io_clusters.yaml"), version)
		},
		func(s *scene, token string) {
			s.apply(hub, "{apiVersion: cluster.x-k8s.io/%s, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {paused: false}}", version)
			s.setStatus("clusters.cluster.x-k8s.io", isUp)
			s.apply(hub, `{apiVersion: v1, kind: Secret, type: cluster.x-k8s.io/secret, stringData: {value: %q},
				metadata: {name: prod-kubeconfig, namespace: $NS, labels: {cluster.x-k8s.io/cluster-name: prod}}}`, unlessEmpty(token, kubeconfigWith("token: "+token)))
		},
	}
}

func clusterProfileAt(only, version, field string) project {
	// A write at v1alpha2 would drop the older list, so kubectl is told the version.
	resource := "clusterprofiles." + version + ".multicluster.x-k8s.io"
	return project{inventory.ClusterProfile, resource,
		func(s *scene) {
			if hub.IsBefore(s, 32) {
				s.Skip("ClusterProfile's CRD needs CEL functions that this server lacks")
			}
			s.installServing(upstreamCRD(s.T, "sigs.k8s.io/cluster-inventory-api@v0.2.0", "config/crd/bases/multicluster.x-k8s.io_clusterprofiles.yaml"), only)
		},
		func(s *scene, token string) {
			s.apply(hub, "{apiVersion: multicluster.x-k8s.io/%s, kind: ClusterProfile, metadata: {name: prod, namespace: $NS}, spec: {clusterManager: {name: test}}}", version)
			s.setStatus(resource, fmt.Sprintf(`{%q: [{"name": %q, "cluster": {"server": %q, "certificate-authority-data": %q,
				"extensions": [{"name": "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs", "extension": {"TOKEN": %q}}]}}]}`,
				field, unlessEmpty(token, "echo"), prod.Config.Host, prodCA(), token))
		},
	}
}

func unlessEmpty(token, text string) string {
	if token == "" {
		return "garbled"
	}
	return text
}

const providers = `{"providers": [{"name": "echo", "profileSourcedEnvVarsPolicy": "Replace", "execConfig": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh",
  "args": ["-c", "printf '{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"kind\": \"ExecCredential\", \"status\": {\"token\": \"%s\"}}' \"$TOKEN\""]}}]}`

func (s *scene) applyKubeconfigSecret(namespace, name, labels, content string) {
	s.apply(hub, `{apiVersion: v1, kind: Secret, stringData: {kubeconfig: %q},
		metadata: {name: %s, namespace: %s, labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true", %s}}}`, content, name, namespace, labels)
}

// watch runs an inventory until the test ends, and returns what describes its latest list:
// each member's name, tier, and who it is to its cluster.
func (s *scene) watch(client *servers.Server, opts inventory.Options) (describe func() string) {
	var latest atomic.Pointer[[]fleet.Member]
	ended := make(chan error, 1)
	go func() {
		ended <- inventory.Watch(s.Context(), client.Client, opts, func(members []fleet.Member) error {
			latest.Store(&members)
			return nil
		})
	}()
	s.Cleanup(func() { require.NoError(s, <-ended) })
	return func() string {
		if latest.Load() == nil {
			return "no list"
		}
		var lines []string
		for _, m := range *latest.Load() {
			lines = append(lines, fmt.Sprint(m.Name, " ", m.Labels["tier"], " ", s.whoIs(m)))
		}
		return strings.Join(lines, "\n")
	}
}

func (s *scene) whoIs(m fleet.Member) string {
	if m.Err != nil {
		return "unusable"
	}
	reviews := schema.GroupVersionResource{Group: "authentication.k8s.io", Version: "v1", Resource: "selfsubjectreviews"}
	review, err := m.Client.Resource(reviews).Create(s.Context(), s.parse("{apiVersion: authentication.k8s.io/v1, kind: SelfSubjectReview, metadata: {name: me}}")[0], metav1.CreateOptions{})
	if err != nil {
		return err.Error()
	}
	name, _, _ := unstructured.NestedString(review.Object, "status", "userInfo", "username")
	return strings.TrimPrefix(name, "system:serviceaccount:"+s.namespace+":")
}

func (s *scene) token(account string) string {
	s.apply(prod, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: $NS}}", account)
	return s.kubectl(prod, "create", "token", account)
}

func TestEachInventoryFollowsItsProject(t *testing.T) {
	t.Parallel()
	for name, src := range map[string]project{
		"kubeconfig Secrets": {inventory.Secrets, "secret", func(*scene) {}, func(s *scene, token string) {
			s.applyKubeconfigSecret("$NS", "prod", "", unlessEmpty(token, kubeconfigWith("token: "+token)))
		}},
		"Argo CD": {inventory.ArgoCD, "secret", func(*scene) {}, func(s *scene, token string) {
			s.apply(hub, `{apiVersion: v1, kind: Secret, metadata: {name: prod, namespace: $NS, labels: {argocd.argoproj.io/secret-type: cluster}},
				stringData: {name: prod, server: %q, config: %q}}`, prod.Config.Host, unlessEmpty(token, fmt.Sprintf(`{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}`, token, prodCA())))
		}},
		"KubeFed": {inventory.KubeFed, "kubefedcluster", func(s *scene) { require.NoError(s, servers.Apply(s.Context(), hub, federate.CRDs()...)) }, func(s *scene, token string) {
			s.apply(hub, `[{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS}, stringData: {token: %q}},
				{apiVersion: core.kubefed.io/v1beta1, kind: KubeFedCluster, metadata: {name: prod, namespace: $NS}, spec: {apiEndpoint: %q, caBundle: %q, secretRef: {name: login}}}]`,
				token, prod.Config.Host, prodCA())
		}},
		"Cluster API v1beta2":                clusterAPIAt("v1beta2", `{"initialization": {"controlPlaneInitialized": true}}`),
		"Cluster API v1beta1":                clusterAPIAt("v1beta1", `{"controlPlaneReady": true}`),
		"ClusterProfile v1alpha2":            clusterProfileAt("v1alpha2", "v1alpha2", "accessProviders"),
		"ClusterProfile with its older list": clusterProfileAt("", "v1alpha1", "credentialProviders"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			src.install(s)
			opts, member := inventory.Options{Source: src.kind, Namespace: s.namespace}, "prod"
			if src.kind == inventory.ClusterAPI || src.kind == inventory.ClusterProfile {
				opts.Namespace, member = "", s.namespace+"/prod"
			}
			if src.kind == inventory.ClusterProfile {
				opts.ProviderFile = filepath.Join(t.TempDir(), "providers.json")
				require.NoError(t, os.WriteFile(opts.ProviderFile, []byte(providers), 0o600))
			}
			var isRefused atomic.Bool
			var refusals atomic.Int32
			isRefused.Store(true)
			members := s.watch(refusing(hub, &isRefused, &refusals), opts)
			await(s, "a list to be refused again", true, func() bool { return refusals.Load() > 2 })
			assert.Equal(t, "no list", members())
			isRefused.Store(false)
			await(s, "the first list", "", members)

			src.register(s, s.token("first"))
			await(s, "the join", member+"  first", members)
			src.register(s, s.token("second"))
			await(s, "the rotation", member+"  second", members)
			s.kubectl(hub, "label", src.resource, "prod", "tier=gold")
			await(s, "the label", member+" gold second", members)
			src.register(s, "")
			await(s, "the malformed entry", member+" gold unusable", members)
			s.kubectl(hub, "delete", src.resource, "prod")
			await(s, "the leave", "", members)
		})
	}
}

func TestAKubeconfigFromTheHubRunsAndReadsNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	trace, token := filepath.Join(t.TempDir(), "ran"), filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte(s.token("reader")), 0o600))
	s.applyKubeconfigSecret("$NS", "a-file", "", kubeconfigWith("tokenFile: "+token))
	s.applyKubeconfigSecret("$NS", "b-program", "", kubeconfigWith("exec: {apiVersion: client.authentication.k8s.io/v1, command: touch, args: ["+trace+"]}"))
	opts := inventory.Options{Source: inventory.Secrets, Namespace: s.namespace}
	await(s, "the refusals", "a-file  unusable\nb-program  unusable", s.watch(hub, opts))
	opts.AllowFiles = true
	await(s, "the file to be read", "a-file  reader\nb-program  unusable", s.watch(hub, opts))
	assert.NoFileExists(t, trace)
}
