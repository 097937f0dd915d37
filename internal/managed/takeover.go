package managed

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

// installerNames are the managers of kubectl, Helm, Argo CD and Flux that write whole manifests.
var installerNames = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl-replace",
	"helm", "argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller",
}

// A manager of any name that owns one of installerAnnotations is such a tool too.
var installerAnnotations = []string{marker.LastApplied, "meta.helm.sh/release-name", "argocd.argoproj.io/tracking-id"}

func (e *entry) isInstaller() bool {
	annotations := e.fields().At("metadata", "annotations")
	if e.raw["subresource"] != nil || e.manager() == unknownManager || e.manager() == foldedManager {
		return false
	}
	return slices.Contains(installerNames, e.manager()) ||
		slices.ContainsFunc(installerAnnotations, func(key string) bool { return annotations.At(key).Any() })
}

func (o *Owners) takeOver(from func(*entry) bool) *Owners {
	next := &Owners{live: o.live, ours: o.ours, installers: slices.Clone(o.installers), status: o.status}
	for _, e := range o.theirs {
		if from(e) {
			next.installers = append(next.installers, e)
		} else {
			next.theirs = append(next.theirs, e)
		}
	}
	return next
}

// AfterKubeFed returns the owners with KubeFed's fields counted as ours.
func (o *Owners) AfterKubeFed() *Owners {
	return o.takeOver(func(e *entry) bool {
		return e.raw["operation"] == Update && e.manager() != unknownManager && e.fields().At("metadata", "labels", marker.KubeFed).Any()
	})
}

// AfterInstallers returns the owners with the fields of the tools that installed the
// object counted as ours. If template is not nil, a tool counts only if it owns a
// field that template sets. Otherwise it has only filled the object in.
func (o *Owners) AfterInstallers(template map[string]any) *Owners {
	return o.takeOver(func(e *entry) bool {
		return e.isInstaller() && (template == nil || e.fields().Overlaps(tree.Without(template, "metadata")))
	})
}

// SparingKeys gives the keys of a Secret that template lacks back to the person who made it by hand, as
// with `kubectl create secret`. No manifest need have such a value.
func (o *Owners) SparingKeys(template map[string]any) *Owners {
	next := &Owners{live: o.live, ours: o.ours, theirs: slices.Clone(o.theirs), status: o.status, assumed: o.assumed}
	for _, e := range o.installers {
		isByHand := e.manager() == "kubectl-create" || e.manager() == "kubectl-replace"
		spared := fieldpath.NewSet()
		for _, key := range e.fields().At("data").Names() {
			isDeclared := tree.Get(template, "data", key) != nil || tree.Get(template, "stringData", key) != nil
			if isByHand && !isDeclared {
				spared.Insert(fieldpath.MakePathOrDie("data", key))
			}
		}
		if !spared.Empty() {
			next.theirs = append(next.theirs, e.narrowedTo(spared))
			e = e.narrowedTo(e.set().Difference(spared))
		}
		next.installers = append(next.installers, e)
	}
	return next
}

// WithUnknownWriter credits an unknown manager with the top-level fields that
// template leaves empty, if the object has no managed fields. A server tracks
// nothing on an object that was applied empty, whoever fills it in later.
func (o *Owners) WithUnknownWriter(template map[string]any) *Owners {
	if o.Tracked() {
		return o
	}
	filled := fieldpath.NewSet()
	for name, value := range tree.Without(tree.Without(o.live, "metadata"), "status") {
		if !tree.IsEmpty(template[name]) {
			continue
		}
		for key := range tree.Map(o.live, name) {
			filled.Insert(fieldpath.MakePathOrDie(name, key))
		}
		if _, isList := value.([]any); isList {
			filled.Insert(fieldpath.MakePathOrDie(name))
		}
	}
	if filled.Empty() {
		return o
	}
	unknown := &entry{raw: newEntry(unknownManager, Update, o.live), set: func() *fieldpath.Set { return filled }}
	return &Owners{live: o.live, theirs: []*entry{unknown}, assumed: true}
}

// LeftByInstallers returns the labels or annotations that only an installer wrote.
func (o *Owners) LeftByInstallers(field string) []string {
	if o == nil || len(o.installers) == 0 {
		return nil
	}
	tools := slices.DeleteFunc(slices.Clone(o.installers), func(e *entry) bool { return !e.isInstaller() })
	return fieldsOf(union(tools).Difference(union(o.theirs))).At("metadata", field).Names()
}

