package member

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// errToldToWait stands for the 429s that client-go hides. It sleeps out their
// Retry-After within the request's deadline, and then reports only that deadline.
var errToldToWait = apierrors.NewTooManyRequests("the server kept asking us to wait, until the request's deadline", 0)

// Cancelled returns the fault of a call whose context has ended.
func Cancelled(ctx context.Context) *outcome.Fault {
	return &outcome.Fault{Reason: outcome.Cancelled, Err: ctx.Err()}
}

// Unusable returns why no request is sent any more, or nil.
func (c *Client) Unusable(ctx context.Context) *outcome.Fault {
	if ctx.Err() != nil {
		return Cancelled(ctx)
	}
	return c.down.Load()
}

// Request calls send under the client's deadline, and classifies its error. If
// the cluster may be dead, it probes it first.
func Request[T any](ctx context.Context, c *Client, at Address, send func(context.Context) (T, error)) (value T, _ *outcome.Fault) {
	if slots := c.member.Slots; slots != nil {
		// Each holder has a deadline, and ends with ctx.
		slots <- struct{}{}
		defer func() { <-slots }()
	}
	if fault := c.Unusable(ctx); fault != nil {
		return value, fault
	}
	answer, err := attempt(ctx, c.timeout, send)
	if err == nil {
		c.member.outage.Store(nil)
		return answer, nil
	}
	fault := classify(err, at)
	suspect := isSilence(err) || errors.Is(err, errToldToWait)
	if suspect {
		c.probe(ctx, fault.Err)
	} else if isStatus(err) {
		c.member.outage.Store(nil)
	}
	if unusable := c.Unusable(ctx); unusable != nil && (suspect || !isStatus(err)) {
		return value, unusable
	}
	return value, fault
}

func attempt[T any](ctx context.Context, timeout time.Duration, send func(context.Context) (T, error)) (T, error) {
	// sleeping is set while client-go waits to retry: it has an answer, and has sent no new request.
	var responded, sleeping atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotFirstResponseByte: func() { responded.Store(true) },
		GetConn:              func(string) { sleeping.Store(responded.Load()) },
		PutIdleConn:          func(error) { sleeping.Store(responded.Load()) },
		WroteRequest: func(info httptrace.WroteRequestInfo) {
			if info.Err == nil {
				sleeping.Store(false)
			}
		},
	})
	value, err := deadline.Run(traced, timeout, func(ctx context.Context) (T, error) {
		value, err := send(ctx)
		if apierrors.IsUnauthorized(err) {
			// client-go renews an expired token on a 401, but leaves the retry to us.
			responded.Store(false)
			sleeping.Store(false)
			return send(ctx)
		}
		return value, err
	})
	if sleeping.Load() && errors.Is(err, context.DeadlineExceeded) {
		err = errToldToWait
	}
	return value, err
}

// isSilence reports whether an error may mean that the API server was not reached.
// A proxy in front of a dead one answers in its place.
func isSilence(err error) bool {
	status, _ := statusOf(err)
	fromGateway := status.Code == http.StatusBadGateway || status.Code == http.StatusServiceUnavailable || status.Code == http.StatusGatewayTimeout
	return Unanswered(err) || fromGateway && !admissionDenial.MatchString(status.Message)
}

// probe tells a dead or overloaded cluster from one request that a webhook holds
// up. Any other answer, a refusal included, shows that the cluster lives.
func (c *Client) probe(ctx context.Context, cause error) {
	asked := time.Now()
	c.probing <- struct{}{}
	defer func() { <-c.probing }()
	if c.Unusable(ctx) != nil || c.answered.After(asked) {
		return
	}
	system := BuiltIn(kinds.Namespace, "", metav1.NamespaceSystem)
	_, err := attempt(ctx, c.timeout/4, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.api(system).Get(ctx, system.Name, metav1.GetOptions{})
	})
	switch {
	case errors.Is(err, errToldToWait):
		c.markDown(ctx, &outcome.Fault{Reason: outcome.Throttled, Err: err})
	case err != nil && isSilence(err):
		c.markDown(ctx, outcome.Faultf(outcome.Unreachable, "the cluster does not answer: %w", cause))
	default:
		c.answered = time.Now()
		c.member.outage.Store(nil)
	}
}

func (c *Client) markDown(ctx context.Context, fault *outcome.Fault) {
	c.down.Store(fault)
	// A probe that the caller cut short says nothing about the cluster.
	if ctx.Err() == nil {
		c.member.outage.Store(fault)
	}
}
