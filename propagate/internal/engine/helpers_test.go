package engine_test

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
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/internal/call"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

const (
	settings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {a: one}}\n"
	web      = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {template: {spec: {a: one}}}}\n"
	hook     = "---\n{apiVersion: batch/v1, kind: Job, metadata: {name: hook, namespace: shop}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {a: one}}}}\n"
	blog     = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: blog}}\n"
	widget   = "---\n{apiVersion: example.com/v1, kind: Widget, metadata: {name: widget, namespace: shop}, spec: {a: one}}\n"
	widgets  = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true}]}}
`
)

var canaryFirst = decide.Waves{labels.Set{"ring": "canary"}.AsSelector()}

func changed(manifest string) string { return strings.Replace(manifest, "a: one", "a: two", 1) }

// scene is a fleet of two fake clusters, on a fake clock. Calls go to eu, the
// canary, unless scope says otherwise.
type scene struct {
	*testing.T
	eu, us *fakecluster.Cluster
	fleet  member.Fleet
	scope  []string
	opts   call.Options
	// results and summary are those of the latest call.
	results []work.Result
	summary call.Summary
}

func inScene(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		shop := fakecluster.Options{Namespaces: []string{"shop"}}
		s := &scene{T: t, eu: fakecluster.New(shop), us: fakecluster.New(shop), scope: []string{"eu"}, opts: call.Options{
			Options: engine.Options{Policy: decide.Policy{Owner: "me", Set: "set", MaxRemovals: 50}, Concurrency: 4, RequestTimeout: 15 * time.Second},
			Tracker: version.NewMemory(),
		}}
		s.fleet = s.fleet.
			With(&member.Member{Cluster: federate.Cluster{Name: "eu", Labels: map[string]string{"ring": "canary"}}, Dynamic: s.eu.Client()}).
			With(&member.Member{Cluster: federate.Cluster{Name: "us"}, Dynamic: s.us.Client()})
		test(s)
	})
}

// sync reconciles a manifest, and returns a sorted line "name Action/Reason" for
// each result. Lines about us start with "us ".
func (s *scene) sync(manifest string) []string { return s.reconcile(manifest, s.opts) }

func (s *scene) delete(manifest string) []string {
	opts := s.opts
	opts.Deleting, opts.DeleteContainers = true, true
	return s.reconcile(manifest, opts)
}

func (s *scene) reconcile(manifest string, opts call.Options) (lines []string) {
	s.Helper()
	require.NoError(s, opts.Check())
	scope := s.fleet.Select(s.scope)
	s.results = nil
	var err error
	s.summary, err = call.Run(s.Context(), s.fleet, scope, s.load(manifest), &opts, func(r work.Result) {
		s.results = append(s.results, r)
		line := fmt.Sprintf("%s %s %s/%s", r.Cluster, r.Ref.Name, r.Action, r.Reason)
		lines = append(lines, strings.TrimSuffix(strings.TrimPrefix(line, "eu "), "/"))
	})
	require.NoError(s, err)
	slices.Sort(lines)
	return lines
}

// said returns the messages and errors of the latest call.
func (s *scene) said() (text string) {
	for _, r := range s.results {
		text += r.Message + "\n"
		if r.Fault != nil {
			text += r.Fault.Err.Error() + "\n"
		}
	}
	return text
}

// writes returns the writes to eu since the last call, as "verb name".
func (s *scene) writes() (lines []string) {
	for _, request := range s.eu.TakeRequests() {
		if request.Writes() {
			lines = append(lines, request.Verb+" "+request.Name)
		}
	}
	return lines
}

func (s *scene) load(manifest string) []*federate.Resource {
	resources, err := federate.Load(fixture.Objects(s, manifest), federate.Options{Placement: federate.Everywhere(), Types: []federate.Type{widgetType}})
	require.NoError(s, err)
	return resources
}

func (s *scene) ref(manifest string) federate.Ref { return s.load(manifest)[0].Ref() }

func (s *scene) api(manifest string) dynamic.ResourceInterface {
	resource := s.load(manifest)[0]
	return s.eu.DirectClient().Resource(resource.Type().GroupVersionResource()).Namespace(resource.Ref().Namespace)
}

// get returns an object of eu, or nil.
func (s *scene) get(manifest string) *unstructured.Unstructured {
	obj, err := s.api(manifest).Get(s.Context(), s.ref(manifest).Name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		require.NoError(s, err)
	}
	return obj
}

func (s *scene) create(manifest string) {
	_, err := s.api(manifest).Create(s.Context(), fixture.Object(s, manifest), metav1.CreateOptions{})
	require.NoError(s, err)
}

func (s *scene) patch(manifest, patch string) {
	_, err := s.api(manifest).Patch(s.Context(), s.ref(manifest).Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(s, err)
}

func (s *scene) remove(manifest string) {
	require.NoError(s, s.api(manifest).Delete(s.Context(), s.ref(manifest).Name, metav1.DeleteOptions{}))
}

const (
	addFinalizer    = `{"metadata": {"finalizers": ["example.com/it"]}}`
	removeFinalizer = `{"metadata": {"finalizers": null}}`
)

// soon does something in the cluster while the next call waits.
func soon(act func()) { time.AfterFunc(3*time.Second, act) }

// refuse makes eu answer err to the requests whose "verb resource" is among those given.
func (s *scene) refuse(err error, requests ...string) {
	s.eu.Intercept(func(_ context.Context, r fakecluster.Request, serve func() error) error {
		if slices.Contains(requests, r.Verb+" "+r.Resource.Resource) {
			return err
		}
		return serve()
	})
}

// beforeFirst acts once in eu, just before the first request with this verb is served.
func (s *scene) beforeFirst(verb string, act func()) {
	var once sync.Once
	s.eu.Intercept(func(_ context.Context, r fakecluster.Request, serve func() error) error {
		if r.Verb == verb {
			once.Do(act)
		}
		return serve()
	})
}

var errForbidden = apierrors.NewForbidden(metav1.SchemeGroupVersion.WithResource("things").GroupResource(), "", fmt.Errorf("no"))

func invalid(a fakecluster.Admission) error {
	return apierrors.NewInvalid(a.Object.GroupVersionKind().GroupKind(), a.Object.GetName(), field.ErrorList{field.Forbidden(field.NewPath("spec"), "no")})
}

// immutable makes eu refuse every change of one field.
func (s *scene) immutable(path ...string) {
	s.eu.Admit(func(a fakecluster.Admission) error {
		if a.OldObject != nil && !tree.Equal(tree.Get(a.OldObject.Object, path...), tree.Get(a.Object.Object, path...)) {
			return invalid(a)
		}
		return nil
	})
}
