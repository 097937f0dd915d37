package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/policy"
)

// Order is what the annotation fedsync.io/after and the hooks ask for in one cluster. The zero value asks for nothing.
type Order struct {
	// After has each object's prerequisites, and Needed is all of those.
	After  map[federate.Ref][]federate.Ref
	Needed sets.Set[federate.Ref]
	// Level is the length of an object's longest chain of prerequisites.
	Level map[federate.Ref]int
	// Outside has the names, as they are written, of the prerequisites that are not among the resources.
	Outside map[federate.Ref][]federate.Ref
}

// ErrUnknownName is in the error of [Resolve] if no object has the name.
var ErrUnknownName = errors.New("is not among the objects that are synced with it")

// OrderIn returns the order of some resources in a cluster. A cycle is an error, and so is an unknown name.
func OrderIn(cluster federate.Cluster, resources []*federate.Resource) (Order, error) {
	return orderIn(cluster, resources, false)
}

// OrderAmongOthers is OrderIn for resources whose prerequisites may be elsewhere.
func OrderAmongOthers(cluster federate.Cluster, resources []*federate.Resource) (Order, error) {
	return orderIn(cluster, resources, true)
}

func orderIn(cluster federate.Cluster, resources []*federate.Resource, allowsOutside bool) (Order, error) {
	if !slices.ContainsFunc(resources, func(r *federate.Resource) bool { return isHook(r) || len(inside.Of(r).After(cluster)) > 0 }) {
		return Order{}, nil
	}
	o := Order{After: map[federate.Ref][]federate.Ref{}, Needed: sets.New[federate.Ref](), Level: map[federate.Ref]int{}}
	o.Outside = map[federate.Ref][]federate.Ref{}
	refs := make([]federate.Ref, len(resources))
	for i, resource := range resources {
		refs[i] = resource.Ref()
	}
	for _, resource := range resources {
		for _, name := range inside.Of(resource).After(cluster) {
			found, err := Resolve(name, resource.Ref(), refs)
			if allowsOutside && errors.Is(err, ErrUnknownName) {
				o.Outside[resource.Ref()] = append(o.Outside[resource.Ref()], name)
				continue
			}
			if err != nil {
				return Order{}, fmt.Errorf("%s: annotation %s: %w", resource.Ref(), policy.After, err)
			}
			o.add(resource.Ref(), found)
		}
	}
	for _, resource := range resources {
		// An object cannot be written before its Namespace or CRD, so it waits along with them.
		namespace := federate.Ref{Kind: kinds.Namespace.Kind, Name: resource.Ref().Namespace}
		crd := federate.Ref{Group: kinds.CRD.Group, Kind: kinds.CRD.Kind, Name: resource.Type().GroupVersionResource().GroupResource().String()}
		for _, container := range []federate.Ref{namespace, crd} {
			if o.Waits(container) {
				o.add(resource.Ref(), container)
			}
		}
	}
	o.addHooks(cluster, resources)
	for _, ref := range refs {
		if err := o.findLevel(ref, nil); err != nil {
			return Order{}, err
		}
	}
	return o, nil
}

// Waits reports whether an object has any prerequisite.
func (o Order) Waits(ref federate.Ref) bool { return len(o.After[ref])+len(o.Outside[ref]) > 0 }

func (o Order) add(ref, prerequisite federate.Ref) {
	o.After[ref] = append(o.After[ref], prerequisite)
	o.Needed.Insert(prerequisite)
}

// Follow has an object wait for another that itself waits for something, unless that would make a cycle.
func (o Order) Follow(ref, other federate.Ref) {
	if !o.Waits(other) || o.waitsFor(other, ref, sets.New[federate.Ref]()) {
		return
	}
	o.add(ref, other)
	clear(o.Level)
	for waiting := range o.After {
		// There is no cycle.
		_ = o.findLevel(waiting, nil)
	}
}

func (o Order) waitsFor(ref, other federate.Ref, visited sets.Set[federate.Ref]) bool {
	visited.Insert(ref)
	return slices.ContainsFunc(o.After[ref], func(prerequisite federate.Ref) bool {
		if visited.Has(prerequisite) {
			return false
		}
		return prerequisite == other || o.waitsFor(prerequisite, other, visited)
	})
}

