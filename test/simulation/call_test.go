package simulation_test

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

type verb string

const (
	syncVerb   verb = "Sync"
	plan       verb = "Plan"
	deleteVerb verb = "Delete"
)

// syncSettings are a call's options, in a form that is easy to audit and to print.
type syncSettings struct {
	// only limits the call to one member.
	only string
	// waves has one cluster name for each wave.
	waves []string
	wait  time.Duration

	prune, pruneDespiteFailures bool
	// listTypes finds leftovers also without their records.
	listTypes        bool
	deleteNamespaces bool
	listReads        bool
	// maxRemovals is 0 for the default, which no run reaches.
	maxRemovals int
}

var unsetOption = regexp.MustCompile(`\w+:(false|0|\[\])?( |$)`)

// describe leaves out the options that are not set.
func (s syncSettings) describe() string {
	return unsetOption.ReplaceAllString(strings.Trim(fmt.Sprintf("%+v", s), "{}"), "")
}

// call is one Sync, Plan or Delete, and what the audit has counted of it.
type call struct {
	syncSettings
	verb  verb
	input map[*object]wish
	// killAfterWrites and killAfterRequests say when the process dies: once it has sent that many
	// writes to members, at that many further requests. It lives if the second is 0.
	killAfterWrites, killAfterRequests int

	cancel context.CancelFunc
	// started is the last event before the call.
	started   int
	startedAt time.Time
	// writes includes those that failed.
	writes   int
	removals map[*member]int
	// recreated has the copies that the call deleted in order to create them again.
	recreated map[copyOf]*unstructured.Unstructured
}

type copyOf struct {
	object *object
	member *member
}

// callKey tells the call's requests from those of the caches.
type callKey struct{}

func (w *world) newSync(settings syncSettings) *call {
	return &call{syncSettings: settings, verb: syncVerb, input: maps.Clone(w.input)}
}

// reachesItsEnd counts a request, and reports whether the process dies at it.
func (c *call) reachesItsEnd() bool {
	if c.killAfterRequests == 0 || c.writes < c.killAfterWrites {
		return false
	}
	c.killAfterRequests--
	return c.killAfterRequests == 0
}

func (c *call) visits(m *member) bool { return c.only == "" || c.only == m.name }

func (c *call) waveOf(m *member) int {
	if wave := slices.Index(c.waves, m.name); wave >= 0 {
		return wave
	}
	return len(c.waves)
}

func (c *call) firstWaveIsEmpty() bool {
	return len(c.waves) > 0 && !slices.Contains(memberNames, c.waves[0])
}

func (c *call) options() propagate.SyncOptions {
	opts := propagate.SyncOptions{
		Set: set, Wait: c.wait, Prune: c.prune, PruneDespiteFailures: c.pruneDespiteFailures,
		DeleteNamespacesAndCRDs: c.deleteNamespaces, ListReads: c.listReads,
		AllowEmpty: true,
	}
	if c.only != "" {
		opts.Clusters = []string{c.only}
	}
	for _, name := range c.waves {
		opts.Waves = append(opts.Waves, labels.Set{"name": name}.AsSelector())
	}
	if c.listTypes {
		opts.PruneTypes = allTypes()
	}
	if c.maxRemovals > 0 {
		opts.MaxRemovals = &c.maxRemovals
	}
	return opts
}

func (c *call) send(ctx context.Context, d *propagate.Dispatcher, resources []*federate.Resource) (propagate.Report, error) {
	opts := c.options()
	switch c.verb {
	case plan:
		return d.Plan(ctx, resources, propagate.PlanOptions{SyncOptions: opts, DryRun: true})
	case deleteVerb:
		return d.Delete(ctx, resources, propagate.DeleteOptions{Set: set, Clusters: opts.Clusters})
	}
	return d.Sync(ctx, resources, opts)
}

// run makes a call under audit. If that kills the process, it starts another.
func (w *world) run(c *call) propagate.Report {
	var resources []*federate.Resource
	for _, o := range inputObjects {
		if wish, inInput := c.input[o]; inInput {
			resource, err := o.resource(wish)
			require.NoError(w.t, err)
			resources = append(resources, resource)
		}
	}
	ctx, cancel := context.WithCancel(context.WithValue(w.t.Context(), callKey{}, c))
	defer cancel()
	w.locked(func() {
		c.cancel, c.started, c.startedAt = cancel, w.events, time.Now()
		c.removals, c.recreated = map[*member]int{}, map[copyOf]*unstructured.Unstructured{}
		w.call = c
		w.tell("%s %s", c.verb, c.describe())
		w.forgetWhatTheCallMayUnrecord()
	})

	report, err := c.send(ctx, w.process.dispatcher, resources)
	synctest.Wait()

	var killed bool
	w.locked(func() {
		killed = w.process.dead
		if !killed {
			w.tell("    done: %v; %v", report.Done(), w.summarize(report))
			w.auditReport(report, err)
		}
		w.noteJobs(report)
		w.call = nil
	})
	w.stopIfViolated()
	if killed {
		w.restart()
	}
	return report
}

// summarize counts the results, and returns those that are worth reading.
func (w *world) summarize(report propagate.Report) []string {
	var lines []string
	for _, result := range report.Results {
		outcome := fmt.Sprintf("%s/%s", result.Action, result.Reason)
		if w.call.verb != plan {
			w.reached[outcome]++
		}
		if result.Action != propagate.Unchanged && result.Reason != propagate.ReasonNotSelected {
			lines = append(lines, fmt.Sprintf("%s:%s:%s", result.Cluster, result.Ref.Kind, outcome))
		}
	}
	return lines
}
