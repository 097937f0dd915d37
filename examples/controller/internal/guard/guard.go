// Package guard holds back the removals of a cluster or namespace change that
// would take too many copies at once. All that it knows follows from the hub's
// objects, so a restart changes nothing.
package guard

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/federate"
)

// Removal is a copy that is deselected, though its object's placement has not been edited.
type Removal struct {
	Object  hub.Key
	Cluster string
	// Found is set for a copy that the controller did not put there, by its own list.
	Found bool
}

// Verdict is the guard's answer for the clusters of one object.
type Verdict struct{ Approved, Held sets.Set[string] }

// Census returns the removals that await approval.
func Census(objects []*hub.Inputs, fleet []federate.Cluster) []Removal {
	var removals []Removal
	for _, in := range objects {
		resource, err := in.Load()
		if err != nil || in.Deleting() {
			continue
		}
		holding, _ := annotation.HoldingOf(in.Object)
		_, unapproved := holding.Next(in.Facts(resource, fleet))
		for _, cluster := range unapproved {
			removals = append(removals, Removal{Object: in.Key(), Cluster: cluster, Found: slices.Contains(holding.Found, cluster)})
		}
	}
	return removals
}

// Judge holds a removal if its cluster or its namespace has more than limit of
// them, or if the copy was only found, unless the confirmation lists the cluster.
func Judge(removals []Removal, limit int, confirmation string) map[hub.Key]Verdict {
	byCluster, byNamespace := map[string]int{}, map[string]int{}
	for _, removal := range removals {
		byCluster[removal.Cluster]++
		if removal.Object.Namespace != "" {
			byNamespace[removal.Object.Namespace]++
		}
	}
	verdicts := map[hub.Key]Verdict{}
	for _, removal := range removals {
		verdict, ok := verdicts[removal.Object]
		if !ok {
			verdict = Verdict{Approved: sets.New[string](), Held: sets.New[string]()}
			verdicts[removal.Object] = verdict
		}
		tooMany := max(byCluster[removal.Cluster], byNamespace[removal.Object.Namespace]) > limit
		if (tooMany || removal.Found) && !annotation.Lists(confirmation, removal.Cluster) {
			verdict.Held.Insert(removal.Cluster)
		} else {
			verdict.Approved.Insert(removal.Cluster)
		}
	}
	return verdicts
}

// Options configures a [Guard].
type Options struct {
	Limit int
	// Annotation is the key of the confirmation, on the namespace Namespace.
	Annotation, Namespace string
}

// Guard keeps the verdicts of the latest review.
type Guard struct {
	store *hub.Store
	opts  Options

	mu       sync.Mutex
	verdicts map[hub.Key]Verdict
	held     map[string]int
}

// New returns a guard that has approved nothing.
func New(store *hub.Store, opts Options) *Guard { return &Guard{store: store, opts: opts} }

// Verdict returns the verdict on an object, which is empty if it has no removals.
func (g *Guard) Verdict(key hub.Key) Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.verdicts[key]
}

// Held returns the number of held removals by cluster.
func (g *Guard) Held() map[string]int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.held)
}

// Confirmed reports whether there is a confirmation for a review to act on.
func (g *Guard) Confirmed() bool {
	system := g.store.SystemNamespace()
	return system != nil && system.GetAnnotations()[g.opts.Annotation] != ""
}

// Review judges all removals against one view of the fleet, and calls revisit
// for each object that has something to do about the result. It removes a
// confirmation that is used up, lest it cover the next accident.
func (g *Guard) Review(ctx context.Context, fleet []federate.Cluster, revisit func(hub.Key)) error {
	objects, err := g.store.All()
	if err != nil {
		return err
	}
	var confirmation string
	system := g.store.SystemNamespace()
	if system != nil {
		confirmation = system.GetAnnotations()[g.opts.Annotation]
	}
	removals := Census(objects, fleet)
	verdicts, held := Judge(removals, g.opts.Limit, confirmation), map[string]int{}
	for _, verdict := range verdicts {
		for cluster := range verdict.Held {
			held[cluster]++
		}
	}

	g.mu.Lock()
	before, heldBefore := g.verdicts, g.held
	g.verdicts, g.held = verdicts, held
	g.mu.Unlock()

	for cluster, count := range held {
		if count != heldBefore[cluster] {
			logr.FromContextOrDiscard(ctx).Info("Holding removals", "cluster", cluster, "copies", count, "advice", g.Advice(cluster))
		}
	}
	for key, verdict := range verdicts {
		if len(verdict.Approved) > 0 || !verdict.Held.Equal(before[key].Held) {
			revisit(key)
		}
	}
	if confirmation == "" || slices.ContainsFunc(removals, func(r Removal) bool { return annotation.Lists(confirmation, r.Cluster) }) {
		return nil
	}
	return g.store.ClearAnnotation(ctx, system, g.opts.Annotation)
}

// Advice says why a removal from a cluster is held, and how to confirm it. It
// has no count, which would rewrite every held status whenever it changed.
func (g *Guard) Advice(cluster string) string {
	return fmt.Sprintf("a cluster or namespace change would remove more than %d copies, or this copy was never placed here; mend the cause, or confirm with: kubectl annotate --overwrite namespace %s %s",
		g.opts.Limit, g.opts.Namespace, shellQuote(g.opts.Annotation+"="+cluster))
}

var shellSafe = regexp.MustCompile(`^[\w./=:@-]+$`)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
