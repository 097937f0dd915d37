package simulation_test

import (
	"slices"
	"time"

	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/version"
)

// habits is what stays the same throughout a run. If each run had every object,
// option and fault, something would always be in the way, and no gate would open.
type habits struct {
	objects []*object
	caches  []cacheKind
	waves   []string
	// waits has the values of Wait to draw from.
	waits []time.Duration
}

func (w *world) drawHabits() habits {
	h := habits{
		objects: pick(w,
			inputObjects, inputObjects, []*object{secret, role, deployment}, []*object{job, deployment},
			[]*object{job, secret}, []*object{team, settings}, []*object{team, settings, role},
		),
		caches: pick(w, []cacheKind{noCache}, []cacheKind{informerCache}, []cacheKind{noCache, informerCache, snapshotCache}),
		waves:  pick(w, nil, nil, []string{"canary"}, []string{"canary"}, []string{"canary", "eu"}),
		waits:  pick(w, []time.Duration{0}, []time.Duration{0, 0, 2 * tick}),
	}
	w.tell("habits: %+v", h)
	return h
}

type step func(*world)

// drawSteps returns what a run picks its steps from. A step is there once for each share of the picks.
func (w *world) drawSteps() []step {
	steps := slices.Concat(
		slices.Repeat([]step{(*world).sync}, 14),
		slices.Repeat([]step{locked((*world).edit)}, 3),
		slices.Repeat([]step{locked((*world).memberActs)}, 2),
		[]step{locked((*world).place), locked((*world).leaveInput), locked((*world).mendOne), locked((*world).mendAll), (*world).converge},
	)
	troubles := []step{
		(*world).restart, (*world).syncAndDie, (*world).syncAndDie, (*world).plan, (*world).delete,
		locked((*world).revert), locked((*world).obstruct), locked((*world).evacuate), locked((*world).visitNamespace),
		locked((*world).loseRecords), locked((*world).takeHubDown),
	}
	for _, fault := range memberFaults {
		troubles = append(troubles, locked(func(w *world) {
			m := w.pickMember()
			fault.strike(w, m)
			w.tell("%s: %s", m, fault.name)
		}))
	}
	for range 12 {
		steps = append(steps, pick(w, troubles...))
	}
	return steps
}

func locked(do step) step {
	return func(w *world) { w.locked(func() { do(w) }) }
}

// pickMember prefers the canary, on which most depends.
func (w *world) pickMember() *member { return pick(w, w.members[0], pick(w, w.members...)) }

func (w *world) pickObject() *object { return pick(w, w.habits.objects...) }

func (w *world) drawSettings() syncSettings {
	s := syncSettings{
		only: pick(w, "", "", pick(w, memberNames...)), waves: w.habits.waves, wait: pick(w, w.habits.waits...),
		prune: !w.oneIn(4), pruneDespiteFailures: w.oneIn(8), listTypes: w.oneIn(2), deleteNamespaces: !w.oneIn(4),
		listReads: w.oneIn(3), maxRemovals: pick(w, 0, 0, 1, 2),
	}
	if s.waves != nil && w.oneIn(10) {
		s.waves = []string{"misspelt"}
	}
	return s
}

func (w *world) sync() { w.run(w.newSync(w.drawSettings())) }

func (w *world) syncAndDie() {
	// A call with nothing to write loses nothing by a kill.
	w.locked(w.edit)
	c := w.newSync(w.drawSettings())
	c.killAfterWrites, c.killAfterRequests = w.random.IntN(4), 1+w.random.IntN(4)
	w.run(c)
}

func (w *world) plan() {
	c := w.newSync(w.drawSettings())
	c.verb = plan
	w.run(c)
}

func (w *world) delete() {
	o := w.pickObject()
	doomed, inInput := w.input[o]
	if !inInput {
		doomed = wish{revision: "AAAA"}
	}
	w.locked(func() {
		delete(w.input, o)
		w.tell("%s is to be deleted", o)
	})
	w.run(&call{verb: deleteVerb, input: map[*object]wish{o: doomed}})
}

func (w *world) setWish(o *object, next wish) {
	if current, inInput := w.input[o]; inInput {
		w.previous[o] = current
	}
	w.input[o] = next
	w.tell("input of %s: %+v", o, next)
}

// changeWish edits an object's wish. One that has left the input comes back.
func (w *world) changeWish(o *object, change func(*wish)) {
	next, inInput := w.input[o]
	if !inInput {
		next = wish{revision: w.newRevision(), clusters: memberNames}
	}
	change(&next)
	w.setWish(o, next)
}

