// Package engine carries out one step in one cluster: [Apply] takes work, makes the requests,
// and returns what it has seen. It knows no other cluster. The rules for one object are in
// package decide, and what comes next is up to package plan.
//
// One write goes from apply.go through place.go to write.go, and there to the cluster.
package engine
