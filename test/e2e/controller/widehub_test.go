package controller_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const (
	wideSize = 1000
	// wideSpread is the time over which the members of a wide hub get ready, or delete a copy.
	wideSpread = 20 * time.Second
)

// wideHub is a real hub, whose members are fakeclusters.
type wideHub struct {
	*scene
	clusters []*fakecluster.Cluster
	// refuses makes the members deny every write, at length.
	refuses atomic.Bool

	mu sync.Mutex
	// writes counts the controller's by what they store.
	writes map[string]int
}

func newWideHub(b *testing.B) *wideHub {
	w := &wideHub{scene: newHub(b, 0), writes: map[string]int{}}
	clients, args := map[string]dynamic.Interface{}, []string{"--probe-interval=5s", "--request-timeout=1m"}
	for i := range wideSize {
		cluster, name := fakecluster.New(fakecluster.Options{MaxRequests: -1}), fmt.Sprintf("production-europe-west-%04d", i)
		cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && w.refuses.Load() {
				return apierrors.NewForbidden(deployments.GroupResource(), "web", errors.New(strings.Repeat("a policy denies this; ", 100)))
			}
			if request.Verb == "delete" {
				<-time.After(wideSpread * time.Duration(i) / wideSize)
			}
			return serve()
		})
		w.clusters, clients[name], args = append(w.clusters, cluster), cluster.Client(), append(args, "--cluster", name)
	}
	w.connect(append(fleet.Fleet{hub.Intercept(w.countWrite).Proxy(b)}, fleet.ServeFakes(b, clients)...)...)
	w.system += "-wide"
	w.applyTo(hub, fleet.Namespace(w.system))
	w.applyTo(hub, federate.TypeConfigs(w.system, slices.DeleteFunc(federate.DefaultTypes(), func(t federate.Type) bool {
		return t.Kind != "Namespace" && t.Kind != "Deployment"
	})...)...)
	w.startWith(args...)
	w.awaitClusters(namespaces.Resource, w.namespace, wideSize, func(entry *unstructured.Unstructured) bool { return field(entry, "status") == "" })
	return w
}

func (w *wideHub) countWrite(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	what := map[bool]string{true: "status", false: "state"}[path.Base(req.URL.Path) == "status"]
	if strings.Contains(req.URL.Path, records.Resource) {
		what = "record"
	}
	if req.Method != http.MethodGet && (strings.Contains(req.URL.Path, "web") || what == "record" && req.Method == http.MethodPost) {
		w.mu.Lock()
		w.writes[what]++
		w.mu.Unlock()
	}
	return next.RoundTrip(req)
}

// awaitClusters waits for a status of the present generation with count clusters, which all match.
func (w *wideHub) awaitClusters(resource, name string, count int, matches func(*unstructured.Unstructured) bool) {
	await(w.scene, "the status of "+name, [2]int{count, count}, func() (allAndMatching [2]int) {
		obj := w.get(hub, federated(namespaces.GroupVersion().WithResource(resource)), name)
		if brief(obj) == "not observed" {
			return [2]int{-1, -1}
		}
		all := entries(obj, "status", "clusters")
		return [2]int{len(all), len(slices.DeleteFunc(all, func(entry *unstructured.Unstructured) bool { return !matches(entry) }))}
	})
}

// rollOut changes the image. The members then get ready one after another.
func (w *wideHub) rollOut(image string) {
	w.setSpec(image, everywhere)
	w.awaitClusters(deployments.Resource, "web", wideSize, func(entry *unstructured.Unstructured) bool { return field(entry, "health") == "Progressing" })
	ticks := time.Tick(wideSpread / wideSize)
	for _, cluster := range w.clusters {
		<-ticks
		require.NoError(w, cluster.MarkHealthy(federate.Ref{Group: "apps", Kind: "Deployment", Namespace: w.namespace, Name: "web"}))
	}
	w.awaitClusters(deployments.Resource, "web", wideSize, func(entry *unstructured.Unstructured) bool { return field(entry, "health") == "Healthy" })
}

func (w *wideHub) setSpec(image, placement string) {
	w.federate("Deployment", "web", fmt.Sprintf("template: {spec: {template: {spec: {containers: [{name: web, image: %s}]}}}}, %s", image, placement))
}

func (w *wideHub) report(b *testing.B, phase string) {
	kibibytes := func(value any) float64 {
		text, err := json.Marshal(value)
		require.NoError(b, err)
		return float64(len(text)) / 1024
	}
	obj := w.get(hub, federated(deployments), "web")
	b.ReportMetric(float64(len(obj.GetAnnotations()["fedsync.io/clusters"]))/1024, phase+"-state-KiB")
	b.ReportMetric(kibibytes(obj.Object["status"]), phase+"-status-KiB")
	b.ReportMetric(kibibytes(w.get(hub, records, "deployment-web")), phase+"-record-KiB")
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, what := range []string{"state", "status", "record"} {
		b.ReportMetric(float64(w.writes[what]), phase+"-"+what+"-writes")
	}
	clear(w.writes)
}

// BenchmarkWideHub gives the sizes and the writes on a real hub, for one object in 1,000 clusters.
func BenchmarkWideHub(b *testing.B) {
	w := newWideHub(b)
	await(w.scene, "the Namespace's record", wideSize, func() int {
		if record := w.get(hub, records, "namespace-"+w.namespace); record != nil {
			return len(entries(record, "status", "clusterVersions"))
		}
		return 0
	})
	w.mu.Lock()
	clear(w.writes)
	w.mu.Unlock()

	w.rollOut("one")
	w.report(b, "create")
	w.rollOut("two")
	w.report(b, "change")

	w.refuses.Store(true)
	w.setSpec("three", everywhere)
	w.awaitClusters(deployments.Resource, "web", wideSize, func(entry *unstructured.Unstructured) bool { return field(entry, "status") == "UpdateFailed" })
	w.report(b, "refusal")

	w.refuses.Store(false)
	w.setSpec("two", "placement: {clusters: []}")
	w.awaitClusters(deployments.Resource, "web", 0, func(*unstructured.Unstructured) bool { return true })
	w.report(b, "removal")
	b.ReportMetric(0, "ns/op")
}
