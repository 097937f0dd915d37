package member

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/internal/deadline"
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
	for _, slots := range c.member.Slots {
		// Each holder has a deadline, and ends with ctx.
		slots <- struct{}{}
		defer func() { <-slots }()
	}
	if fault := c.Unusable(ctx); fault != nil {
		return value, fault
	}
	started := time.Now()
	answer, err := Attempt(ctx, c.timeout, send)
	if err == nil {
		c.member.latency.Store(int64(time.Since(started)))
		return answer, nil
	}
	fault := classify(err, at)
	suspect := isSilence(err) || errors.Is(err, errToldToWait)
	if suspect {
		c.probe(ctx, fault.Err)
	} else if isStatus(err) {
		c.member.latency.Store(int64(time.Since(started)))
	}
	isVerdict := isStatus(err) && !suspect
	if unusable := c.Unusable(ctx); unusable != nil && !isVerdict {
		return value, unusable
	}
	return value, fault
}

// Attempt sends one request under a deadline. If the server only asked to wait until then, its error is a 429.
func Attempt[T any](ctx context.Context, timeout time.Duration, send func(context.Context) (T, error)) (T, error) {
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
