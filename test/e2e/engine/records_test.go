package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

// restartOn gives the scene a new store on a hub, as a new process would have.
func (s *scene) restartOn(server *fleet.Server) {
	store, err := version.NewCRStore(s.traffic.Watch(server).Client, version.CROptions{})
	require.NoError(s, err)
	s.opts.Tracker = store
}

func newHubScene(t *testing.T) *scene {
	s := newScene(t)
	s.servers = fleet.Fleet{hub}
	crds, err := federate.Load(version.CRDs(version.CROptions{}), federate.Options{Placement: federate.Everywhere()})
	require.NoError(t, err)
	s.syncWith(append(crds, s.load("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")...), propagate.SyncOptions{})
	s.servers = members[:2]
	s.restartOn(hub)
	return s
}

func records(plural string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "core.kubefed.io", Version: "v1alpha1", Resource: plural}
}

// writtenTo returns the server of each write since the last call.
func (s *scene) writtenTo() []string {
	var servers []string
	for _, write := range s.writes() {
		servers = append(servers, strings.Fields(write)[0])
	}
	return servers
}

func TestRecordFollowsTheTemplate(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"ClusterRole", "Role"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newHubScene(t)
			api := hub.Client.Resource(records("propagatedversions")).Namespace(s.namespace)
			if kind == "ClusterRole" {
				api = hub.Client.Resource(records("clusterpropagatedversions"))
			}
			manifest := `
apiVersion: types.kubefed.io/v1beta1
kind: Federated` + kind + `
metadata: {name: test-crud, annotations: {outer: one}}
spec:
  template: {metadata: {annotations: {inner: one}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  placement: {clusters: [{name: m1}, {name: m2}]}
  overrides: [{clusterName: m2, clusterOverrides: [{path: /rules/0/verbs/0, value: list}]}]
`
			inherit := false
			syncAfter := func(from, to string) []string {
				manifest = strings.Replace(manifest, from, to, 1)
				resources, err := federate.Load(fixture.Objects(t, manifest), federate.Options{Namespace: s.namespace, InheritMetadata: inherit})
				require.NoError(t, err)
				s.restartOn(hub)
				s.writes()
				s.syncWith(resources, propagate.SyncOptions{})

				record, err := api.Get(t.Context(), strings.ToLower(kind)+"-test-crud", metav1.GetOptions{})
				require.NoError(t, err)
				entries := tree.Maps(record.Object, "status", "clusterVersions")
				require.Len(t, entries, 2)
				for i, entry := range entries {
					assert.Equal(t, members[i].Name, entry["clusterName"])
					assert.Equal(t, "rv:"+s.getIn(members[i], manifest).GetResourceVersion(), entry["version"])
				}
				return s.writtenTo()
			}
			syncAfter("", "")
			assert.Empty(t, syncAfter("", ""))
			assert.Equal(t, []string{"hub", "m1", "m2"}, syncAfter("inner: one", "inner: two"))
			assert.Empty(t, syncAfter("outer: one", "outer: two"))
			assert.Equal(t, []string{"hub", "m2"}, syncAfter("value: list", "value: watch"))
			inherit = true
			syncAfter("", "")
			assert.Equal(t, []string{"hub", "m1", "m2"}, syncAfter("outer: two", "outer: three"))
			s.delete(manifest, propagate.DeleteOptions{})
			_, err := api.Get(t.Context(), strings.ToLower(kind)+"-test-crud", metav1.GetOptions{})
			assert.ErrorContains(t, err, "not found")
		})
	}
}

func TestRecordsEqualKubeFeds(t *testing.T) {
	t.Parallel()
	s := newHubScene(t)
	s.createIn(hub, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	var clusters []propagate.Cluster
	for i, cluster := range fixture.KubeFedClusters() {
		clusters = append(clusters, propagate.Cluster{Name: cluster.Name, Labels: cluster.Labels, Client: members[i].Client})
	}
	s.opts.KubeFed = true
	d, err := propagate.New(clusters, s.opts)
	require.NoError(t, err)
	resources, err := federate.Load(fixture.KubeFed(t, "input.yaml"), federate.Options{})
	require.NoError(t, err)
	report, err := d.Sync(t.Context(), resources, propagate.SyncOptions{})
	require.NoError(t, err)
	require.NoError(t, report.RecordErr)

	compared := 0
	for _, theirs := range fixture.KubeFed(t, "hub.yaml") {
		if strings.HasSuffix(theirs.GetKind(), "PropagatedVersion") {
			api := hub.Client.Resource(records(strings.ToLower(theirs.GetKind()) + "s")).Namespace(theirs.GetNamespace())
			ours, err := api.Get(t.Context(), theirs.GetName(), metav1.GetOptions{})
			require.NoError(t, err)
			for _, field := range []string{"templateVersion", "overridesVersion"} {
				assert.Equal(t, tree.Get(theirs.Object, "status", field), tree.Get(ours.Object, "status", field), "%s %s", ours.GetName(), field)
			}
			assert.Len(t, tree.List(ours.Object, "status", "clusterVersions"), len(tree.List(theirs.Object, "status", "clusterVersions")))
			compared++
		}
	}
	assert.Equal(t, 9, compared)

	// The copies are KubeFed's too, but for markers and what each server assigns.
	for i, member := range members {
		for _, theirs := range fixture.KubeFed(t, fmt.Sprintf("cluster%d.yaml", i+1)) {
			want, err := federate.New(theirs, federate.Spec{}, federate.Options{})
			require.NoError(t, err)
			live, err := member.Client.Resource(want.Type().GroupVersionResource()).Namespace(theirs.GetNamespace()).Get(t.Context(), theirs.GetName(), metav1.GetOptions{})
			require.NoError(t, err)
			got, err := federate.New(live, federate.Spec{}, federate.Options{})
			require.NoError(t, err)
			wantObj, _ := want.Render(federate.Cluster{})
			gotObj, _ := got.Render(federate.Cluster{})
			// Servers before 1.34 write a null there.
			unstructured.RemoveNestedField(gotObj.Object, "spec", "template", "metadata", "creationTimestamp")
			assert.Equal(t, wantObj, gotObj)
		}
	}
}

func TestMembersConvergeWithoutTheirRecords(t *testing.T) {
	t.Parallel()
	s := newHubScene(t)
	api := hub.Client.Resource(records("propagatedversions")).Namespace(s.namespace)
	relay := s.relayTo(hub)
	s.restartOn(relay.Server)
	s.opts.RequestTimeout = 3 * time.Second
	relay.Freeze()
	report, err := s.dispatcher().Sync(t.Context(), s.load(deployment), propagate.SyncOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"Created", "Created"}, summary(report))
	require.ErrorContains(t, report.RecordErr, "reading the record of")
	assert.True(t, report.Done())
	assert.Positive(t, report.RetryAfter())
	s.opts.RequestTimeout = time.Minute

	for _, next := range []func() error{
		func() error { relay.Restore(); return nil },
		func() error { return api.Delete(t.Context(), "deployment-web", metav1.DeleteOptions{}) },
		func() error {
			garbled := `{"status":{"clusterVersions":[{"clusterName":"m1","version":"?"}]}}`
			_, err := api.Patch(t.Context(), "deployment-web", types.MergePatchType, []byte(garbled), metav1.PatchOptions{}, "status")
			return err
		},
	} {
		require.NoError(t, next())
		assert.Equal(t, []string{"Unchanged", "Unchanged"}, summary(s.sync(deployment)))
		s.requireQuiet(deployment)
	}
}
