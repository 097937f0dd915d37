package fakecluster

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

// cleanupFinalizer keeps a CRD until its objects have gone.
const cleanupFinalizer = "customresourcecleanup.apiextensions.k8s.io"

// definition is what an established CRD serves.
type definition struct {
	name     schema.GroupKind
	versions []kind
}

// definedBy returns the resource of the CRD with this name.
func definedBy(name string) schema.GroupResource { return schema.ParseGroupResource(name) }

func definitionOf(crd *unstructured.Unstructured) *definition {
	resource := definedBy(crd.GetName())
	d := &definition{name: schema.GroupKind{Group: resource.Group, Kind: tree.String(crd.Object, "spec", "names", "kind")}}
	for _, version := range tree.Maps(crd.Object, "spec", "versions") {
		if tree.Bool(version, "served") {
			d.versions = append(d.versions, kind{
				GroupVersionKind: d.name.WithVersion(tree.String(version, "name")),
				resource:         resource,
				namespaced:       tree.String(crd.Object, "spec", "scope") == "Namespaced",
				hasStatus:        tree.Map(version, "subresources", "status") != nil,
				custom:           true, hasGeneration: true, needsVersion: true,
			})
		}
	}
	return d
}

func validateCRD(crd *unstructured.Unstructured) field.ErrorList {
	var problems field.ErrorList
	require := func(holds bool, why, first string, rest ...string) {
		if !holds {
			problems = append(problems, field.Invalid(field.NewPath(first, rest...), field.OmitValueType{}, why))
		}
	}
	spec := tree.Map(crd.Object, "spec")
	group, plural, scope := tree.String(spec, "group"), tree.String(spec, "names", "plural"), tree.String(spec, "scope")
	require(strings.Contains(group, "."), "needs a dot", "spec", "group")
	require(plural != "" && !strings.Contains(plural, "."), "is needed, and must have no dot", "spec", "names", "plural")
	require(tree.String(spec, "names", "kind") != "", "is needed", "spec", "names", "kind")
	require(crd.GetName() == plural+"."+group, "must be the plural, a dot and the group", "metadata", "name")
	require(scope == "Namespaced" || scope == "Cluster", "must be Namespaced or Cluster", "spec", "scope")
	stored := 0
	for _, version := range tree.Maps(spec, "versions") {
		require(tree.String(version, "name") != "", "each version needs a name", "spec", "versions")
		if tree.Bool(version, "storage") {
			stored++
		}
	}
	require(stored == 1, "must have exactly one storage version", "spec", "versions")
	return problems
}

// establish serves what a stored CRD defines, unless its names are taken, and says so in its status.
func (c *Cluster) establish(resource schema.GroupResource) {
	stored := c.table(crds).objects.get(keyOf("", resource.String()))
	if stored == nil {
		return
	}
	crd := stored.decode()
	d := definitionOf(crd)
	if c.namesTaken(resource, d.name) {
		setCondition(crd, condition("NamesAccepted", "False", "KindConflict", d.name.Kind+" is already in use"))
		setCondition(crd, condition("Established", "False", "NotAccepted", ""))
	} else {
		c.definitions[resource] = d
		c.endUnservedWatches(resource)
		setCondition(crd, condition("NamesAccepted", "True", "NoConflicts", ""))
		setCondition(crd, condition("Established", "True", "InitialNamesAccepted", ""))
		tree.Set(crd.Object, tree.Get(crd.Object, "spec", "names"), "status", "acceptedNames")
	}
	if !tree.Equal(crd.Object, stored.decode().Object) {
		c.put(crds, crd)
	}
}

func (c *Cluster) namesTaken(resource schema.GroupResource, name schema.GroupKind) bool {
	for other, d := range c.definitions {
		if other != resource && d.name == name {
			return true
		}
	}
	_, builtInResource := builtIn[resource]
	_, builtInKind := kinds.Lookup(name)
	return builtInResource || builtInKind
}

func (c *Cluster) endUnservedWatches(resource schema.GroupResource) {
	for w := range c.table(resource).watchers {
		if _, served := c.served(resource.WithVersion(w.kind.Version)); !served {
			w.finish()
		}
	}
}

func (c *Cluster) terminateCRD(crd *unstructured.Unstructured) {
	resource := definedBy(crd.GetName())
	if c.definitions[resource] == nil {
		c.save(crds, crd)
		return
	}
	crd.SetFinalizers(append(crd.GetFinalizers(), cleanupFinalizer))
	setCondition(crd, condition("Terminating", "True", "InstanceDeletionInProgress", ""))
	c.put(crds, crd)
	c.terminateAll(resource, "")
	c.finalizeCRD(resource)
}

// finalizeCRD lets a terminating CRD go once it has no objects.
func (c *Cluster) finalizeCRD(resource schema.GroupResource) {
	if !c.isTerminating(crds, resource.String()) || c.table(resource).objects != nil {
		return
	}
	crd := c.table(crds).objects.get(keyOf("", resource.String())).decode()
	if slices.Contains(crd.GetFinalizers(), cleanupFinalizer) {
		crd.SetFinalizers(slices.DeleteFunc(crd.GetFinalizers(), func(name string) bool { return name == cleanupFinalizer }))
		c.save(crds, crd)
	}
}

// stopServing follows the removal of a CRD.
func (c *Cluster) stopServing(resource schema.GroupResource) {
	if c.definitions[resource] == nil {
		return
	}
	delete(c.definitions, resource)
	// Objects are left only if someone took the CRD's finalizer off.
	for r := range allIn("").scan(c.table(resource).objects, "") {
		namespace, name := r.namespaceAndName()
		c.remove(resource, namespace, name)
	}
	c.endUnservedWatches(resource)
	// Another CRD may have been waiting for these names.
	for r := range allIn("").scan(c.table(crds).objects, "") {
		_, name := r.namespaceAndName()
		if waiting := definedBy(name); waiting.Group == resource.Group && c.definitions[waiting] == nil {
			c.establish(waiting)
		}
	}
}

// crdsFor returns a CRD for each custom kind among types. Its first version is the stored one.
func crdsFor(types []federate.Type) []map[string]any {
	var all []map[string]any
	specs := map[schema.GroupKind]map[string]any{}
	for _, t := range types {
		if _, isBuiltIn := kinds.Lookup(t.GroupKind()); isBuiltIn {
			continue
		}
		spec, known := specs[t.GroupKind()]
		if !known {
			spec = map[string]any{"group": t.Group, "scope": "Cluster", "names": map[string]any{"kind": t.Kind, "plural": t.Plural}}
			if t.Namespaced {
				spec["scope"] = "Namespaced"
			}
			specs[t.GroupKind()] = spec
			all = append(all, map[string]any{"metadata": map[string]any{"name": t.Plural + "." + t.Group}, "spec": spec})
		}
		spec["versions"] = append(tree.List(spec, "versions"), map[string]any{
			"name": t.Version, "served": true, "storage": !known,
			"subresources": map[string]any{"status": map[string]any{}},
			"schema":       map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		})
	}
	return all
}
