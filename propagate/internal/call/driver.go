package call

import (
	"context"
	"time"

	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/plan"
	"github.com/fedsync/fedsync/propagate/internal/work"
	"github.com/fedsync/fedsync/version"
)

// Driver runs the steps of a planner that has been started and does not retry, side by side in all clusters.
type Driver struct {
	Planner *plan.Planner
	// Visit is called once for each cluster, before its first step.
	Visit    func(cluster string) *engine.Visit
	OnResult func(work.Result)
	// OnProgress may be nil, and so may Recorded unless the planner searches.
	OnProgress func(plan.Progress)
	Recorded   func() []version.Record
	// Ask may be nil unless the planner has a gate. It is called concurrently.
	Ask func(context.Context, plan.Question) plan.Answer

	clusters map[string]*visited
	// events has the steps that have ended, and the timers that have run out.
	events chan event
	// pending counts the events that are still to come.
	pending int
}

// visited is what the driver has of one cluster.
type visited struct {
	*engine.Visit
	isRunning bool
	// timer is nil unless the cluster waits for a time.
	timer *time.Timer
}

type event struct {
	cluster string
	// report is nil for a timer, and for the gate's answer.
	report *work.Report
	// question is nil unless this is that answer.
	question *plan.Question
	answer   plan.Answer
}

// Run returns once nothing is left to do. If ctx ends, the steps that remain fail at once.
func (d *Driver) Run(ctx context.Context) {
	d.clusters = map[string]*visited{}
	d.events = make(chan event)
	cancelled := ctx.Done()
	for {
		d.followNews(ctx)
		alarm := d.Planner.Alarm()
		if d.pending == 0 && alarm.IsZero() {
			hasMore := d.Planner.Proceed(time.Now())
			d.followNews(ctx)
			if !hasMore {
				return
			}
			continue
		}

		select {
		case e := <-d.events:
			// A step that was cancelled must find the planner interrupted.
			if cancelled != nil && ctx.Err() != nil {
				cancelled = nil
				d.Planner.Interrupt(member.Cancelled(ctx), time.Now())
			}
			d.handle(ctx, e)
		case <-after(alarm):
			d.Planner.Tick(time.Now())
		case <-cancelled:
			cancelled = nil
			d.Planner.Interrupt(member.Cancelled(ctx), time.Now())
		}
	}
}

// after returns a channel that is ready at a time, or never if that is zero.
func after(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	// Under synctest, timers that are due at once crash the race detector if two run side by side.
	return time.After(max(time.Until(at), time.Nanosecond))
}

func (d *Driver) handle(ctx context.Context, e event) {
	d.pending--
	if e.question != nil {
		d.Planner.Answer(*e.question, e.answer, time.Now())
		return
	}
	if e.report == nil {
		d.advance(ctx, e.cluster)
		return
	}
	d.clusters[e.cluster].isRunning = false
	d.Planner.Observe(e.cluster, e.report, time.Now())
}

// followNews passes the planner's news on, and starts the steps that are due. Those may bring more.
func (d *Driver) followNews(ctx context.Context) {
	for {
		news := d.Planner.TakeNews()
		for _, result := range news.Results {
			d.OnResult(result)
		}
		for _, progress := range news.Progress {
			if d.OnProgress != nil && progress != (plan.Progress{}) {
				d.OnProgress(progress)
			}
		}
		for _, question := range news.Questions {
			d.pending++
			go func() { d.events <- event{question: &question, answer: d.Ask(ctx, question)} }()
		}
		if len(news.Ready) == 0 {
			return
		}
		for _, name := range news.Ready {
			d.advance(ctx, name)
		}
	}
}

// advance starts a cluster's next step, or sets its timer.
func (d *Driver) advance(ctx context.Context, name string) {
	c := d.clusters[name]
	if c == nil {
		c = &visited{}
		d.clusters[name] = c
	}
	if c.timer != nil && c.timer.Stop() {
		d.pending--
	}
	c.timer = nil
	if c.isRunning {
		return
	}

	w, again := d.Planner.Next(name, time.Now())
	switch {
	case w != nil:
		if c.Visit == nil {
			c.Visit = d.Visit(name)
		}
		c.isRunning = true
		d.pending++
		go d.apply(ctx, c.Visit, w)
	case !again.IsZero():
		d.pending++
		c.timer = time.AfterFunc(max(time.Until(again), time.Nanosecond), func() { d.events <- event{cluster: name} })
	}
}

func (d *Driver) apply(ctx context.Context, visit *engine.Visit, w *work.Work) {
	if w.Op == work.Search {
		w.Recorded = d.Recorded()
	}
	report := engine.Apply(ctx, visit, w)
	d.events <- event{cluster: w.Cluster.Name, report: &report}
}
