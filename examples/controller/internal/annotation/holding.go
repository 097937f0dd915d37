package annotation

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
)

// Holding says where a federated object's copies may be. It is stored before
// the writes that it describes, which is what makes a crash harmless.
type Holding struct {
	// Clusters may hold a copy.
	Clusters []string `json:"clusters"`
	// Leaving are those of Clusters whose copy is cleared for removal.
	Leaving []string `json:"leaving,omitempty"`
	// Found are those of Clusters that are listed only because a copy was seen
	// there. Such a cluster may be another member under a second name, and its
	// copies turn up one by one, so no count can clear them for removal.
	Found []string `json:"found,omitempty"`
	// Placement is a digest of the object's own placement. It tells an author's
	// edit from a change of a cluster or namespace.
	Placement string `json:"placement,omitempty"`
}

// HoldingOf returns obj's holding, and whether it was stored. If not, as on an
// object of KubeFed's, the clusters are those in its status.
func HoldingOf(obj *unstructured.Unstructured) (holding Holding, stored bool) {
	if json.Unmarshal([]byte(obj.GetAnnotations()[Clusters]), &holding) == nil && holding.Clusters != nil {
		return holding, true
	}
	names := sets.New[string]()
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "clusters")
	entries, _ := field.([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if name, ok := fields["name"].(string); ok {
			names.Insert(name)
		}
	}
	return Holding{Clusters: sets.List(names)}, false
}

// String returns the annotation's value.
func (h Holding) String() string {
	value, _ := json.Marshal(h) // Strings always encode.
	return string(value)
}

// Has reports whether a cluster may hold a copy.
func (h Holding) Has(cluster string) bool { return slices.Contains(h.Clusters, cluster) }

// Facts is what a holding is brought up to date with.
type Facts struct {
	// Decisions has an entry for each registered cluster.
	Decisions map[string]federate.Decision
	// Placement is the present digest.
	Placement string
	// Sighted are deselected clusters where a copy was seen, and Gone those
	// where the server said that there is none.
	Sighted, Gone sets.Set[string]
	// Approved are the clusters whose removal the guard allows.
	Approved sets.Set[string]
}

// Next returns the holding that the facts call for, and the sorted clusters
// whose removal needs the guard's approval. A cluster that is no longer
// registered stays listed, in case it comes back.
func (h Holding) Next(facts Facts) (next Holding, unapproved []string) {
	clusters, leaving, found := sets.New(h.Clusters...), sets.New(h.Leaving...), sets.New(h.Found...)
	edited := h.Placement != "" && h.Placement != facts.Placement
	for name, decision := range facts.Decisions {
		switch {
		case decision == federate.Place:
			clusters.Insert(name)
			leaving.Delete(name)
			found.Delete(name)
		case decision == federate.Hold:
			leaving.Delete(name)
		case facts.Gone.Has(name) || !clusters.Has(name) && !facts.Sighted.Has(name):
			clusters.Delete(name)
			leaving.Delete(name)
			found.Delete(name)
		case !clusters.Has(name):
			clusters.Insert(name)
			found.Insert(name)
			unapproved = append(unapproved, name)
		case edited && !found.Has(name) || leaving.Has(name) || facts.Approved.Has(name):
			leaving.Insert(name)
		default:
			unapproved = append(unapproved, name)
		}
	}
	slices.Sort(unapproved)
	return Holding{Clusters: sets.List(clusters), Leaving: sets.List(leaving), Found: sets.List(found), Placement: facts.Placement}, unapproved
}
