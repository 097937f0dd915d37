package outcome_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
	"github.com/fedsync/fedsync/version"
)

func TestFault(t *testing.T) {
	fault := outcome.Faultf(outcome.Timeout, "reading: %w", io.EOF)
	assert.ErrorIs(t, fault.Err, io.EOF)
	assert.True(t, fault.Is(outcome.Conflict, outcome.Timeout))
	assert.False(t, fault.Is(outcome.Conflict))
	assert.False(t, (*outcome.Fault)(nil).Is(outcome.Timeout))
}

func TestLateFailureKeepsTheEntry(t *testing.T) {
	entry, fault := &version.Entry{Owner: "me"}, outcome.Faultf(outcome.Unhealthy, "no")
	written := outcome.Outcome{Action: outcome.Updated, Reason: outcome.Adopted, Message: "fine", Entry: entry}
	assert.True(t, written.Writes())
	want := outcome.Fail(fault)
	want.Entry = entry
	assert.Equal(t, want, written.WithFault(fault))
	assert.False(t, want.Writes())
}

func TestRetryAfter(t *testing.T) {
	for reason, want := range map[outcome.Reason]time.Duration{
		outcome.Conflict: time.Second, outcome.Unreachable: 5 * time.Second, outcome.Forbidden: 30 * time.Second,
		outcome.Invalid: 0, outcome.RemovalLimit: 0, outcome.Suspended: 0, "": 0,
	} {
		assert.Equal(t, want, reason.RetryAfter(), reason)
	}
}
