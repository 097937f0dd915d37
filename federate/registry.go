package federate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// registry resolves kinds to types for one call.
type registry struct {
	// custom holds the types from the options and the input.
	custom map[schema.GroupKind]Type
	// registered holds the kinds from Options.Types, which the input cannot replace.
	registered sets.Set[schema.GroupKind]
	// tied maps each explicitly named federated kind to its target kind.
	tied     map[schema.GroupKind]schema.GroupKind
	disabled sets.Set[schema.GroupKind]
	mapper   meta.RESTMapper
}

func newRegistry(opts Options) (*registry, error) {
	r := &registry{
		custom:     map[schema.GroupKind]Type{},
		registered: sets.New[schema.GroupKind](),
		tied:       map[schema.GroupKind]schema.GroupKind{},
		disabled:   sets.New[schema.GroupKind](),
		mapper:     opts.Mapper,
	}
	for _, typ := range opts.Types {
		if err := r.add(typ); err != nil {
			return nil, err
		}
		r.registered.Insert(typ.GroupKind())
	}
	return r, nil
}

func (r *registry) add(typ Type) error {
	if err := typ.check(); err != nil {
		return err
	}
	gk := typ.GroupKind()
	if !typ.Federated.Empty() {
		if other, taken := r.tied[typ.Federated]; taken && other != gk {
			return fmt.Errorf("%s cannot describe both %s and %s: give one of them another federated group", typ.Federated, other, gk)
		}
		r.tied[typ.Federated] = gk
	}
	// A CRD does not replace a FederatedTypeConfig, in whichever order they come.
	if !r.registered.Has(gk) && (r.custom[gk].Federated.Empty() || !typ.Federated.Empty()) {
		r.custom[gk] = typ
	}
	return nil
}

// learn registers the type that obj defines, if it defines one.
func (r *registry) learn(obj *unstructured.Unstructured) error {
	gk := obj.GroupVersionKind().GroupKind()
	switch {
	case gk == typeConfigKind:
		typ := typeOfConfig(obj.Object)
		if tree.String(obj.Object, "spec", "propagation") == "Disabled" {
			r.disabled.Insert(typ.Federated)
		}
		return r.add(typ)
	case gk == kinds.CRD:
		return r.add(typeOfCRD(obj.Object))
	case gk.Kind == federatedPrefix+kinds.CRD.Kind && (gk.Group == federatedGroup || gk.Group == legacyGroup):
		if crd := tree.Map(obj.Object, "spec", "template"); !hasNoBody(crd) {
			return r.add(typeOfCRD(crd))
		}
	}
	return nil
}

func (r *registry) isFederated(gk schema.GroupKind) bool {
	_, tied := r.tied[gk]
	return tied || strings.HasPrefix(gk.Kind, federatedPrefix) &&
		(gk.Group == federatedGroup || strings.HasSuffix(gk.Group, "."+federatedGroup))
}

// ofPlain returns the type of an object that states its own group and version.
func (r *registry) ofPlain(gvk schema.GroupVersionKind) (Type, error) {
	typ, err := r.lookup(gvk.GroupKind())
	if err != nil {
		return Type{}, err
	}
	if gvk.Version != "" {
		typ.Version = gvk.Version
	}
	return r.withFederated(typ), typ.check()
}

// ofFederated returns the target type of a federated kind. The template's apiVersion
// may choose the version. It chooses the group only if nothing else fixes it.
func (r *registry) ofFederated(federated schema.GroupKind, apiVersion string) (Type, error) {
	declared, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return Type{}, fmt.Errorf("spec.template.apiVersion: %w", err)
	}
	target, fixed := r.targetOf(federated)
	switch {
	case fixed && apiVersion != "" && declared.Group != target.Group:
		return Type{}, fmt.Errorf("spec.template.apiVersion is %q, but a %s describes a %s", apiVersion, federated.Kind, target)
	case !fixed && apiVersion != "":
		target.Group = declared.Group
	case !fixed:
		target, err = r.onlyKindNamed(target.Kind)
		if err != nil {
			return Type{}, err
		}
	}
	return r.ofPlain(target.WithVersion(declared.Version))
}

