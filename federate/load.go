package federate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

const defaultSystemNamespace = "kube-federation-system"

// Error is a fault in one of the objects given to [Load] or [Types].
type Error struct {
	// Index is the object's position in the input, and Object its identity there.
	Index  int
	Object Ref
	Err    error
}

// Error starts with the object.
func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Object, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Load makes resources from objects, in the order of the input. Lists must have
// been flattened, as listutil.Read does.
//
// FleetPolicies, FederatedTypeConfigs, ReplicaSchedulingPreferences and v1alpha1 Placement and
// Override objects shape other resources and give none themselves. An object
// with a UID or resourceVersion counts as live, and loses what its cluster
// assigned to it. One that a controller made is left out, if its maker is in the
// input or is the cluster itself. So is a repeat of an object, and a Namespace
// beside its FederatedNamespace. So is a hook of Helm or Argo CD for a test, a deletion or a rollback.
//
// Bad input is refused whole: the error joins an [*Error] for each bad object.
func Load(objs []*unstructured.Unstructured, opts Options) ([]*Resource, error) {
	l, err := load(objs, opts)
	if err != nil {
		return nil, err
	}
	return l.resources, nil
}

// New makes a resource from one plain object, unstructured or typed.
func New(obj runtime.Object, spec Spec, opts Options) (*Resource, error) {
	plain, err := toUnstructured(obj, opts.Scheme)
	if err != nil {
		return nil, err
	}
	l, err := newLoader(opts)
	if err != nil {
		return nil, err
	}
	statesPlacement := !spec.Placement.isZero()
	if !statesPlacement {
		spec.Placement = opts.Placement
	}
	resource, err := l.plain(plain, spec)
	if err == nil {
		resource.statesPlacement = statesPlacement
		err = l.applyPolicies(resource)
	}
	if err != nil {
		return nil, &Error{Object: RefOf(plain), Err: withoutInput(err)}
	}
	return resource, nil
}

func toUnstructured(obj runtime.Object, scheme runtime.ObjectTyper) (*unstructured.Unstructured, error) {
	if plain, ok := obj.(*unstructured.Unstructured); ok || obj == nil {
		return privateCopy(plain)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, fmt.Errorf("converting %T: %w", obj, err)
	}
	plain := &unstructured.Unstructured{Object: content}
	if plain.GetKind() == "" {
		if scheme == nil {
			return nil, fmt.Errorf("%T has no kind: set its TypeMeta, or Options.Scheme", obj)
		}
		gvks, _, err := scheme.ObjectKinds(obj)
		if err != nil {
			return nil, err
		}
		plain.SetGroupVersionKind(gvks[0])
	}
	return privateCopy(plain)
}

func privateCopy(obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if obj == nil {
		return nil, errors.New("the object is nil")
	}
	if gvk := obj.GroupVersionKind(); gvk.Kind == "" || gvk.Version == "" {
		return nil, errors.New("needs a kind and a valid apiVersion")
	}
	content, err := tree.NormalizeMap(obj.Object)
	return &unstructured.Unstructured{Object: content}, err
}

// input is a private copy of one of the objects to load.
type input struct {
	*unstructured.Unstructured
	index int
}

// loader holds the state of one call.
type loader struct {
	opts      Options
	types     *registry
	resources []*Resource
	byRef     map[Ref]*Resource
	// indices has the position in the input of each resource's object.
	indices map[Ref]int
	// legacy holds the objects that were upgraded from v1alpha1.
	legacy   sets.Set[*unstructured.Unstructured]
	policies []*fleetPolicy
	errs     []*Error
}

func newLoader(opts Options) (*loader, error) {
	opts.Namespace = cmp.Or(opts.Namespace, "default")
	opts.SystemNamespace = cmp.Or(opts.SystemNamespace, defaultSystemNamespace)
	if err := checkOptions(opts); err != nil {
		return nil, err
	}
	types, err := newRegistry(opts)
	if err != nil {
		return nil, err
	}
	l := &loader{opts: opts, types: types, byRef: map[Ref]*Resource{}, indices: map[Ref]int{}, legacy: sets.New[*unstructured.Unstructured]()}
	for _, p := range opts.Policies {
		if err := l.addPolicy(p, input{}); err != nil {
			return nil, fmt.Errorf("%s: %w", policyName(p.Name), err)
		}
	}
	return l, nil
}

