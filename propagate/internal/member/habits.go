package member

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// habitsLast is how long a reading of a CRD is relied on. CRDs are large, and change rarely.
const habitsLast = time.Minute

// habitBook has what was lately read of a member's CRDs. The zero value is ready for concurrent use.
type habitBook struct {
	mu      sync.Mutex
	started time.Time
	answers *Memo[schema.GroupVersionResource, kinds.StatusHabits]
}

func (b *habitBook) current() *Memo[schema.GroupVersionResource, kinds.StatusHabits] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.answers == nil || time.Since(b.started) > habitsLast {
		b.answers = &Memo[schema.GroupVersionResource, kinds.StatusHabits]{}
		b.started = time.Now()
	}
	return b.answers
}

// ForgetCRDs has them read again when they are next needed.
func (m *Member) ForgetCRDs() {
	m.habits.mu.Lock()
	defer m.habits.mu.Unlock()
	m.habits.answers = nil
}

// StatusHabits returns those of a custom kind. If its CRD may not be read, it returns the usual ones.
func (c *Client) StatusHabits(ctx context.Context, at Address) (kinds.StatusHabits, *outcome.Fault) {
	habits, fault := c.member.habits.current().Get(at.Resource, func() (kinds.StatusHabits, *outcome.Fault) {
		crd, fault := c.Get(ctx, BuiltIn(kinds.CRD, "", at.Resource.GroupResource().String()))
		if fault.Is(outcome.Forbidden) {
			return kinds.StatusHabits{HasCRD: true, HasSubresource: true}, nil
		}
		if crd == nil {
			return kinds.StatusHabits{}, fault
		}
		return kinds.StatusHabitsOf(crd.Object, at.Resource.Version), nil
	})
	if fault != nil {
		c.member.ForgetCRDs()
	}
	return habits, fault
}
