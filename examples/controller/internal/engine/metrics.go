package engine

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fedsync/fedsync/examples/controller/internal/members"
)

type metrics struct {
	results            *prometheus.CounterVec
	steps, propagation *prometheus.HistogramVec

	ready, laneDepth, hubDepth, held, orphaned *prometheus.Desc

	mu     sync.Mutex
	phases map[string]members.Phase
}

func newMetrics() metrics {
	cluster := []string{"cluster"}
	histogram := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.002, 3, 11)}, cluster)
	}
	return metrics{
		results: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "fedsync_results_total", Help: "Steps for one object in one member, by what came of them.",
		}, []string{"cluster", "action", "reason"}),
		steps:       histogram("fedsync_step_duration_seconds", "Time taken by one step."),
		propagation: histogram("fedsync_propagation_latency_seconds", "Time from loading a change to writing it to a member."),
		ready:       prometheus.NewDesc("fedsync_cluster_ready", "Whether a member answers its probes, and is no duplicate.", cluster, nil),
		laneDepth:   prometheus.NewDesc("fedsync_cluster_queue_depth", "Objects waiting for a member's workers.", cluster, nil),
		hubDepth:    prometheus.NewDesc("fedsync_hub_queue_depth", "Objects waiting to be planned, or reported on.", []string{"queue"}, nil),
		held:        prometheus.NewDesc("fedsync_held_removals", "Copies whose removal awaits confirmation.", cluster, nil),
		orphaned:    prometheus.NewDesc("fedsync_orphaned_copies", "Copies with no federated object.", cluster, nil),
	}
}

// setMembers logs the members whose phase has changed, and drops the series of those that have left.
func (m *metrics) setMembers(ctx context.Context, all []members.Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	phases := map[string]members.Phase{}
	for _, member := range all {
		phases[member.Name] = member.Phase
		if m.phases[member.Name] != member.Phase {
			logr.FromContextOrDiscard(ctx).Info("A member's state has changed", "cluster", member.Name, "state", member.Phase, "detail", member.Message)
		}
	}
	for name := range m.phases {
		if phases[name] == "" {
			gone := prometheus.Labels{"cluster": name}
			m.results.DeletePartialMatch(gone)
			m.steps.Delete(gone)
			m.propagation.Delete(gone)
		}
	}
	m.phases = phases
}

// Describe implements prometheus.Collector.
func (e *Engine) Describe(descs chan<- *prometheus.Desc) {
	m := &e.metrics
	m.results.Describe(descs)
	m.steps.Describe(descs)
	m.propagation.Describe(descs)
	for _, desc := range []*prometheus.Desc{m.ready, m.laneDepth, m.hubDepth, m.held, m.orphaned} {
		descs <- desc
	}
}

// Collect implements prometheus.Collector.
func (e *Engine) Collect(samples chan<- prometheus.Metric) {
	m := &e.metrics
	m.results.Collect(samples)
	m.steps.Collect(samples)
	m.propagation.Collect(samples)
	gauge := func(desc *prometheus.Desc, label string, value int) {
		samples <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), label)
	}
	gauge(m.hubDepth, "plan", e.plans.Len())
	gauge(m.hubDepth, "report", e.reports.Len())

	m.mu.Lock()
	phases := m.phases
	m.mu.Unlock()
	for name, phase := range phases {
		ready := 0
		if phase == members.Ready {
			ready = 1
		}
		gauge(m.ready, name, ready)
	}
	if fleet := e.fleet.Load(); fleet != nil {
		held, orphaned := e.guard.Held(), e.orphans.countByCluster()
		for name, lane := range fleet.lanes {
			gauge(m.laneDepth, name, lane.queue.Len())
			gauge(m.held, name, held[name])
			gauge(m.orphaned, name, orphaned[name])
		}
	}
}
