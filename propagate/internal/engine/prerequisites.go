package engine

import (
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// noteFailure remembers a failed write of something that workloads may need.
func (p *pass) noteFailure(t *task, result outcome.Outcome) {
	if result.Fault == nil || t.stage >= kinds.Workloads {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed.Insert(t.Ref)
}

// prerequisiteWait says why a change waits for an object that has failed. A repair
// brings nothing new, and a look at a copy is no write.
func (p *pass) prerequisiteWait(c *change) decide.Wait {
	if c.decision.Repair || c.purpose == decide.ToInspect || p.opts.JudgeHealth {
		return decide.Wait{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return decide.WaitForFailed(c.desired, p.failed)
}
