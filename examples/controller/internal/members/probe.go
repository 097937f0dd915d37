package members

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/propagate"
)

const (
	probeTimeout = 5 * time.Second
	// admissionTimeout is the most that a silent member delays the start.
	admissionTimeout = 2 * time.Second
	// failuresTolerated keeps one lost request from rewriting every object's status.
	failuresTolerated = 1
)

// NewClient returns a client without a rate limit: the workers bound the
// requests in flight, and servers have their own fairness.
func NewClient(config *rest.Config) (dynamic.Interface, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.UserAgent = "fedsync-controller"
	// client-go would log warnings, which may quote a Secret's values.
	config.WarningHandlerWithContext = propagate.WarningHandler{}
	return dynamic.NewForConfig(config)
}

// Identify returns what tells a cluster from all others. It also shows that the
// credentials work, which a health endpoint would not.
func Identify(ctx context.Context, client dynamic.Interface) (types.UID, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	system, err := client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return system.GetUID(), nil
}

func (r *Registry) probe(ctx context.Context, e *entry) {
	admit := time.AfterFunc(admissionTimeout, func() { r.update(func() { e.admitted = true }) })
	defer admit.Stop()

	phase, failures, lastID := Probing, 0, types.UID("")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		id, err := Identify(ctx, e.Client)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			failures = 0
			if phase != Ready || id != lastID {
				phase, lastID = Ready, id
				r.update(func() { e.Phase, e.Message, e.ID, e.admitted = Ready, "", id, true })
			}
		case phase == Ready && failures < failuresTolerated:
			failures++
		case phase != Unreachable:
			phase = Unreachable
			r.update(func() { e.Phase, e.Message, e.admitted = Unreachable, err.Error(), true })
		}
	}, r.interval)
}

// failingClient stands in for a member that cannot be reached, so that it keeps
// its place in waves and its share of replicas.
func failingClient(err error) dynamic.Interface {
	return dynamic.NewForConfigOrDie(&rest.Config{Host: "https://malformed.invalid", Transport: failingTransport{err}})
}

type failingTransport struct{ err error }

func (t failingTransport) RoundTrip(*http.Request) (*http.Response, error) { return nil, t.err }
