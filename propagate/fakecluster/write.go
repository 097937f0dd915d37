package fakecluster

import (
	"cmp"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// write is one attempt at a create, an update or a patch. It runs with the lock held.
type write struct {
	cluster  *Cluster
	kind     kind
	request  Request
	admitter func(Admission) error
}

// write repeats attempt until no other change gets in its way.
func (c *Cluster) write(request Request, attempt func(write) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	for {
		k, err := c.route(request)
		if err != nil {
			return nil, err
		}
		obj, err := attempt(write{cluster: c, kind: k, request: request, admitter: c.admitter})
		if !errors.Is(err, errChanged) {
			return obj, err
		}
	}
}

func (w write) table() *table { return w.cluster.table(w.kind.resource) }

// stored returns the object that the request names, or nil.
func (w write) stored() *record {
	return w.table().objects.get(keyOf(w.request.Namespace, w.request.Name))
}

func (w write) create(content map[string]any) (*unstructured.Unstructured, error) {
	obj, err := w.accept(content)
	if err != nil {
		return nil, err
	}
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		obj.SetName(w.freeName(obj.GetGenerateName()))
	}
	if err := w.checkContainers(obj.GetName()); err != nil {
		return nil, err
	}
	obj, err = w.admit(obj, nil)
	if err != nil {
		return nil, err
	}
	w.initialize(obj)
	// The containers may have gone during admission.
	if err := cmp.Or(w.checkContainers(obj.GetName()), w.validate(obj)); err != nil {
		return nil, err
	}
	exists := w.table().objects.get(keyOf(obj.GetNamespace(), obj.GetName())) != nil
	switch {
	case obj.GetResourceVersion() != "" && !w.request.DryRun:
		return nil, apierrors.NewInternalError(errors.New("an object to be created must have no resourceVersion"))
	case exists && w.request.Verb != "create":
		return nil, errChanged
	case exists:
		return nil, apierrors.NewAlreadyExists(w.kind.resource, obj.GetName())
	}
	w.commit(obj)
	return obj, nil
}

func (w write) freeName(prefix string) string {
	const maxLength, suffixLength = 63, 5
	prefix = prefix[:min(len(prefix), maxLength-suffixLength)]
	for {
		name := prefix + rand.String(suffixLength)
		if w.table().objects.get(keyOf(w.request.Namespace, name)) == nil {
			return name
		}
	}
}

// initialize sets the fields of a new object that are the server's.
func (w write) initialize(obj *unstructured.Unstructured) {
	obj.SetUID(uuid.NewUUID())
	obj.SetCreationTimestamp(metav1.Now())
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	if w.kind.hasGeneration {
		obj.SetGeneration(1)
	}
	// A Node registers itself together with its status.
	if w.kind.hasStatus && w.kind.GroupKind() != kinds.Node {
		delete(obj.Object, "status")
	}
	if w.kind.resource == namespaces {
		initializeNamespace(obj)
	}
}

func (w write) update(content map[string]any) (*unstructured.Unstructured, error) {
	obj, err := w.accept(content)
	if err != nil {
		return nil, err
	}
	old := w.stored()
	switch {
	case old != nil:
		return w.replace(old, obj)
	case !w.kind.createdByUpdate || w.request.Subresource != "":
		return nil, w.kind.notFound(w.request.Name)
	case obj.GetUID() != "":
		return nil, w.kind.conflict(w.request.Name, "UID", string(obj.GetUID()), "")
	}
	obj.SetResourceVersion("")
	return w.create(obj.Object)
}

// replace stores obj in place of stored.
func (w write) replace(stored *record, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	old := stored.decodeAs(w.kind)
	if err := w.checkCurrent(old, obj); err != nil {
		return nil, err
	}
	obj, err := w.admit(obj, stored)
	if err != nil {
		return nil, err
	}
	if w.request.Subresource == "status" {
		obj = w.withStatusOf(old, obj)
	} else {
		w.keepServerFields(old, obj)
	}
	if err := cmp.Or(w.validate(obj), w.validateChange(old, obj)); err != nil {
		return nil, err
	}
	if tree.Equal(obj.Object, old.Object) {
		return old, nil
	}
	w.commit(obj)
	return obj, nil
}

// withStatusOf returns old with the parts of sent that a write to the status changes.
// For built-in kinds, those include most metadata.
func (w write) withStatusOf(old, sent *unstructured.Unstructured) *unstructured.Unstructured {
	obj := old.DeepCopy()
	copyField(obj.Object, sent.Object, "status")
	if w.kind.custom || w.kind.resource == crds {
		return obj
	}
	copyField(obj.Object, sent.Object, "metadata", "annotations")
	if w.kind.GroupKind() != deployment {
		copyField(obj.Object, sent.Object, "metadata", "labels")
	}
	return obj
}

// checkCurrent fails unless obj is based on old, or does not say what it is based on.
func (w write) checkCurrent(old, obj *unstructured.Unstructured) error {
	name, uid, version := old.GetName(), obj.GetUID(), obj.GetResourceVersion()
	otherUID := uid != "" && uid != old.GetUID()
	switch {
	case otherUID && w.request.Verb == "update":
		return w.kind.conflict(name, "UID", string(uid), string(old.GetUID()))
	case version != "" && version != old.GetResourceVersion():
		return w.kind.conflict(name, "resourceVersion", version, old.GetResourceVersion())
	case version == "" && w.kind.needsVersion:
		return w.kind.invalid(name, field.Required(field.NewPath("metadata", "resourceVersion"), "an update of this kind needs it"))
	case otherUID:
		return w.kind.invalid(name, field.Invalid(field.NewPath("metadata", "uid"), uid, "field is immutable"))
	case isTerminating(obj) && !isTerminating(old) && w.request.Subresource == "":
		return w.kind.invalid(name, field.Forbidden(field.NewPath("metadata", "deletionTimestamp"), "only a delete sets it"))
	}
	return nil
}

// keepServerFields undoes a client's changes to the fields that are the server's.
func (w write) keepServerFields(old, obj *unstructured.Unstructured) {
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		copyField(obj.Object, old.Object, "metadata", name)
	}
	if w.kind.hasStatus {
		copyField(obj.Object, old.Object, "status")
	}
	if w.kind.resource == namespaces {
		copyField(obj.Object, old.Object, "spec")
	}
	if w.kind.hasGeneration && !tree.Equal(w.generationFields(old), w.generationFields(obj)) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

// generationFields returns the part of an object whose change starts a new generation.
func (w write) generationFields(obj *unstructured.Unstructured) map[string]any {
	counted := maps.Clone(obj.Object)
	delete(counted, "metadata")
	if !w.kind.custom {
		delete(counted, "status")
	}
	if w.kind.GroupKind() == deployment {
		counted["metadata"] = tree.Get(obj.Object, "metadata", "annotations")
	}
	return counted
}

// copyField makes to have at path what from has there, or nothing.
func copyField(to, from map[string]any, path ...string) {
	value := tree.Get(from, path...)
	if value == nil {
		tree.Delete(to, path...)
		return
	}
	tree.Set(to, value, path...)
}

func (w write) commit(obj *unstructured.Unstructured) {
	if w.request.DryRun {
		return
	}
	w.cluster.save(w.kind.resource, obj)
	if w.kind.resource == crds {
		w.cluster.establish(definedBy(obj.GetName()))
	}
}