// TakesOver reports whether o differs from the object's managed fields, which then need rewriting.
func (o *Owners) TakesOver() bool { return len(o.installers) > 0 || o.assumed }

// WrittenAtOtherVersion reports whether an entry of ours is of another API version.
// A server tracks nothing of a write that it cannot convert to that one.
func (o *Owners) WrittenAtOtherVersion() bool {
	return slices.ContainsFunc(o.ours, func(e *entry) bool { return e.raw["apiVersion"] != o.live["apiVersion"] })
}

// ReadyForApply reports whether an apply at the object's version would remove all
// that we once wrote and no longer send.
func (o *Owners) ReadyForApply() bool {
	sharesWithUs := func(e *entry) bool { return e.manager() == unknownManager && !parse(e.raw).Equals(e.set()) }
	isUpdate := func(e *entry) bool { return e.raw["operation"] != Apply }
	return !o.TakesOver() && !o.WrittenAtOtherVersion() && !slices.ContainsFunc(o.ours, isUpdate) && !slices.ContainsFunc(o.theirs, sharesWithUs)
}

// Contested returns the fields of other managers whose value in sent differs from
// the live one. An update makes us the owner only of values that really change. It
// does not if a value is only spelt differently, or if the server sets the same
// default again.
func (o *Owners) Contested(sent map[string]any) Fields {
	contested := fieldpath.NewSet()
	for path := range union(o.theirs).All() {
		if !isMetadata(path) && !tree.Equal(valueAt(sent, path), valueAt(o.live, path)) {
			contested.Insert(path.Copy())
		}
	}
	return fieldsOf(contested)
}

// Claimed returns new managed fields, in which one entry of ours, with this
// operation, owns all our fields and those in more. It owns a metadata field only if
// declared has it, because the rest of the metadata is the member's.
func (o *Owners) Claimed(operation string, declared map[string]any, more Fields) []any {
	ours := fieldpath.NewSet()
	for path := range union(slices.Concat(o.ours, o.installers)).All() {
		if !isMetadata(path) || valueAt(declared, path) != nil {
			ours.Insert(path.Copy())
		}
	}
	if more.below != nil {
		ours = ours.Union(more.below)
	}
	entries := []any{withFields(newEntry(marker.FieldManager, operation, o.live), ours)}
	for _, e := range slices.Concat(o.theirs, o.status) {
		if e.manager() == unknownManager {
			entries = append(entries, withFields(e.raw, e.set()))
		} else {
			entries = append(entries, e.raw)
		}
	}
	return entries
}

// Inherited returns new managed fields for an object that we created in place of another. Its
// predecessor's writers get back what the template does not declare. It is nil if that is nothing.
func (o *Owners) Inherited(predecessor *Owners, template map[string]any) []any {
	ours := union(o.ours)
	var entries []any
	for _, e := range predecessor.theirs {
		theirs := fieldpath.NewSet()
		for path := range e.set().Intersection(union(o.ours)).All() {
			if valueAt(template, path) == nil {
				theirs.Insert(path.Copy())
			}
		}
		if !theirs.Empty() {
			entries = append(entries, withFields(e.raw, theirs))
			ours = ours.Difference(theirs)
		}
	}
	if entries == nil {
		return nil
	}
	return append(entries, withFields(newEntry(marker.FieldManager, Update, o.live), ours))
}

func newEntry(manager, operation string, live map[string]any) map[string]any {
	return map[string]any{"manager": manager, "operation": operation, "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
}

func isMetadata(path fieldpath.Path) bool {
	return path[0].Equals(fieldpath.FieldNameElement("metadata"))
}

func valueAt(value any, path fieldpath.Path) any {
	for _, element := range path {
		items, _ := value.([]any)
		if element.FieldName != nil {
			value = tree.Child(value, *element.FieldName)
		} else if i := slices.IndexFunc(items, func(item any) bool { return identifies(element, item) }); i >= 0 {
			value = items[i]
		} else {
			return nil
		}
	}
	return value
}

func withFields(raw map[string]any, set *fieldpath.Set) map[string]any {
	// A set that was parsed from JSON always encodes.
	encoded, _ := set.ToJSON()
	next := maps.Clone(raw)
	next["fieldsV1"], _ = tree.Decode(encoded)
	return next
}
