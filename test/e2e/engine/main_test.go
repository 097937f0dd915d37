// Package engine_test tests package propagate on real API servers.
package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

var (
	hub     *fleet.Server
	members fleet.Fleet
	scenes  atomic.Int64
)

func TestMain(m *testing.M) { fleet.Main(m, prepare, "hub", "m1", "m2", "m3") }

func prepare(_ context.Context, servers fleet.Fleet) error {
	hub, members = servers[0], servers[1:]
	return nil
}

// scene is one test's namespace and dispatcher. In its manifests, $NS stands for
// the namespace, which also keeps the names of cluster-scoped objects apart.
type scene struct {
	*testing.T
	namespace string
	opts      propagate.Options
	set       string
	// servers are the dispatcher's clusters. The helpers that play a member act on m1.
	servers fleet.Fleet
	types   []federate.Type
	traffic fleet.Traffic
}

func newScene(t *testing.T) *scene {
	s := &scene{
		T:         t,
		namespace: fmt.Sprintf("scene-%d", scenes.Add(1)),
		opts:      propagate.Options{Owner: "test", Tracker: version.NewMemory(), RequestTimeout: time.Minute},
		servers:   members[:1],
	}
	for _, member := range members {
		s.createIn(member, "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	}
	return s
}

// inBothModes runs test under Replace and under server-side apply.
func inBothModes(t *testing.T, test func(s *scene)) {
	for _, mode := range []string{"replace", "apply"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.opts.ServerSideApply = mode == "apply"
			test(s)
		})
	}
}

func (s *scene) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.namespace) }

func (s *scene) loadPlaced(placement federate.Placement, manifest string) []*federate.Resource {
	s.Helper()
	resources, err := federate.Load(fixture.Objects(s, s.expand(manifest)),
		federate.Options{Placement: placement, Namespace: s.namespace, Types: s.types})
	require.NoError(s, err)
	return resources
}

func (s *scene) load(manifest string) []*federate.Resource {
	s.Helper()
	return s.loadPlaced(federate.Everywhere(), manifest)
}

func (s *scene) dispatcher() *propagate.Dispatcher {
	var clusters []propagate.Cluster
	for _, server := range s.servers {
		clusters = append(clusters, propagate.Cluster{Name: server.Name, Labels: map[string]string{"name": server.Name}, Client: s.traffic.Watch(server).Client})
	}
	d, err := propagate.New(clusters, s.opts)
	require.NoError(s, err)
	return d
}

// sync syncs a manifest, which must succeed.
func (s *scene) sync(manifest string) propagate.Report {
	s.Helper()
	return s.syncWith(s.load(manifest), propagate.SyncOptions{Set: s.set})
}

func (s *scene) syncWith(resources []*federate.Resource, opts propagate.SyncOptions) propagate.Report {
	s.Helper()
	report, err := s.dispatcher().Sync(s.Context(), resources, opts)
	require.NoError(s, err)
	require.NoError(s, report.RecordErr)
	return report
}

// syncFails syncs a manifest, and returns its first failure.
func (s *scene) syncFails(manifest string, reason propagate.Reason) propagate.Error {
	s.Helper()
	_, err := s.dispatcher().Sync(s.Context(), s.load(manifest), propagate.SyncOptions{Set: s.set})
	failure, ok := errors.AsType[*propagate.Error](err)
	require.True(s, ok, "want a failure, got %v", err)
	require.Equal(s, reason, failure.Reason, "%v", failure)
	return *failure
}

// writes returns the dispatcher's writes since the last call.
func (s *scene) writes() []string {
	_, writes := s.traffic.Take()
	return writes
}

func (s *scene) requireQuiet(manifest string) {
	s.Helper()
	s.writes()
	for _, result := range s.sync(manifest).Results {
		require.Equal(s, propagate.Unchanged, result.Action, "%v", result)
	}
	require.Empty(s, s.writes())
}

