package member

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Sign is what the result of a request shows about its cluster.
type Sign int

// The signs.
const (
	// Alive has answered, if only to refuse this request.
	Alive Sign = iota
	// Busy is alive, and has asked for fewer requests.
	Busy
	// Unauthorized is alive, and does not know our credentials.
	Unauthorized
	// Silent may not have been reached.
	Silent
)

// SignOf classifies the result of a request.
func SignOf(err error) Sign {
	switch {
	case err == nil:
		return Alive
	case apierrors.IsTooManyRequests(err), ClientThrottled(err):
		return Busy
	case apierrors.IsUnauthorized(err):
		return Unauthorized
	case isSilence(err):
		return Silent
	}
	return Alive
}

// isSilence reports whether an error may mean that the API server was not reached.
// A proxy in front of a dead one answers in its place.
func isSilence(err error) bool {
	status, _ := statusOf(err)
	switch status.Code {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return !admissionDenial.MatchString(status.Message)
	}
	return Unanswered(err)
}

// Probe reads the UID of the kube-system Namespace, which tells a cluster from all others.
// It also shows that the credentials work, which a health endpoint would not.
func Probe(ctx context.Context, client dynamic.Interface, timeout time.Duration) (types.UID, error) {
	at := BuiltIn(kinds.Namespace, "", metav1.NamespaceSystem)
	system, err := Attempt(ctx, timeout, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return client.Resource(at.Resource).Get(ctx, at.Name, metav1.GetOptions{})
	})
	if err != nil {
		return "", err
	}
	return system.GetUID(), nil
}

// Ping is a probe that needs no right but to be known, and tells nothing of the cluster. It reads one small page of discovery.
func Ping(ctx context.Context, client dynamic.Interface, timeout time.Duration) error {
	_, err := Attempt(ctx, timeout, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return client.Resource(schema.GroupVersionResource{Group: "authentication.k8s.io"}).Get(ctx, "v1", metav1.GetOptions{})
	})
	// A fake has no discovery.
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ProbePatience returns how long to wait for a probe after a request has had no answer. A cluster that has been slow gets longer.
func ProbePatience(timeout, latency time.Duration) time.Duration {
	return min(max(timeout/4, 2*latency), timeout)
}

// probe tells a dead or overloaded cluster from one request that a webhook holds up.
func (c *Client) probe(ctx context.Context, cause error) {
	asked := time.Now()
	c.probing <- struct{}{}
	defer func() { <-c.probing }()
	if c.Unusable(ctx) != nil || c.answered.After(asked) {
		return
	}
	_, err := Probe(ctx, c.member.Dynamic, ProbePatience(c.timeout, time.Duration(c.member.latency.Load())))
	switch {
	case errors.Is(err, errToldToWait):
		c.down.Store(&outcome.Fault{Reason: outcome.Throttled, Err: err})
	case SignOf(err) == Silent:
		c.down.Store(outcome.Faultf(outcome.Unreachable, "the cluster does not answer: %w", cause))
	default:
		c.answered = time.Now()
	}
}
