package holding

import (
	"slices"
	"time"
)

// Budget bounds the removals that no author asked for.
type Budget struct {
	// Limit is for each cluster, within any Window.
	Limit  int
	Window time.Duration
}

// Recent returns the clearances that still count.
func (b Budget) Recent(clearances []Clearance, now time.Time) []Clearance {
	return slices.DeleteFunc(slices.Clone(clearances), func(c Clearance) bool { return now.Sub(time.Unix(c.At, 0)) > b.Window })
}

// Spent adds up each cluster's clearances that still count.
func (b Budget) Spent(clearances []Clearance, now time.Time) map[string]int {
	spent := map[string]int{}
	for _, clearance := range b.Recent(clearances, now) {
		spent[clearance.Cluster] += clearance.Count
	}
	return spent
}

// Judge returns a verdict on each of all the fleet's uncleared removals. Spent has
// each cluster's recent clearances.
//
// A cluster's removals are cleared together or held together, and a hold that is on
// record also catches the later ones. The removals of a FederatedNamespace's objects
// are also counted over all clusters. While they are too many, they stay Placed.
// So do those of an object that goes to no cluster, which count for nothing.
func (b Budget) Judge(removals []Removal, spent map[string]int) []Phase {
	byCluster, byNamespace, isHeld := map[string]int{}, map[string]int{}, map[string]bool{}
	for _, r := range removals {
		isHeld[r.Cluster] = isHeld[r.Cluster] || r.Phase == Held
		if r.WhyUnplaced != "" {
			continue
		}
		byNamespace[r.Namespace]++
		if r.Phase == Placed {
			byCluster[r.Cluster]++
		}
	}
	verdicts := make([]Phase, len(removals))
	for i, r := range removals {
		switch {
		case r.Phase != Placed, r.WhyUnplaced != "":
			verdicts[i] = r.Phase
		case isHeld[r.Cluster] || spent[r.Cluster]+byCluster[r.Cluster] > b.Limit:
			verdicts[i] = Held
		case r.Namespace != "" && byNamespace[r.Namespace] > b.Limit:
			verdicts[i] = Placed
		default:
			verdicts[i] = Leaving
		}
	}
	return verdicts
}
