package propagate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/test/fixture"
)

// startup is how long a workload takes to become healthy, or to fail, on a stage.
const startup = 10 * time.Second

var (
	webRef    = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	configRef = federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "config"}
	firstIsA  = []labels.Selector{labels.Set{"name": "a"}.AsSelector()}
)

// webAt returns a Deployment. It fails in the clusters that its version names after "fails in", and hangs in those after "hangs in".
func webAt(version string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 1, revisionHistoryLimit: 1, template: {spec: {nodeName: %q}}}}\n", version)
}

// stage is fake clusters that run their workloads, on a fake clock.
type stage struct {
	*testing.T
	*propagate.Dispatcher
	clusters map[string]*fakecluster.Cluster
	members  []propagate.Cluster
	report   propagate.Report
	// hub is nil unless it has a history.
	hub *fakecluster.Cluster

	mu    sync.Mutex
	start time.Time
	log   []string
}

// onStage runs a test with a cluster for each letter.
func onStage(t *testing.T, letters string, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{T: t, clusters: map[string]*fakecluster.Cluster{}}
		for _, name := range strings.Split(letters, "") {
			s.clusters[name] = fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}})
			s.clusters[name].Intercept(s.runWorkloads(name))
			s.members = append(s.members, propagate.Cluster{Name: name, Labels: map[string]string{"name": name}, Client: s.clusters[name].Client()})
		}
		s.restart(propagate.Options{})
		test(s)
	})
}

func (s *stage) restart(opts propagate.Options) {
	var err error
	s.Dispatcher, err = propagate.New(s.members, opts)
	require.NoError(s, err)
}

func (s *stage) runWorkloads(cluster string) fakecluster.Interceptor {
	return func(_ context.Context, request fakecluster.Request, serve func() error) error {
		if err := serve(); err != nil || !request.Writes() {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.log = append(s.log, fmt.Sprintf("%.0fs %s %s %s", time.Since(s.start).Truncate(startup).Seconds(), cluster, request.Verb, request.Name))
		kind := map[string]string{"deployments": "Deployment", "jobs": "Job"}[request.Resource.Resource]
		ref := federate.Ref{Group: request.Resource.Group, Kind: kind, Namespace: request.Namespace, Name: request.Name}
		if kind != "" && request.Verb != "delete" {
			time.AfterFunc(startup, func() { s.settle(cluster, ref) })
		}
		return nil
	}
}

func (s *stage) settle(cluster string, ref federate.Ref) {
	has := func(words string) bool {
		_, names, _ := strings.Cut(s.version(cluster, ref)+","+s.setting(cluster), words)
		names, _, _ = strings.Cut(names, ",")
		return strings.Contains(names, cluster)
	}
	// The copy may have gone.
	if has("fails in") {
		_ = s.clusters[cluster].MarkFailed(ref, "it crashes")
	} else if !has("hangs in") {
		_ = s.clusters[cluster].MarkHealthy(ref)
	}
}

// sync keeps the copies in the set "shop". It returns each result's cluster, with its reason or else its action.
func (s *stage) sync(manifest string, opts propagate.SyncOptions) string {
	s.takeLog()
	opts.Set = "shop"
	s.report, _ = s.Sync(s.Context(), fixture.Resources(s, manifest), opts)
	var words []string
	for _, result := range s.report.Results {
		word := string(result.Reason)
		if word == "" {
			word = string(result.Action)
		}
		words = append(words, result.Cluster+"="+word)
	}
	return strings.Join(words, " ")
}

// install gives all clusters a manifest, healthy.
func (s *stage) install(manifest string) {
	s.sync(manifest, propagate.SyncOptions{Set: "shop", Wait: time.Minute})
	require.True(s, s.report.Done(), s.report)
}

// takeLog returns the writes since the last call, each with its time in whole startups.
func (s *stage) takeLog() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	log := s.log
	s.start, s.log = time.Now(), nil
	slices.SortStableFunc(log, func(a, b string) int {
		var at, bt int
		var ac, bc string
		_, _ = fmt.Sscanf(a, "%ds %s", &at, &ac)
		_, _ = fmt.Sscanf(b, "%ds %s", &bt, &bc)
		return 1000*(at-bt) + strings.Compare(ac, bc)
	})
	return log
}

func (s *stage) pass(length time.Duration) {
	<-time.After(length)
	synctest.Wait()
}

func (s *stage) api(cluster string, ref federate.Ref) dynamic.ResourceInterface {
	return s.clusters[cluster].DirectClient().Resource(member.BuiltIn(ref.GroupKind(), "", "").Resource).Namespace(ref.Namespace)
}

// get returns an empty object if there is no copy.
func (s *stage) get(cluster string, ref federate.Ref) *unstructured.Unstructured {
	obj, err := s.api(cluster, ref).Get(context.Background(), ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &unstructured.Unstructured{}
	}
	require.NoError(s, err)
	return obj
}

func (s *stage) version(cluster string, ref federate.Ref) string {
	return tree.String(s.get(cluster, ref).Object, "spec", "template", "spec", "nodeName")
}

// setting returns the value in the ConfigMap "config". Like a version, it can make the workloads fail.
func (s *stage) setting(cluster string) string {
	return tree.String(s.get(cluster, configRef).Object, "data", "value")
}

func (s *stage) patch(cluster string, ref federate.Ref, patch string) {
	_, err := s.api(cluster, ref).Patch(context.Background(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s, err)
}

// holders returns the letters of the clusters that have a copy.
func (s *stage) holders(ref federate.Ref) (letters string) {
	for _, m := range s.members {
		if s.get(m.Name, ref).GetName() != "" {
			letters += m.Name
		}
	}
	return letters
}

// wavesOf gives each of the clusters a wave of its own.
func wavesOf(letters string) (waves []labels.Selector) {
	for _, name := range strings.Split(letters, "") {
		waves = append(waves, labels.Set{"name": name}.AsSelector())
	}
	return waves
}

func federatedDeployment(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedDeployment, metadata: {name: %s, namespace: shop}, spec: {template: {spec: {replicas: 1, template: {spec: {nodeName: '1'}}}}, %s}}\n", name, spec)
}
