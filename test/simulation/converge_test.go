package simulation_test

import (
	"time"

	"github.com/fedsync/fedsync/propagate/health"
)

// converge ends all faults, and checks that one sync settles everything for good.
func (w *world) converge() {
	if !w.process.recreates {
		w.startProcess(true)
	}
	w.locked(func() {
		w.mendAll()
		w.clearWhatNeedsAPerson()
	})
	w.letCachesCatchUp()
	// Broken overrides and foreign objects stay, and would hold pruning back.
	settle := syncSettings{prune: true, pruneDespiteFailures: true, listTypes: true, deleteNamespaces: true}
	// A cache that lags behind our own writes must not cause more of them.
	w.locked(func() {
		for _, m := range w.members {
			m.faults.watchLag = time.Second
		}
	})
	w.run(w.newSync(settle))
	w.locked(w.auditConverged)
	w.requireNoWrites(settle, "a converged sync")

	w.locked(w.mendAll)
	// This call sees the Job end, and gives it its own TTL back.
	w.letCachesCatchUp()
	w.run(w.newSync(settle))
	w.locked(func() {
		for _, m := range w.members {
			for _, o := range w.habits.objects {
				labelAndScale.do(m, o)
			}
			m.takeSnapshot()
		}
	})
	w.advance(0)
	w.requireNoWrites(settle, "a sync after the members' own changes")
}

func (w *world) letCachesCatchUp() {
	w.advance(maxCacheAge + tick)
	w.locked(func() {
		for _, m := range w.members {
			m.takeSnapshot()
		}
	})
}

// clearWhatNeedsAPerson does by hand what the results tell a user to do.
func (w *world) clearWhatNeedsAPerson() {
	if _, needed := w.input[settings]; needed {
		w.changeWish(team, func(next *wish) { next.clusters, next.brokenIn, next.suspendedIn = memberNames, "", "" })
	}
	for _, m := range w.members {
		for o, wish := range w.input {
			s := m.now(o)
			mayNotBeRecreated := s.kept || wish.keep || !s.ours
			switch {
			case s.live == nil || !wish.writableIn(m):
			case s.foreign && m.cacheKind != noCache:
				// A cache hides it, which costs a refused create in every sync.
				m.act(removeAct, o)
			case !s.foreign && mayNotBeRecreated && o.differsImmutably(s.live, o.render(wish)):
				m.act(removeAct, o)
			}
		}
	}
}

func (w *world) auditConverged() {
	for _, m := range w.members {
		for _, o := range inputObjects {
			s := m.now(o)
			wish, inInput := w.input[o]
			held := inInput && wish.clusters == nil || wish.suspendedIn == m.name
			switch {
			case s.foreign || s.ignored || held:
			case !wish.placedIn(m):
				if s.ours && (o != team || w.input[settings].suspendedIn != m.name) {
					w.violate("%s has not left %s", o, m)
				}
			case wish.brokenIn == m.name, o == job && s.live == nil && m.job.started[wish.revision]:
			case !s.isAt(wish.revision):
				w.violate("%s in %s has not converged on %s: %v", o, m, wish.revision, s.live)
			}
		}
	}
}

func (w *world) requireNoWrites(settings syncSettings, what string) {
	c := w.newSync(settings)
	w.run(c)
	if c.writes > 0 {
		w.locked(func() { w.violate("%s sent %d writes", what, c.writes) })
	}
	w.stopIfViolated()
}

// rollOutEverything checks that the gates do open once nothing is wrong.
func (w *world) rollOutEverything() {
	w.locked(func() {
		for _, o := range w.habits.objects {
			w.setWish(o, wish{revision: w.newRevision(), clusters: memberNames})
			for _, m := range w.members {
				if s := m.now(o); s.foreign || s.ignored {
					m.act(removeAct, o)
				}
			}
		}
		w.clearWhatNeedsAPerson()
	})
	w.letCachesCatchUp()
	report := w.run(w.newSync(syncSettings{waves: []string{"canary", "eu"}, wait: time.Minute, prune: true}))
	w.locked(func() {
		if !report.Done() {
			w.violate("a rollout without faults did not finish")
		}
		w.auditConverged()
		for _, m := range w.members {
			if s := m.now(deployment); s.ours && !s.ignored && s.health != health.Healthy {
				w.violate("the rollout ended before the Deployment in %s was healthy", m)
			}
		}
	})
	w.stopIfViolated()
}