func (w *world) edit() {
	o := w.pickObject()
	w.changeWish(o, func(next *wish) {
		*next = wish{revision: w.newRevision(), selector: pick(w, next.selector, pick(w, "a", "b", "c")), keep: w.oneIn(8), clusters: next.clusters}
		if next.clusters == nil || w.oneIn(2) {
			next.clusters = memberNames
		}
	})
}

func (w *world) revert() {
	o := w.pickObject()
	if previous, edited := w.previous[o]; edited {
		w.setWish(o, previous)
	}
}

func (w *world) place() {
	w.changeWish(w.pickObject(), func(next *wish) { next.clusters = some(w, memberNames) })
}

// evacuate deselects one member for everything, as a mistyped label would.
func (w *world) evacuate() {
	m := w.pickMember()
	for _, o := range w.habits.objects {
		w.changeWish(o, func(next *wish) {
			next.clusters = slices.DeleteFunc(slices.Clone(memberNames), func(name string) bool { return name == m.name })
		})
	}
}

func (w *world) obstruct() {
	name := w.pickMember().name
	w.changeWish(w.pickObject(), pick(w,
		func(next *wish) { next.clusters = nil },
		func(next *wish) { next.brokenIn = name },
		func(next *wish) { next.suspendedIn = name },
	))
}

// leaveInput often comes with an edit of another object, as a rename does.
func (w *world) leaveInput() {
	if w.oneIn(2) {
		w.edit()
	}
	leaving := []*object{w.pickObject()}
	if leaving[0] == team && !w.oneIn(4) {
		leaving = append(leaving, settings)
	}
	for _, o := range leaving {
		delete(w.input, o)
		w.tell("%s leaves the input", o)
	}
}

func (w *world) memberActs() { w.pickMember().act(pick(w, memberActs...), w.pickObject()) }

// visitNamespace puts someone else's object into our Namespace.
func (w *world) visitNamespace() {
	m := w.pickMember()
	for _, act := range pick(w, []*memberAct{localObject}, []*memberAct{localObject, keep}, []*memberAct{localObject, ignore}, []*memberAct{rivalsCopy}, []*memberAct{otherSetsCopy}) {
		m.act(act, guest)
	}
}

func (w *world) loseRecords() {
	w.records = version.NewMemory()
	for _, m := range w.members {
		clear(m.onRecord)
		m.job.onRecord = ""
	}
	w.tell("the records are lost")
}

func (w *world) takeHubDown() {
	w.hubDown = true
	w.tell("the hub is down")
}

func (w *world) mendOne() {
	m := w.pickMember()
	m.mend()
	m.takeSnapshot()
	w.tell("%s is mended", m)
}

func (w *world) mendAll() {
	w.hubDown = false
	for _, m := range w.members {
		m.mend()
		m.takeSnapshot()
		for _, o := range allObjects {
			m.dropFinalizers(o)
		}
	}
	w.tell("all is mended")
}

var memberFaults = []struct {
	name   string
	strike func(*world, *member)
}{
	{"goes down", func(_ *world, m *member) {
		m.faults.frozen = false
		m.cluster.TakeDown()
	}},
	{"freezes", func(_ *world, m *member) {
		m.faults.frozen = true
		m.cluster.Freeze()
	}},
	{"is rebuilt", func(_ *world, m *member) { m.rebuild() }},
	{"workloads fail", func(_ *world, m *member) { m.faults.outcome = health.Failed }},
	{"workloads hang", func(_ *world, m *member) { m.faults.outcome = health.Progressing }},
	{"the Deployment fails", func(_ *world, m *member) {
		m.faults.outcome = health.Failed
		if m.now(deployment).live != nil {
			m.finish(deployment, health.Failed)
		}
	}},
	{"the Job vanishes", func(_ *world, m *member) { m.remove(job) }},
	{"a policy denies updates", func(_ *world, m *member) { m.faults.changeFreeze = true }},
	{"a webhook denies an object", func(w *world, m *member) { m.faults.refused = w.pickObject() }},
	{"an object cannot be read", func(w *world, m *member) { m.faults.unreadable = w.pickObject() }},
	{"lists are forbidden", func(_ *world, m *member) { m.faults.listsForbidden = true }},
	{"watches lag", func(_ *world, m *member) { m.faults.watchLag = 4 * time.Second }},
	{"watches stall", func(_ *world, m *member) { m.faults.watchLag = time.Hour }},
	{"the next reply is lost", func(_ *world, m *member) { m.faults.loseReply = true }},
	{"someone acts just before the next write", func(w *world, m *member) { m.faults.race = pick(w, memberActs...) }},
}