func (o Order) findLevel(ref federate.Ref, path []string) error {
	if _, isKnown := o.Level[ref]; isKnown {
		return nil
	}
	if i := slices.Index(path, ref.String()); i >= 0 {
		return fmt.Errorf("annotation %s makes a cycle: %s after %s", policy.After, strings.Join(path[i:], " after "), ref)
	}
	level := 0
	for _, prerequisite := range o.After[ref] {
		if err := o.findLevel(prerequisite, append(path, ref.String())); err != nil {
			return err
		}
		level = max(level, o.Level[prerequisite]+1)
	}
	o.Level[ref] = level
	return nil
}

// Resolve finds the object that a name means. Without a namespace, that is one in the
// namespace of from, or one that has none. Without a group, the kind has to be enough.
func Resolve(name, from federate.Ref, among []federate.Ref) (federate.Ref, error) {
	var found []federate.Ref
	for _, ref := range among {
		isBeside := name.Namespace == "" && ref.Namespace == from.Namespace
		inNamespace := ref.Namespace == name.Namespace || isBeside
		inGroup := name.Group == "" || ref.Group == name.Group
		if inNamespace && ref.Name == name.Name && ref.Kind == name.Kind && inGroup {
			if ref.Group == name.Group {
				return ref, nil
			}
			found = append(found, ref)
		}
	}
	switch {
	case len(found) == 0 && len(among) == 1:
		return federate.Ref{}, fmt.Errorf("%s %w: it is synced alone, and so can come after nothing", name, ErrUnknownName)
	case len(found) == 0:
		return federate.Ref{}, fmt.Errorf("%s %w%s", name, ErrUnknownName, Suggest(name, among))
	case len(found) == 1:
		return found[0], nil
	}
	return federate.Ref{}, fmt.Errorf("%s could be %s or %s", name, found[0], found[1])
}

// Suggest returns the end of a message about an unknown name, or nothing.
func Suggest(name federate.Ref, among []federate.Ref) string {
	for _, ref := range among {
		isLikeKind := ref.Kind == name.Kind || strings.EqualFold(ref.Kind, strings.TrimSuffix(name.Kind, "s"))
		if ref.Name == name.Name && isLikeKind {
			return fmt.Sprintf(": did you mean %s?", ref)
		}
	}
	return ""
}

// OrderRemovals gives each removal its Round and its Dependants. A copy goes before those
// that it was written after, as the input or the copy itself says.
func OrderRemovals(all []*Removal) {
	refs := make([]federate.Ref, len(all))
	for i, r := range all {
		// This leaves room for a chain of any length between two stages.
		refs[i] = r.Ref
		r.Round = int(r.Stage) * (len(all) + 1)
	}
	for _, r := range all {
		for _, name := range r.prerequisites() {
			if ref, err := Resolve(federate.Ref(name), r.Ref, refs); err == nil {
				needed := all[slices.Index(refs, ref)]
				needed.Dependants = append(needed.Dependants, r)
			}
		}
	}
	// Copies of different revisions may form a cycle, so the rounds are bounded.
	for range all {
		if !moveDependantsForward(all) {
			return
		}
	}
}

// moveDependantsForward reports whether it has changed a Round. Moving the prerequisite back
// instead could put a custom resource behind its operator. But a Namespace or CRD stays last.
func moveDependantsForward(all []*Removal) (hasMoved bool) {
	for _, needed := range all {
		for _, dependant := range needed.Dependants {
			switch {
			case dependant.Round < needed.Round:
				continue
			case kinds.IsContainer(dependant.Ref.GroupKind()):
				needed.Round = dependant.Round + 1
			default:
				dependant.Round = needed.Round - 1
			}
			hasMoved = true
		}
	}
	return hasMoved
}

func (r *Removal) prerequisites() (names []policy.Name) {
	// What is garbled on a copy orders nothing.
	if r.Rendered != nil {
		names, _ = policy.Prerequisites(r.Rendered.Object)
	}
	if r.Live != nil && len(names) == 0 {
		names, _ = policy.Prerequisites(r.Live.Object)
	}
	return names
}
