package fleet

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/state"
)

const (
	// admissionTimeout is the most that a silent new member delays layouts. Until it
	// has answered, it may be a duplicate, which must get no share of replicas.
	admissionTimeout = 2 * time.Second
	// busyPause is the least time between probes of a member that asks for fewer requests.
	busyPause = time.Minute
)

// connection is the probing of a member through one client.
type connection struct {
	stop context.CancelFunc
	// probeNow has room for one signal.
	probeNow chan struct{}
	// answers is set while the probes succeed, or only one has failed.
	answers  bool
	failures int
}

// connectLocked starts probing a member.
func (f *Fleet) connectLocked(c *cluster) {
	if !f.isRunningLocked() || c.Err != nil || c.isAway() {
		return
	}
	ctx, stop := context.WithCancel(f.ctx)
	conn := &connection{stop: stop, probeNow: make(chan struct{}, 1)}
	access := c.Member
	c.connection = conn
	if !c.isAdmitted {
		f.running.Go(func() { f.admitLate(ctx, c) })
	}
	f.running.Go(func() { f.keepProbing(ctx, c, access, conn.probeNow) })
}

func (f *Fleet) keepProbing(ctx context.Context, c *cluster, access Member, probeNow <-chan struct{}) {
	timeout := f.base.RequestTimeout
	var latency time.Duration
	mayAskWhoItIs := true
	for ctx.Err() == nil {
		started := time.Now()
		var uid types.UID
		var err error
		if mayAskWhoItIs {
			uid, err = member.Probe(ctx, access.Client, timeout)
			mayAskWhoItIs = len(access.Namespaces) == 0 || !apierrors.IsForbidden(err)
		} else {
			err = member.Ping(ctx, access.Client, timeout)
		}
		took := time.Since(started)
		isBusy := member.SignOf(err) == member.Busy
		// A refusal of this one request, or a request to wait, shows that the member is alive.
		if isBusy || apierrors.IsForbidden(err) {
			err = nil
		}
		isFirstFailure := f.noteProbe(ctx, c, uid, err)

		pause := f.opts.ProbeInterval
		wakes := probeNow
		hasTimedOut := took >= timeout
		timeout = f.base.RequestTimeout
		switch {
		case isBusy:
			pause = max(pause, busyPause)
			wakes = nil
		case err == nil:
			latency = took
		case isFirstFailure && hasTimedOut:
			// It has been silent for long enough. A second try only rules out one lost request.
			timeout = member.ProbePatience(timeout, latency)
			continue
		}
		select {
		case <-ctx.Done():
		case <-wakes:
		case <-time.After(pause):
		}
	}
}

// disconnectLocked ends a member's probes and its session. Its results stay, so that new
// credentials do not change any status.
func (f *Fleet) disconnectLocked(c *cluster) {
	if c.connection != nil {
		c.connection.stop()
		c.connection = nil
	}
	f.endSessionLocked(c)
}

func (f *Fleet) admitLate(ctx context.Context, c *cluster) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(admissionTimeout):
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !c.isAdmitted && ctx.Err() == nil {
		c.isAdmitted = true
		f.refreshMembersLocked(false)
	}
}

// noteProbe reports whether a member that has answered so far has failed to for the first time. uid is empty if it could not be read.
func (f *Fleet) noteProbe(ctx context.Context, c *cluster, uid types.UID, err error) (isFirstFailure bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	if err == nil {
		// A new address, or one that has been silent, has to say again which cluster it is.
		if c.connection.answers {
			uid = cmp.Or(uid, c.uid)
		}
		f.noteAnswerLocked(c, uid)
		return false
	}

	conn := c.connection
	conn.failures++
	switch {
	case conn.answers && conn.failures == 1:
		// One lost request must not rewrite every status.
		return true
	case !conn.answers && conn.failures > 1 && apierrors.ReasonForError(err) == apierrors.ReasonForError(c.probeErr):
		// Nor must the varying words of a network error.
		return false
	}
	conn.answers = false
	f.setProbedLocked(c, MemberUnreachable, err)
	f.refreshMembersLocked(false)
	return false
}

func (f *Fleet) noteAnswerLocked(c *cluster, uid types.UID) {
	conn := c.connection
	conn.failures = 0
	if conn.answers && c.uid == uid {
		return
	}
	conn.answers = true
	hasMoved := c.uid != "" && uid != "" && c.uid != uid
	if hasMoved {
		f.logLocked("A member's address leads to another cluster than before", "cluster", c.Name)
		f.joins++
		c.hasMoved = true
		c.seniority = f.joins
		f.interruptLocked(c)
	}
	if c.uid != uid {
		// It may be a missing cluster under a new name.
		f.layOutAwaitingMembersLocked()
	}
	// While other first probes are awaited, a cluster that nobody else has concerns only its own member.
	concernsNoOther := !c.isAdmitted && f.unadmitted > 1 && !f.uids.Has(uid)
	c.uid = uid
	c.id = state.IDOf(uid)
	for _, a := range c.assignments {
		if a.lacksIdentity() {
			f.requestLayoutSoonLocked(a.bundle)
		}
	}
	if c.probed != MemberReady {
		f.setProbedLocked(c, MemberReady, nil)
	}
	if !concernsNoOther {
		f.refreshMembersLocked(hasMoved)
		return
	}
	f.unadmitted--
	f.uids.Insert(uid)
	f.startSessionLocked(c)
	f.membersChangedLocked()
}

func (f *Fleet) setProbedLocked(c *cluster, state MemberState, err error) {
	if (state == MemberReady) != (c.probed == MemberReady) {
		c.since = time.Now()
	}
	c.probed = state
	c.probeErr = err
	c.isAdmitted = c.isAdmitted || state != MemberProbing
	f.interruptLocked(c)
	f.logStateLocked(c)
}

// interruptLocked ends a member's session, and has the planners forget what was seen there.
func (f *Fleet) interruptLocked(c *cluster) {
	f.endSessionLocked(c)
	for _, a := range c.assignments {
		f.tellLocked(a, (*plan.Planner).Forget)
	}
	f.tellOutageLocked(c)
	f.doubtReadingsLocked(c)
}