func load(objs []*unstructured.Unstructured, opts Options) (*loader, error) {
	l, err := newLoader(opts)
	if err != nil {
		return nil, err
	}
	var inputs []input
	for i, obj := range objs {
		own, err := privateCopy(obj)
		if err != nil {
			l.fail(input{obj, i}, err)
			continue
		}
		inputs = append(inputs, input{own, i})
		l.fail(input{own, i}, l.types.learn(own))
	}
	var preferences []input
	for _, in := range l.upgradeLegacy(l.withoutMade(withoutRepeats(l.withoutIdleHooks(inputs)))) {
		switch in.GroupVersionKind().GroupKind() {
		case typeConfigKind:
		case policyKind:
			l.fail(in, l.readPolicy(in))
		case preferenceKind:
			preferences = append(preferences, in)
		default:
			l.fail(in, l.add(in))
		}
	}
	// A preference whose target was refused would only add a misleading error.
	if len(l.errs) == 0 {
		for _, in := range preferences {
			l.fail(in, l.applyPreference(in.Unstructured))
		}
	}
	l.gateByNamespace()
	for _, resource := range l.resources {
		if err := cmp.Or(l.applyPolicies(resource), resource.checkNamespaceIsNotPicked()); err != nil {
			index := l.indices[resource.ref]
			l.fail(input{objs[index], index}, err)
		}
	}
	if len(l.errs) > 0 || opts.IdentityOnly {
		return l, l.err()
	}
	for _, p := range l.policies {
		p.groupPicks()
		err := p.checkUse(l.resources)
		if err != nil && p.source.Unstructured == nil {
			return nil, fmt.Errorf("%s: %w", policyName(p.Name), err)
		}
		l.fail(p.source, err)
	}
	return l, l.err()
}

func (l *loader) add(in input) error {
	obj := in.Unstructured
	var resource *Resource
	var err error
	if l.types.isFederated(obj.GroupVersionKind().GroupKind()) {
		resource, err = l.federated(obj)
	} else {
		resource, err = l.plain(obj, Spec{Placement: l.opts.Placement})
	}
	if err != nil {
		return err
	}
	if first := l.byRef[resource.ref]; first != nil {
		return l.settleTwins(first, resource)
	}
	l.byRef[resource.ref], l.indices[resource.ref] = resource, in.index
	l.resources = append(l.resources, resource)
	return nil
}

func (l *loader) gateByNamespace() {
	for _, resource := range l.resources {
		namespace := l.byRef[Ref{Kind: kinds.Namespace.Kind, Name: resource.ref.Namespace}]
		if namespace != nil && namespace.origin.Object.Kind != "" {
			resource.namespace = namespace
		}
	}
}

// checkNamespaceIsNotPicked refuses a pick that a namespace's contents could not follow, since they may be synced apart.
func (r *Resource) checkNamespaceIsNotPicked() error {
	if r.isPicked() && r.ref.GroupKind() == kinds.Namespace && r.origin.Object.Kind != "" {
		return errors.New("a FederatedNamespace cannot have a pick: give its objects one, with the same group")
	}
	return nil
}

func (l *loader) fail(in input, err error) {
	if err == nil {
		return
	}
	failure := &Error{Index: in.index, Err: err}
	if in.Unstructured != nil {
		failure.Object = RefOf(in.Unstructured)
	}
	l.errs = append(l.errs, failure)
}

func (l *loader) err() error {
	slices.SortStableFunc(l.errs, func(a, b *Error) int { return a.Index - b.Index })
	errs := make([]error, len(l.errs))
	for i, err := range l.errs {
		errs[i] = err
	}
	return errors.Join(errs...)
}
