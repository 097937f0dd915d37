package simulation_test

import (
	"slices"

	"github.com/fedsync/fedsync/propagate"
)

// auditReport checks what a call says against what it could know.
func (w *world) auditReport(report propagate.Report, err error) {
	c := w.call
	failedIn := map[string]bool{}
	for _, result := range report.Results {
		if result.Action == propagate.Failed && err == nil {
			w.violate("the call gave no error, although %v", result)
		}
		if result.Action == propagate.Failed && slices.Contains(c.input[objectAt(result.Ref)].clusters, result.Cluster) {
			failedIn[result.Cluster] = true
		}
		// Pruned copies come after the input's.
		if result.Reason == propagate.ReasonPruned && failedIn[result.Cluster] && !c.pruneDespiteFailures {
			w.violate("%v, after a failure there", result)
		}
	}
	if c.verb == plan || !report.Done() {
		return
	}
	for _, m := range w.members {
		if wrong := m.auditDone(report); wrong != "" {
			w.violate("the report is Done for %s, although %s", m, wrong)
		}
	}
}

func (m *member) auditDone(report propagate.Report) string {
	c := m.world.call
	if !c.visits(m) {
		return ""
	}
	for _, o := range inputObjects {
		_, inInput := c.input[o]
		findable := inInput || c.listTypes || m.onRecord[o]
		if c.removes(o, m) && findable && !m.couldHaveSeen(o, (*state).hasLeft) {
			return o.String() + " has not gone"
		}
	}
	if c.verb == deleteVerb {
		return ""
	}
	return m.auditInputInPlace(c.wait > 0 && !m.isBehindAShutGate(report))
}

// isBehindAShutGate reports whether the member's wave did not start, for a reason that is no failure.
// Wait does not look at the health of such a wave. If its copies are current, the report is Done all the same.
func (m *member) isBehindAShutGate(report propagate.Report) bool {
	shutsTheGate := func(r propagate.Result) bool {
		isEarlier := slices.ContainsFunc(m.earlierMembers(), func(earlier *member) bool { return earlier.name == r.Cluster })
		return isEarlier && r.Reason == propagate.ReasonIgnored
	}
	return m.world.call.firstWaveIsEmpty() || slices.ContainsFunc(report.Results, shutsTheGate)
}

// forgetWhatTheCallMayUnrecord lowers what the audit expects of the records, where a call may rightly drop an entry.
func (w *world) forgetWhatTheCallMayUnrecord() {
	c := w.call
	for _, m := range w.members {
		if c.verb == plan || !c.visits(m) {
			continue
		}
		if wish, inInput := c.input[job]; c.removes(job, m) || inInput && wish.revision != m.job.onRecord {
			m.job.onRecord = ""
		}
		// Delete gives up a copy that is ignored, although it stays.
		for o := range c.input {
			if c.verb == deleteVerb {
				m.onRecord[o] = false
			}
		}
	}
}

// noteJobs keeps what a call could learn of the Job, for later calls to rely on.
func (w *world) noteJobs(report propagate.Report) {
	for _, m := range w.members {
		for revision := range m.job.started {
			if m.seenHealthy(job, revision) {
				m.job.seenToSucceed[revision] = true
			}
		}
		written := func(r propagate.Result) bool {
			return r.Cluster == m.name && r.Ref == job.ref() && (r.Action == propagate.Created || r.Action == propagate.Updated)
		}
		if w.call.verb == syncVerb && !w.process.dead && report.RecordErr == nil && slices.ContainsFunc(report.Results, written) {
			m.job.onRecord = w.call.input[job].revision
		}
	}
}
