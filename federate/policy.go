package federate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
)

var policyKind = schema.GroupKind{Group: "fedsync.io", Kind: "FleetPolicy"}

const policyVersion = "v1alpha1"

// Policy places and overrides objects without a change to their manifests. In a file it
// is a FleetPolicy. Policies apply in order of name, before an object's own overrides.
type Policy struct {
	Name string
	// Objects selects what matches any entry. Nil means all.
	Objects []ObjectSelector
	// Placement is for the selected objects that state none, and beats Options.Placement.
	// Two policies must not place one object.
	Placement Placement
	// Overrides are as in a Spec, but the variables in their values are always expanded.
	Overrides []Override
}

// ObjectSelector selects the objects that match all of its fields that are set. A
// federated object is selected as its copies would be.
type ObjectSelector struct {
	// Fields may be added, so this forbids == and literals without field names.
	_ [0]func()

	// Group is nil for any group, and empty for the core group.
	Group     *string `json:"group,omitempty"`
	Kind      string  `json:"kind,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Name      string  `json:"name,omitempty"`
	// LabelSelector sees the template's labels, before any override.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
}

func (s ObjectSelector) selects(r *Resource, matcher labels.Selector) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return (s.Group == nil || *s.Group == r.ref.Group) && is(s.Kind, r.ref.Kind) && is(s.Namespace, r.ref.Namespace) && is(s.Name, r.ref.Name) &&
		(s.LabelSelector == nil || matcher.Matches(labels.Set((&unstructured.Unstructured{Object: r.body.Unpack()}).GetLabels())))
}

// fleetPolicy is a Policy that has been checked.
type fleetPolicy struct {
	Policy
	// source is the object that it was read from. It is zero for one from the options.
	source input
	// matchers has the label selector of each of Objects.
	matchers  []labels.Selector
	overrides []override
	// placed are the resources that have got their placement from it.
	placed []*Resource
}

func policyName(name string) string { return fmt.Sprintf("%s %q", policyKind.Kind, name) }

func parsePolicy(obj *unstructured.Unstructured) (Policy, error) {
	if obj.GroupVersionKind().Version != policyVersion {
		return Policy{}, fmt.Errorf("the apiVersion must be %s/%s", policyKind.Group, policyVersion)
	}
	if key := unknownTopField(obj.Object); key != "" {
		return Policy{}, fmt.Errorf("unknown field %q: it goes under spec", key)
	}
	var format struct {
		Objects   []ObjectSelector `json:"objects"`
		Placement *placementFormat `json:"placement"`
		Overrides []Override       `json:"overrides"`
	}
	spec := tree.Map(obj.Object, "spec")
	if err := decodeStrictly(spec, &format); err != nil {
		return Policy{}, err
	}
	if err := checkSelectsOnPurpose(spec); err != nil {
		return Policy{}, err
	}
	placement, err := format.Placement.parse()
	if err == nil && format.Placement != nil && placement.isZero() {
		err = errors.New("spec.placement needs clusters or a clusterSelector")
	}
	return Policy{Name: obj.GetName(), Objects: format.Objects, Placement: placement, Overrides: format.Overrides}, err
}

// checkSelectsOnPurpose refuses what an empty template variable or a commented-out line
// leaves, since it would select more objects than were meant.
func checkSelectsOnPurpose(spec map[string]any) error {
	if objects, isNamed := spec["objects"]; isNamed && objects == nil {
		return errors.New("spec.objects is empty: leave it out to select all objects")
	}
	for i, item := range tree.List(spec, "objects") {
		entry, _ := item.(map[string]any)
		if len(entry) == 0 {
			return fmt.Errorf("spec.objects[%d] is empty: leave spec.objects out to select all objects", i)
		}
		for _, key := range slices.Sorted(maps.Keys(entry)) {
			if entry[key] == nil || entry[key] == "" && key != "group" {
				return fmt.Errorf("spec.objects[%d].%s is empty: give it a value, or leave it out", i, key)
			}
		}
	}
	return nil
}

func compilePolicy(in Policy) (*fleetPolicy, error) {
	switch {
	case in.Name == "":
		return nil, errors.New("needs a name")
	case in.Placement.err != nil:
		return nil, in.Placement.err
	case in.Placement.isZero() && len(in.Overrides) == 0:
		return nil, errors.New("needs a placement or overrides")
	}
	p := &fleetPolicy{Policy: in}
	for i, selector := range in.Objects {
		matcher, err := metav1.LabelSelectorAsSelector(selector.LabelSelector)
		if err != nil {
			return nil, fmt.Errorf("objects[%d].labelSelector: %w", i, err)
		}
		p.matchers = append(p.matchers, matcher)
	}
	for i, entry := range in.Overrides {
		o, err := compileOverride(entry, i)
		if err == nil {
			err = o.findPatchVariables()
		}
		if err != nil {
			return nil, err
		}
		if j := slices.IndexFunc(o.Patches, func(patch Patch) bool { return patch.Value == nil && patch.Op != "remove" }); j >= 0 {
			return nil, fmt.Errorf("%s has no value: to take a field away, use op: remove", o.patchName(j))
		}
		o.policy = in.Name
		p.overrides = append(p.overrides, o)
	}
	return p, nil
}

// addPolicy keeps the policies in order of name.
func (l *loader) addPolicy(in Policy, source input) error {
	p, err := compilePolicy(in)
	if err != nil {
		return err
	}
	at, isTaken := slices.BinarySearchFunc(l.policies, p, func(a, b *fleetPolicy) int { return cmp.Compare(a.Name, b.Name) })
	if isTaken {
		return errors.New("another policy has the same name")
	}
	p.source, l.policies = source, slices.Insert(l.policies, at, p)
	return nil
}

func (l *loader) readPolicy(in input) error {
	if l.opts.IdentityOnly {
		return nil
	}
	parsed, err := parsePolicy(in.Unstructured)
	if err != nil {
		return err
	}
	return l.addPolicy(parsed, in)
}

func (p *fleetPolicy) selects(r *Resource) bool {
	for i, selector := range p.Objects {
		if selector.selects(r, p.matchers[i]) {
			return true
		}
	}
	return p.Objects == nil
}

// applyPolicies completes a resource with the policies that select it.
func (l *loader) applyPolicies(r *Resource) error {
	if l.opts.IdentityOnly {
		return nil
	}
	own, placedBy := r.overrides, ""
	r.overrides = nil
	for _, p := range l.policies {
		if !p.selects(r) {
			continue
		}
		for _, o := range p.overrides {
			if err := r.addOverride(o); err != nil {
				return err
			}
		}
		switch {
		case p.Placement.isZero() || r.statesPlacement:
		case placedBy != "":
			return fmt.Errorf("%s and %s both place it: narrow one of them", policyName(placedBy), policyName(p.Name))
		default:
			r.spec.Placement = p.Placement
			placedBy = p.Name
			p.placed = append(p.placed, r)
		}
	}
	r.overrides = append(r.overrides, own...)
	r.expandsByDefault = l.opts.Expand
	r.notes = append(r.notes, idleImages(own, []*Resource{r})...)
	r.notes = append(r.notes, r.unmirroredImages()...)
	return r.findVariables()
}

// groupPicks keeps the objects together that a policy picks for. The group's name has a
// namespace, so that two applications whose policies have one name do not wait for each other.
func (p *fleetPolicy) groupPicks() {
	if pick := p.Placement.pick; pick.Count == 0 || pick.Group != "" || pick.Separately {
		return
	}
	var first string
	for _, r := range p.placed {
		if namespace := r.ref.Namespace; namespace != "" {
			first = min(cmp.Or(first, namespace), namespace)
		}
	}
	for _, r := range p.placed {
		r.spec.Placement.pick.Group = path.Join(first, p.Name)
	}
}

// checkUse refuses a policy that selects nothing, and notes the parts of it that have no effect.
func (p *fleetPolicy) checkUse(resources []*Resource) error {
	selected := slices.DeleteFunc(slices.Clone(resources), func(r *Resource) bool { return !p.selects(r) })
	if len(selected) == 0 {
		return errors.New("spec.objects selects no object in the input")
	}
	notes := idleImages(p.overrides, selected)
	for i, selector := range p.Objects {
		if !slices.ContainsFunc(selected, func(r *Resource) bool { return selector.selects(r, p.matchers[i]) }) {
			notes = append(notes, fmt.Sprintf("%s: objects[%d] selects no object", policyName(p.Name), i))
		}
	}
	if p.source.Unstructured != nil && p.source.GetNamespace() != "" {
		notes = append(notes, policyName(p.Name)+": its own namespace has no effect; to select by namespace, use spec.objects")
	}
	selected[0].notes = append(selected[0].notes, notes...)
	return nil
}

// idleImages returns a note for each entry that matches no image of some resources.
func idleImages(overrides []override, resources []*Resource) (notes []string) {
	for _, o := range overrides {
		for i, entry := range o.Images {
			if !slices.ContainsFunc(resources, entry.mayMatch) {
				notes = append(notes, o.imageName(i)+" matches no image in a template")
			}
		}
	}
	return notes
}