// targetOf returns the kind that a federated kind describes, and whether it also fixes the group.
func (r *registry) targetOf(federated schema.GroupKind) (target schema.GroupKind, fixed bool) {
	target, fixed = r.tied[federated]
	if !fixed {
		target.Kind = strings.TrimPrefix(federated.Kind, federatedPrefix)
		target.Group, fixed = strings.CutSuffix(federated.Group, "."+federatedGroup)
	}
	return target, fixed
}

func (r *registry) lookup(gk schema.GroupKind) (Type, error) {
	if typ, ok := r.custom[gk]; ok {
		return typ, nil
	}
	if kind, ok := kinds.Lookup(gk); ok {
		return builtinType(kind), nil
	}
	if err := checkCase(gk); err != nil {
		return Type{}, err
	}
	if r.mapper != nil {
		mapping, err := r.mapper.RESTMapping(gk)
		if err == nil {
			return Type{
				Group: gk.Group, Version: mapping.Resource.Version, Kind: gk.Kind, Plural: mapping.Resource.Resource,
				Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace,
			}, nil
		}
		if !meta.IsNoMatchError(err) {
			return Type{}, fmt.Errorf("looking up kind %s: %w", gk, err)
		}
	}
	return Type{}, unknownKind(gk)
}

func (r *registry) onlyKindNamed(name string) (schema.GroupKind, error) {
	// Leave out the kinds that are already tied to a federated kind.
	candidates := slices.DeleteFunc(r.named(name), func(gk schema.GroupKind) bool { return !r.custom[gk].Federated.Empty() })
	if len(candidates) == 0 && r.mapper != nil {
		found, err := r.mapper.KindsFor(schema.GroupVersionResource{Resource: strings.ToLower(name)})
		if err != nil && !meta.IsNoMatchError(err) {
			return schema.GroupKind{}, fmt.Errorf("looking up kind %s: %w", name, err)
		}
		for _, gvk := range found {
			if gvk.Kind == name && !slices.Contains(candidates, gvk.GroupKind()) {
				candidates = append(candidates, gvk.GroupKind())
			}
		}
	}
	switch len(candidates) {
	case 0:
		return schema.GroupKind{}, fmt.Errorf("unknown kind %s: %s", name, howToRegister)
	case 1:
		return candidates[0], nil
	}
	var names []string
	for _, gk := range candidates {
		names = append(names, gk.String())
	}
	slices.Sort(names)
	return schema.GroupKind{}, fmt.Errorf("kind %s is ambiguous (%s): set spec.template.apiVersion, or add a FederatedTypeConfig",
		name, strings.Join(names, ", "))
}

// named returns the known kinds with a name, built-in ones first.
func (r *registry) named(name string) []schema.GroupKind {
	var found []schema.GroupKind
	for _, kind := range kinds.Named(name) {
		found = append(found, kind.GroupKind())
	}
	for gk := range r.custom {
		if gk.Kind == name && !slices.Contains(found, gk) {
			found = append(found, gk)
		}
	}
	return found
}

func (r *registry) withFederated(typ Type) Type {
	if !typ.Federated.Empty() {
		return typ
	}
	typ.Federated = schema.GroupKind{Group: federatedGroup, Kind: federatedPrefix + typ.Kind}
	builtin := kinds.Named(typ.Kind)
	first := len(builtin) > 0 && builtin[0].Group == typ.Group
	shared := slices.ContainsFunc(r.named(typ.Kind), func(gk schema.GroupKind) bool { return gk.Group != typ.Group })
	if shared && !first {
		typ.Federated.Group = typ.Group + "." + federatedGroup
	}
	return typ
}

func typeOfCRD(crd map[string]any) Type {
	typ := Type{
		Group:      tree.String(crd, "spec", "group"),
		Version:    tree.String(crd, "spec", "version"),
		Kind:       tree.String(crd, "spec", "names", "kind"),
		Plural:     tree.String(crd, "spec", "names", "plural"),
		Namespaced: tree.String(crd, "spec", "scope") != clusterScope,
	}
	for _, version := range tree.Maps(crd, "spec", "versions") {
		if tree.Bool(version, "served") && tree.Bool(version, "storage") {
			typ.Version = tree.String(version, "name")
			break
		}
		if typ.Version == "" || tree.Bool(version, "served") {
			typ.Version = tree.String(version, "name")
		}
	}
	return typ
}
