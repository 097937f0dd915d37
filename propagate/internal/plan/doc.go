// Package plan decides what each cluster does next. It is pure: it makes no request, starts
// no goroutine, and is told the time. A [Planner] is not safe for concurrent use.
//
// [New] lays one revision out over the members: the picks, the next state, and a task for each
// copy. After [Planner.Start], a driver repeats three calls:
//
//	Next      the work that is due in one cluster (next.go)
//	Observe   what came of that work (observe.go)
//	TakeNews  the clusters that may have work now, and what else has changed
//
// Nothing is woken by hand. A task is due if its state and its gate (gate.go) say so, and
// Next may be called at any time. A rollout (rollout.go) keeps counts for each wave, so an
// observation costs the same in a fleet of any size.
package plan
