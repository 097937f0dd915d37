package call

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// Asker puts the questions about one revision to the user's gate. A gate that hangs uses up its slots, and nothing else.
type Asker struct {
	slots   chan struct{}
	timeout time.Duration
}

// NewAsker returns an Asker that makes at most so many calls at a time.
func NewAsker(concurrency int, timeout time.Duration) *Asker {
	return &Asker{slots: make(chan struct{}, concurrency), timeout: timeout}
}

// Ask turns an error, a panic and silence into an answer that waits.
func (a *Asker) Ask(ctx context.Context, gate func(context.Context) (plan.Answer, error)) plan.Answer {
	answer, err := deadline.Run(ctx, a.timeout, func(ctx context.Context) (_ plan.Answer, err error) {
		select {
		case a.slots <- struct{}{}:
		case <-ctx.Done():
			return plan.Answer{}, ctx.Err()
		}
		defer func() {
			<-a.slots
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
		}()
		return gate(ctx)
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return plan.Answer{Why: fmt.Sprintf("it has not answered within %s", a.timeout)}
	case err != nil:
		return plan.Answer{Why: err.Error()}
	}
	return answer
}
