package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	canaryFirst = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}
	errHubDown  = errors.New("the hub is down")

	settings  = configMapRef("settings")
	web       = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	migration = federate.Ref{Group: "batch", Kind: "Job", Namespace: "shop", Name: "migrate"}
	team      = federate.Ref{Kind: "Namespace", Name: "team"}
)

const onProd = "placement: {clusterSelector: {matchLabels: {tier: prod}}}"

func configMapRef(name string) federate.Ref {
	return federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

// federated returns a manifest of one object, whose spec is the inside of a YAML map.
func federated(ref federate.Ref, spec string) string {
	namespace := ref.Namespace
	if namespace == "" {
		namespace = ref.Name
	}
	return fmt.Sprintf("---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %s, namespace: %s}, spec: {%s}}\n", ref.Kind, ref.Name, namespace, spec)
}

func configMap(name, value string) string {
	return federated(configMapRef(name), "template: {data: {value: "+value+"}}, "+onProd)
}

func deployment(image string) string {
	return federated(web, "template: {spec: {template: {spec: {containers: [{name: web, image: "+image+"}]}}}}, "+onProd)
}

func job() string {
	return federated(migration, "template: {spec: {ttlSecondsAfterFinished: 0, template: {spec: {containers: [{name: run, image: run}]}}}}, "+onProd)
}

// scene is three members, a store of states, and a Fleet, on a fake clock.
type scene struct {
	*testing.T
	*fleet.Fleet
	opts     fleet.Options
	clusters map[string]*fakecluster.Cluster
	members  map[string]*fleet.Member
	// bundles are the latest that were put, for a restart to put again.
	bundles   map[string]fleet.Bundle
	revisions int
	stop      func()

	mu      sync.Mutex
	states  map[string]string
	saves   int
	hubDown bool
}

// inScene runs a test with a Fleet that has the members canary, eu and us.
func inScene(t *testing.T, opts fleet.Options, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, opts: opts, clusters: map[string]*fakecluster.Cluster{}, members: map[string]*fleet.Member{}, bundles: map[string]fleet.Bundle{}, states: map[string]string{}}
		s.opts.Save = s.save
		for _, name := range []string{"canary", "eu", "us"} {
			s.addMember(name)
		}
		s.start()
		defer func() { s.stop() }()
		s.setMembers()
		test(t, s)
	})
}

func (s *scene) addMember(name string) {
	s.clusters[name] = fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
	s.members[name] = &fleet.Member{Name: name, Labels: map[string]string{"tier": "prod", "ring": name}, Client: s.clusters[name].Client()}
}

func (s *scene) save(_ context.Context, key, state string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hubDown {
		return errHubDown
	}
	s.states[key] = state
	s.saves++
	return nil
}

func (s *scene) setHubDown(isDown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hubDown = isDown
}

func (s *scene) state(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.states[key]
}

func (s *scene) takeSaves() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	saves := s.saves
	s.saves = 0
	return saves
}

// start starts a Fleet that knows no members and no bundles.
func (s *scene) start() {
	f, err := fleet.New(s.opts)
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	ended := make(chan error)
	go func() { ended <- f.Start(ctx) }()
	s.Fleet, s.stop = f, sync.OnceFunc(func() {
		cancel()
		require.NoError(s, <-ended)
	})
}

func (s *scene) restart() {
	s.stop()
	s.start()
	for _, b := range s.bundles {
		_ = s.putAgain(b)
	}
	s.setMembers()
}

func (s *scene) pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

// settle gives a change the time to be counted and carried out.
func (s *scene) settle() { s.pass(10 * time.Second) }

func (s *scene) setMembers() {
	var all []fleet.Member
	for _, name := range slices.Sorted(maps.Keys(s.members)) {
		all = append(all, *s.members[name])
	}
	require.NoError(s, s.SetMembers(all))
	s.settle()
}

func (s *scene) relabel(name, tier string) {
	s.members[name].Labels["tier"] = tier
	s.setMembers()
}

