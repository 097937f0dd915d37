package federate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

// plain makes a resource of an object that is its own template.
func (l *loader) plain(obj *unstructured.Unstructured, spec Spec) (*Resource, error) {
	typ, err := l.types.ofPlain(obj.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	resource, err := l.identify(typ, obj, obj.GetName())
	if err != nil {
		return nil, err
	}
	if l.opts.IdentityOnly {
		return resource, resource.completeIdentity(policy.MeantToBeKept(obj.Object), Spec{Suspend: spec.Suspend, SuspendClusters: spec.SuspendClusters})
	}
	l.stripIfLive(obj)
	if err := l.complete(resource, obj.Object, spec); err != nil {
		return nil, err
	}
	resource.setVersions(withoutIdentity(obj.Object), resource.spec.Overrides)
	return resource, nil
}

func (l *loader) stripIfLive(obj *unstructured.Unstructured) {
	if !fields.IsLive(obj.Object) {
		return
	}
	gk := obj.GroupVersionKind().GroupKind()
	// The pointers were checked with the options.
	keep, _ := tree.ParseFields(l.opts.Keep[gk])
	live := tree.CopyMap(obj.Object)
	fields.StripAssigned(gk, obj.Object)
	for _, path := range keep {
		tree.Retain(obj.Object, live, path)
	}
}

// federated makes a resource of a federated object.
func (l *loader) federated(obj *unstructured.Unstructured) (*Resource, error) {
	template, err := templateOf(obj.Object)
	if err != nil && !l.opts.IdentityOnly {
		return nil, err
	}
	resource, err := l.identifyFederated(obj, tree.String(template, "apiVersion"))
	if err != nil {
		return nil, err
	}
	if l.opts.IdentityOnly {
		isKept := policy.MeantToBeKept(template) || policy.Misplaced(obj.Object) != nil && policy.MeantToBeKept(obj.Object)
		return resource, resource.completeIdentity(isKept, Spec{
			Suspend:         tree.Bool(obj.Object, "spec", "suspend"),
			SuspendClusters: fields.ItemIDs(tree.List(obj.Object, "spec", "suspendClusters"), "name"),
		})
	}
	if err := cmp.Or(checkFederatedFields(obj.Object), checkMetadata(obj.Object), policy.Misplaced(obj.Object)); err != nil {
		return nil, err
	}
	spec, err := parseSpec(obj.Object)
	if err != nil {
		return nil, err
	}
	resource.noSpec, resource.statesPlacement = obj.Object["spec"] == nil, !spec.Placement.isZero()
	if resource.noSpec || l.legacy.Has(obj) && tree.Get(obj.Object, "spec", "placement") == nil {
		spec.Placement = l.opts.Placement
	}
	resource.setVersions(template, spec.Overrides)
	body, outer := tree.CopyMap(template), outerMetadata(obj)
	if l.opts.InheritMetadata {
		inherit(body, outer)
	}
	resource.outer, err = tree.Pack(outer)
	if err != nil {
		return nil, err
	}
	return resource, l.complete(resource, body, spec)
}

func (l *loader) identifyFederated(obj *unstructured.Unstructured, apiVersion string) (*Resource, error) {
	gk := obj.GroupVersionKind().GroupKind()
	typ, err := l.types.ofFederated(gk, apiVersion)
	// Ignore a bad apiVersion only if the federated kind fixes the group. Otherwise
	// we could identify, and then delete, an object of another group.
	if _, fixed := l.types.targetOf(gk); err != nil && l.opts.IdentityOnly && fixed {
		typ, err = l.types.ofFederated(gk, "")
	}
	if err != nil {
		return nil, err
	}
	name, err := targetName(obj)
	if err != nil {
		return nil, err
	}
	resource, err := l.identify(typ, obj, name)
	if err != nil {
		return nil, err
	}
	resource.origin = originOf(obj)
	if typ.GroupKind() == kinds.Namespace {
		if namespace := obj.GetNamespace(); namespace != "" && namespace != name {
			return nil, fmt.Errorf("must live in the namespace that it describes, %q", name)
		}
		if slices.Contains([]string{"default", "kube-system", "kube-public", l.opts.SystemNamespace}, name) {
			resource.held = "a system namespace is never propagated; its placement only gates its contents"
		}
	}
	if l.types.disabled.Has(gk) {
		resource.held = "propagation is Disabled in its FederatedTypeConfig"
	}
	return resource, nil
}

// identify returns a resource that has only its identity, and no body yet.
func (l *loader) identify(typ Type, obj *unstructured.Unstructured, name string) (*Resource, error) {
	ref := Ref{Group: typ.Group, Kind: typ.Kind, Name: name}
	if typ.Namespaced {
		ref.Namespace = cmp.Or(obj.GetNamespace(), l.opts.Namespace)
	}
	if err := checkIdentity(obj.Object, ref); err != nil {
		return nil, err
	}
	return &Resource{ref: ref, typ: typ}, nil
}

func (l *loader) complete(resource *Resource, body map[string]any, spec Spec) error {
	if err := checkMetadata(body); err != nil {
		return err
	}
	if kind, _ := kinds.Lookup(resource.ref.GroupKind()); kind.NeedsBody && hasNoBody(body) {
		return fmt.Errorf("the body is empty, and a %s cannot be valid without one", kind.Kind)
	}
	for key, value := range l.opts.Labels {
		tree.Set(body, value, "metadata", "labels", key)
	}
	fields.StripSystem(body)
	if err := policy.Check(body); err != nil {
		return err
	}
	if resource.ref.GroupKind() == kinds.Secret {
		// Tried on a copy, so that a malformed Secret is refused before any write.
		if err := fields.Normalize(kinds.Secret, tree.CopyMap(body)); err != nil {
			return err
		}
	}
	if err := resource.setBody(body); err != nil {
		return err
	}
	return resource.setSpec(spec)
}

// completeIdentity finishes a resource that is loaded with IdentityOnly. It gets
// the keep annotation if isKept is set, so that its copies are still protected.
func (r *Resource) completeIdentity(isKept bool, spec Spec) error {
	body := map[string]any{}
	if isKept {
		tree.Set(body, "true", "metadata", "annotations", policy.Keep)
	}
	return cmp.Or(r.setBody(body), r.setSpec(spec))
}

// setBody overwrites the apiVersion, kind, namespace and name of body, and stores it.
func (r *Resource) setBody(body map[string]any) (err error) {
	obj := unstructured.Unstructured{Object: body}
	obj.SetGroupVersionKind(r.typ.GroupKind().WithVersion(r.typ.Version))
	tree.Set(body, r.ref.Name, "metadata", "name")
	obj.SetNamespace(r.ref.Namespace)
	r.expand = marker.Annotation(body, policy.Expand)
	r.after = marker.Annotation(body, policy.After)
	r.restart = marker.Annotation(body, policy.Restart)
	r.hook = policy.HookOf(body)
	r.held = cmp.Or(r.held, r.hook.WhyLeftOut)
	r.body, err = tree.Pack(body)
	return err
}

func hasNoBody(body map[string]any) bool {
	for key, value := range body {
		if key != "apiVersion" && key != "kind" && key != "metadata" && !tree.IsEmpty(value) {
			return false
		}
	}
	return true
}

// checkFederatedFields refuses unknown top-level fields. A body outside
// spec.template would read as an empty template, and wipe the copies.
func checkFederatedFields(obj map[string]any) error {
	if key := unknownTopField(obj); key != "" {
		return fmt.Errorf("unknown field %q: the body goes under spec.template", key)
	}
	if apiVersion := tree.Get(obj, "spec", "template", "apiVersion"); apiVersion != nil && !isString(apiVersion) {
		return errors.New("spec.template.apiVersion must be a string")
	}
	return nil
}

// unknownTopField names a field beside spec that does not belong there, or nothing.
func unknownTopField(obj map[string]any) string {
	for _, key := range slices.Sorted(maps.Keys(obj)) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, key) {
			// Quote nothing after a colon: "password:hunter2", typed without its space, is one key.
			name, _, _ := strings.Cut(key, ":")
			return cmp.Or(name, ":")
		}
	}
	return ""
}

func outerMetadata(obj *unstructured.Unstructured) map[string]any {
	outer := map[string]any{"metadata": map[string]any{
		"labels":      tree.Get(obj.Object, "metadata", "labels"),
		"annotations": tree.Get(obj.Object, "metadata", "annotations"),
	}}
	fields.StripSystem(outer)
	return tree.Map(outer, "metadata")
}

func inherit(body, outer map[string]any) {
	for field := range outer {
		for key := range tree.Map(outer, field) {
			if prefix, _, _ := strings.Cut(key, "/"); !slices.Contains([]string{"kubectl.kubernetes.io", "kubefed.io", "fedsync.io"}, prefix) {
				tree.Fill(body, map[string]any{"metadata": outer}, "metadata", field, key)
			}
		}
	}
}
