package cli_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/metadata"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// A server that shares its cores is slow to store the largest CRDs.
const patiently = " --request-timeout 2m"

// corpus returns kube-prometheus's manifests if FEDSYNC_CORPUS names them, and
// else a small stack with the same traits.
func corpus() (path string, objects int) {
	if path := os.Getenv("FEDSYNC_CORPUS"); path != "" {
		return path, 131
	}
	return "testdata/stack.yaml", 9
}

// It runs alone, since its APIService breaks discovery.
func TestCorpus(t *testing.T) {
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) { testCorpus(t, "fedctl apply -o json"+patiently+everywhere+mode) })
	}
}

func testCorpus(t *testing.T, apply string) {
	sh := newShell(t)
	path, objects := corpus()
	resources, err := federate.Load(sh.parse(sh.run(0, "", "fedctl flatten -o json -f", path).stdout), federate.Options{})
	require.NoError(t, err)
	require.Len(t, resources, objects)

	first := sh.run(0, "", apply+" -f", path)
	require.Equal(t, counts{"Created": 3 * objects}, first.tally())
	assert.Regexp(t, fmt.Sprintf(`^(warning: .*\n)*Total: %d Created\n$`, 3*objects), first.stderr)

	sh.awaitAPIServices(resources)
	before, traffic := sh.resourceVersions(resources), sh.watch()
	assert.Equal(t, counts{"Unchanged": 3 * objects}, sh.run(0, "", apply+" -f", path).tally())
	federated := sh.run(0, "", "fedctl federate -f", path).stdout
	assert.Equal(t, counts{"Unchanged": 3 * objects}, sh.run(0, federated, apply+" -f -").tally())
	sh.assertNoWrites(traffic)
	assert.Equal(t, before, sh.resourceVersions(resources))

	// The APIService has no backend, so discovery is partial.
	searched := sh.run(0, "", "fedctl diff --cluster eu --set stack --prune -f testdata/nowhere.yaml"+patiently)
	assert.Contains(t, searched.stderr, "note: some kinds were not searched")

	sh.run(0, "", "fedctl delete"+patiently+everywhere+" -f", path)
	for _, member := range members {
		for _, resource := range resources {
			sh.awaitDeletion(member, resource)
		}
	}
}

func (sh *shell) copyOf(server *fleet.Server, resource *federate.Resource) (*unstructured.Unstructured, error) {
	ref := resource.Ref()
	return server.Client.Resource(resource.Type().GroupVersionResource()).Namespace(ref.Namespace).Get(sh.Context(), ref.Name, metav1.GetOptions{})
}

// awaitAPIServices waits for the status that the servers themselves write.
func (sh *shell) awaitAPIServices(resources []*federate.Resource) {
	for _, member := range members {
		for _, resource := range resources {
			if resource.Ref().Kind != "APIService" {
				continue
			}
			sh.eventually(func(c *assert.CollectT) {
				obj, err := sh.copyOf(member, resource)
				require.NoError(c, err)
				assert.Regexp(c, "EndpointsNotFound|MissingEndpoints", fmt.Sprint(obj.Object["status"]))
			})
		}
	}
}

// resourceVersions reads only metadata, which spares the servers the encoding of large CRDs.
func (sh *shell) resourceVersions(resources []*federate.Resource) map[string]string {
	versions := map[string]string{}
	for _, member := range members {
		client := metadata.NewForConfigOrDie(member.Config)
		for _, resource := range resources {
			ref := resource.Ref()
			obj, err := client.Resource(resource.Type().GroupVersionResource()).Namespace(ref.Namespace).Get(sh.Context(), ref.Name, metav1.GetOptions{})
			require.NoError(sh, err)
			versions[member.Name+" "+ref.String()] = obj.GetResourceVersion()
		}
	}
	return versions
}

func (sh *shell) awaitDeletion(server *fleet.Server, resource *federate.Resource) {
	if ref := resource.Ref(); ref.Kind == "Namespace" {
		// No namespace controller runs here, so the test does its last step.
		require.Equal(sh, "Terminating", sh.field(server, namespaces, ref.Name, "status", "phase"))
		terminating := sh.get(server, namespaces, ref.Name)
		unstructured.RemoveNestedField(terminating.Object, "spec", "finalizers")
		_, err := server.Client.Resource(namespaces).Update(sh.Context(), terminating, metav1.UpdateOptions{}, "finalize")
		require.NoError(sh, err)
	}
	sh.eventually(func(c *assert.CollectT) {
		_, err := sh.copyOf(server, resource)
		assert.True(c, apierrors.IsNotFound(err), "%s %s: %v", server.Name, resource.Ref(), err)
	})
}
