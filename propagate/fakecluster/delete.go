package fakecluster

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// delete serves a request to delete one object.
func (c *Cluster) delete(k kind, stored *record, opts metav1.DeleteOptions) error {
	obj := stored.decode()
	name := obj.GetName()
	if k.resource == namespaces && isPermanentNamespace(name) {
		return apierrors.NewForbidden(namespaces, name, errors.New("the cluster needs this namespace"))
	}
	if want := opts.Preconditions; want != nil {
		if want.UID != nil && *want.UID != obj.GetUID() {
			return k.conflict(name, "UID", string(*want.UID), string(obj.GetUID()))
		}
		if want.ResourceVersion != nil && *want.ResourceVersion != obj.GetResourceVersion() {
			return k.conflict(name, "resourceVersion", *want.ResourceVersion, obj.GetResourceVersion())
		}
	}
	if len(opts.DryRun) == 0 {
		c.terminate(k.resource, obj)
	}
	return nil
}

func (c *Cluster) deleteCollection(k kind, namespace string, opts metav1.DeleteOptions, listOpts metav1.ListOptions) error {
	found, err := c.list(k, namespace, listOpts)
	if err != nil {
		return err
	}
	for _, listed := range found.records {
		// One deletion may change another object, as with CRDs whose names clash.
		current := c.table(k.resource).objects.get(listed.key)
		if current == nil {
			continue
		}
		if err := c.delete(k, current, opts); err != nil {
			return err
		}
	}
	return nil
}

// terminate starts the deletion of a stored object, and finishes it if it has no finalizer.
func (c *Cluster) terminate(resource schema.GroupResource, obj *unstructured.Unstructured) {
	if isTerminating(obj) {
		return
	}
	now := metav1.Now()
	obj.SetDeletionTimestamp(&now)
	switch resource {
	case namespaces:
		c.terminateNamespace(obj)
	case crds:
		c.terminateCRD(obj)
	default:
		obj.SetDeletionGracePeriodSeconds(new(int64))
		if generation := obj.GetGeneration(); generation > 0 {
			obj.SetGeneration(generation + 1)
		}
		c.save(resource, obj)
	}
}

// terminateAll deletes the objects of a resource in a namespace, or in all if that is empty.
func (c *Cluster) terminateAll(resource schema.GroupResource, namespace string) {
	for r := range allIn(namespace).scan(c.table(resource).objects, "") {
		c.terminate(resource, r.decode())
	}
}

// save stores obj, or removes it if it is terminating and has no finalizer left.
func (c *Cluster) save(resource schema.GroupResource, obj *unstructured.Unstructured) {
	if !isTerminating(obj) || len(obj.GetFinalizers()) > 0 || resource == namespaces && awaitsContents(obj) {
		c.put(resource, obj)
		return
	}
	c.remove(resource, obj.GetNamespace(), obj.GetName())
}

// remove takes an object away, and lets the deletions that waited for it go on.
func (c *Cluster) remove(resource schema.GroupResource, namespace, name string) {
	c.drop(resource, keyOf(namespace, name))
	if resource == crds {
		c.stopServing(definedBy(name))
	}
	if namespace != "" {
		c.finalizeNamespace(namespace)
	}
	if c.definitions[resource] != nil {
		c.finalizeCRD(resource)
	}
}

// isTerminating reports whether a cluster-scoped object exists and is being deleted.
func (c *Cluster) isTerminating(resource schema.GroupResource, name string) bool {
	found := c.table(resource).objects.get(keyOf("", name))
	return found != nil && found.terminating
}