// api returns the client for a manifest's last object.
func (s *scene) api(server *fleet.Server, manifest string) (dynamic.ResourceInterface, *federate.Resource) {
	s.Helper()
	resources, err := federate.Load(fixture.Objects(s, s.expand(manifest)), federate.Options{Namespace: s.namespace, Types: s.types, IdentityOnly: true})
	require.NoError(s, err)
	last := resources[len(resources)-1]
	return server.Client.Resource(last.Type().GroupVersionResource()).Namespace(last.Ref().Namespace), last
}

func (s *scene) createIn(server *fleet.Server, manifest string) *unstructured.Unstructured {
	s.Helper()
	api, _ := s.api(server, manifest)
	obj, err := api.Create(s.Context(), fixture.Object(s, s.expand(manifest)), metav1.CreateOptions{FieldManager: program})
	require.NoError(s, err)
	return obj
}

func (s *scene) create(manifest string) *unstructured.Unstructured {
	s.Helper()
	return s.createIn(members[0], manifest)
}

// getIn returns a member's version of a manifest's last object, or nil.
func (s *scene) getIn(server *fleet.Server, manifest string) *unstructured.Unstructured {
	s.Helper()
	api, resource := s.api(server, manifest)
	obj, err := api.Get(s.Context(), resource.Ref().Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return obj
}

func (s *scene) get(manifest string) *unstructured.Unstructured {
	s.Helper()
	return s.getIn(members[0], manifest)
}

// The field managers of those who edit copies.
const (
	program = "local"
	person  = "kubectl-edit"
)

// patchIn plays a program in a member: a merge patch, or a JSON patch if it is a list.
func (s *scene) patchIn(server *fleet.Server, manifest, patch string, subresources ...string) {
	s.Helper()
	s.patchAs(program, server, manifest, patch, subresources...)
}

// edit is patch by a person.
func (s *scene) edit(manifest, patch string) {
	s.Helper()
	s.patchAs(person, members[0], manifest, patch)
}

func (s *scene) patchAs(manager string, server *fleet.Server, manifest, patch string, subresources ...string) {
	s.Helper()
	data, err := yaml.YAMLToJSON([]byte(s.expand(patch)))
	require.NoError(s, err)
	kind := types.MergePatchType
	if data[0] == '[' {
		kind = types.JSONPatchType
	}
	api, resource := s.api(server, manifest)
	_, err = api.Patch(s.Context(), resource.Ref().Name, kind, data, metav1.PatchOptions{FieldManager: manager}, subresources...)
	require.NoError(s, err)
}

func (s *scene) patch(manifest, patch string, subresources ...string) {
	s.Helper()
	s.patchIn(members[0], manifest, patch, subresources...)
}

func (s *scene) remove(manifest string) {
	s.Helper()
	api, resource := s.api(members[0], manifest)
	require.NoError(s, api.Delete(s.Context(), resource.Ref().Name, metav1.DeleteOptions{}))
}

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 20*time.Millisecond)
}

// summary returns each result as "Action" or "Action/Reason".
func summary(report propagate.Report) []string {
	var lines []string
	for _, result := range report.Results {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s/%s", result.Action, result.Reason), "/"))
	}
	return lines
}

func tally(report propagate.Report) map[string]int {
	counts := map[string]int{}
	for i, line := range summary(report) {
		counts[report.Results[i].Cluster+" "+line]++
	}
	return counts
}

const (
	configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {tier: web}, annotations: {note: hi}}, data: {a: "1", b: "2"}}`

	deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: web, image: "web:1", ports: [{containerPort: 80}], resources: {requests: {cpu: 1000m, memory: 1024Mi}}}
`
	job = `
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec:
  parallelism: 1
  template: {spec: {restartPolicy: Never, containers: [{name: run, image: "run:1"}]}}
`
	account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}\n"

	pod = `
apiVersion: v1
kind: Pod
metadata: {name: worker}
spec:
  serviceAccountName: robot
  tolerations: [{key: spot, operator: Exists}]
  containers: [{name: run, image: "run:1", env: [{name: MODE, value: fast}]}]
`
	widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}, colour: {type: string, default: red}}}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
`
	widget = "{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}\n"
)

func stream(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

func (s *scene) knowWidgets() {
	s.types = []federate.Type{{Group: s.namespace + ".example.com", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true}}
}