func (s *scene) resources(manifest string) []*federate.Resource {
	if manifest == "" {
		return nil
	}
	return fixture.Resources(s, manifest)
}

// tryPut puts a new revision, and does not wait.
func (s *scene) tryPut(b fleet.Bundle, manifest string) error {
	s.revisions++
	b.AllowEmpty = manifest == ""
	b.Revision, b.Resources = fmt.Sprint(s.revisions), s.resources(manifest)
	return s.putAgain(b)
}

func (s *scene) putAgain(b fleet.Bundle) error {
	s.bundles[b.Key] = b
	if b.State == "" {
		b.State = s.state(b.Key)
	}
	return s.Put(b)
}

func (s *scene) put(b fleet.Bundle, manifest string) {
	s.Helper()
	require.NoError(s, s.tryPut(b, manifest))
	s.settle()
}

func (s *scene) status(key string) fleet.Status {
	s.Helper()
	status, known := s.Status(key)
	require.True(s, known)
	return status
}

// results returns, for each result, its cluster with its reason or else its action.
func (s *scene) results(key string) string {
	var words []string
	for _, result := range s.status(key).Results {
		word := string(result.Reason)
		if word == "" {
			word = string(result.Action)
		}
		words = append(words, result.Cluster+"="+word)
	}
	return strings.Join(words, " ")
}

func (s *scene) api(cluster string, ref federate.Ref) dynamic.ResourceInterface {
	return s.clusters[cluster].DirectClient().Resource(member.BuiltIn(ref.GroupKind(), "", "").Resource).Namespace(ref.Namespace)
}

// get returns a copy, or nil.
func (s *scene) get(cluster string, ref federate.Ref) *unstructured.Unstructured {
	obj, err := s.api(cluster, ref).Get(s.Context(), ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(s, err)
	return obj
}

func (s *scene) value(cluster string, ref federate.Ref) string {
	if obj := s.get(cluster, ref); obj != nil {
		return tree.String(obj.Object, "data", "value")
	}
	return ""
}

// holders returns the clusters that have a copy.
func (s *scene) holders(ref federate.Ref) string {
	names := slices.Sorted(maps.Keys(s.clusters))
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return s.get(name, ref) == nil }), " ")
}

func (s *scene) count(cluster string) int {
	list, err := s.api(cluster, settings).List(s.Context(), metav1.ListOptions{})
	require.NoError(s, err)
	return len(list.Items)
}

func (s *scene) create(cluster, manifest string) {
	obj := fixture.Object(s, manifest)
	_, err := s.api(cluster, federate.RefOf(obj)).Create(s.Context(), obj, metav1.CreateOptions{})
	require.NoError(s, err)
}

func (s *scene) patch(cluster string, ref federate.Ref, patch string) {
	_, err := s.api(cluster, ref).Patch(s.Context(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s, err)
}

func (s *scene) remove(cluster string, ref federate.Ref) {
	require.NoError(s, s.api(cluster, ref).Delete(s.Context(), ref.Name, metav1.DeleteOptions{}))
}

// takeRequests returns the members' requests since the last call, as "cluster verb resource".
func (s *scene) takeRequests() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		for _, request := range s.clusters[name].TakeRequests() {
			lines = append(lines, fmt.Sprint(name, " ", request.Verb, " ", request.Resource.Resource))
		}
	}
	return lines
}

func (s *scene) takeWrites() []string {
	return slices.DeleteFunc(s.takeRequests(), func(line string) bool {
		return slices.Contains([]string{"get", "list", "watch"}, strings.Fields(line)[1])
	})
}

// requestsOf returns the requests that follow from an act at once. No probe is due in that time.
func (s *scene) requestsOf(act func()) []string {
	s.pass(100 * time.Millisecond)
	s.takeRequests()
	act()
	s.pass(500 * time.Millisecond)
	return s.takeRequests()
}
