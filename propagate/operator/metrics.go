package operator

import (
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/fedsync/fedsync/propagate/fleet"
)

var (
	results = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "fedsync_operator_results_total", Help: "What became of the copies that were looked at.",
	}, []string{"operator", "cluster", "action"})
	stepSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "fedsync_operator_step_seconds", Help: "How long one piece of a bundle's work in one member took.",
	}, []string{"operator"})
	memberReady = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "fedsync_operator_member_ready", Help: "Whether a member is ready.",
	}, []string{"operator", "cluster"})
)

var registerMetrics = sync.OnceValue(func() error {
	return errors.Join(metrics.Registry.Register(results), metrics.Registry.Register(stepSeconds), metrics.Registry.Register(memberReady))
})

// addMetrics comes before the user's own callbacks.
func (l *loop[T]) addMetrics(opts *fleet.Options) {
	opts.Observe = func(step fleet.Step) {
		stepSeconds.WithLabelValues(l.Name).Observe(step.Duration.Seconds())
		for _, result := range step.Results {
			results.WithLabelValues(l.Name, step.Cluster, string(result.Action)).Inc()
		}
		if l.Fleet.Observe != nil {
			l.Fleet.Observe(step)
		}
	}
	known := map[string]bool{}
	opts.OnMembers = func() {
		departed := known
		known = map[string]bool{}
		for _, member := range l.fleet.Members() {
			known[member.Name] = true
			delete(departed, member.Name)
			ready := 0.0
			if member.State == fleet.MemberReady {
				ready = 1
			}
			memberReady.WithLabelValues(l.Name, member.Name).Set(ready)
		}
		for name := range departed {
			memberReady.DeleteLabelValues(l.Name, name)
			results.DeletePartialMatch(prometheus.Labels{"operator": l.Name, "cluster": name})
		}
		if l.Fleet.OnMembers != nil {
			l.Fleet.OnMembers()
		}
	}
}
