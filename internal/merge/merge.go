// Package merge builds the object that replaces a copy: the template, plus
// what belongs to the member.
package merge

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/tree"
)

// Policy adds to the built-in retained fields.
type Policy struct {
	// Paths keep the member's value if the template omits them.
	Paths [][]string
	// Funcs run last. Each may edit merged, and only read live.
	Funcs []func(merged, live *unstructured.Unstructured)
	// Replicas keeps the member's spec.replicas even against the template.
	Replicas bool
	// NodePorts keeps a Service's node ports even against the template.
	NodePorts bool
	// Owners, if not nil, says who wrote live. Some fields are retained only if others did.
	Owners *managed.Owners
}

// Replacement returns what to send in place of live, or what to create if live
// is nil. It shares nothing with its arguments.
func Replacement(desired, live *unstructured.Unstructured, retain Policy) *unstructured.Unstructured {
	gk := desired.GroupVersionKind().GroupKind()
	merged := &unstructured.Unstructured{Object: tree.CopyMap(desired.Object)}
	declared := declaredBy(gk, desired.Object)
	if live != nil {
		if retain.Replicas && tree.Get(live.Object, "spec", "replicas") != nil {
			tree.Set(merged.Object, tree.Get(live.Object, "spec", "replicas"), "spec", "replicas")
		}
		if retain.NodePorts {
			fields.UnpinPorts(merged.Object, live.Object)
		}
		once := marker.DeclaredOn(live.Object)
		declared.LastWrite = once.LastWrite
		merged.Object["metadata"] = mergeMetadata(tree.Map(merged.Object, "metadata"), live.Object, withInstallersKeys(once, retain.Owners))
		fields.Retain(gk, merged.Object, live.Object)
		if retain.Owners != nil {
			fields.RetainShared(gk, merged.Object, live.Object, retain.Owners)
			for _, path := range fields.OursToClear(gk, live.Object, retain.Owners) {
				tree.Mirror(merged.Object, desired.Object, path)
			}
		}
		for _, path := range retain.Paths {
			tree.Retain(merged.Object, live.Object, path)
		}
		// Prepare has already refused bad paths.
		memberPaths, _ := policy.MemberPaths(desired.Object)
		for _, path := range memberPaths {
			tree.Mirror(merged.Object, live.Object, path)
		}
		for _, keep := range retain.Funcs {
			keep(merged, live)
		}
	}
	declared.WriteTo(merged.Object)
	tree.DeleteIfEmpty(merged.Object, "metadata", "labels")
	tree.DeleteIfEmpty(merged.Object, "metadata", "annotations")
	return merged
}

// withInstallersKeys adds to once the labels and annotations of the tool that we
// take over from, so that they are removed too. Keys that protect the copy are not
// added.
func withInstallersKeys(once marker.Declared, owners *managed.Owners) marker.Declared {
	once.Labels = append(slices.Clip(once.Labels), slices.DeleteFunc(owners.LeftByInstallers("labels"), policy.Protects)...)
	once.Annotations = append(slices.Clip(once.Annotations), slices.DeleteFunc(owners.LeftByInstallers("annotations"), policy.Protects)...)
	return once
}

// mergeMetadata adds the member's metadata to declared, which wins. The member's
// UID and resourceVersion stay, and make the write conditional.
func mergeMetadata(declared, live map[string]any, once marker.Declared) map[string]any {
	if declared == nil {
		declared = map[string]any{}
	}
	metadata := tree.Map(live, "metadata")
	declared["labels"] = mergeKeys(tree.Map(declared, "labels"), tree.Map(metadata, "labels"), once.Labels)
	declared["annotations"] = mergeKeys(tree.Map(declared, "annotations"), tree.Map(metadata, "annotations"), once.Annotations)
	fields.RetainAdded(declared, metadata, "finalizers", "", once.Finalizers)
	fields.RetainAdded(declared, metadata, "ownerReferences", "uid", once.OwnerReferences)
	for field, value := range metadata {
		_, isDeclared := declared[field]
		isMerged := field == "finalizers" || field == "ownerReferences"
		if !isDeclared && !isMerged && field != "managedFields" {
			declared[field] = tree.Copy(value)
		}
	}
	return declared
}

// mergeKeys adds to declared those of the member's keys that no earlier template declared.
func mergeKeys(declared, live map[string]any, once []string) map[string]any {
	if declared == nil {
		declared = make(map[string]any, len(live))
	}
	for key, value := range live {
		if _, isDeclared := declared[key]; !isDeclared && !slices.Contains(once, key) {
			declared[key] = tree.Copy(value)
		}
	}
	return declared
}

func declaredBy(gk schema.GroupKind, desired map[string]any) marker.Declared {
	metadata := tree.Map(desired, "metadata")
	declared := marker.Declared{
		Labels:          tree.SortedKeys(tree.Map(metadata, "labels")),
		Annotations:     tree.SortedKeys(tree.Map(metadata, "annotations")),
		Finalizers:      fields.ItemIDs(tree.List(metadata, "finalizers"), ""),
		OwnerReferences: fields.ItemIDs(tree.List(metadata, "ownerReferences"), "uid"),
	}
	switch gk {
	case kinds.ServiceAccount:
		declared.Secrets = fields.ItemIDs(tree.List(desired, "secrets"), "name")
		declared.ImagePullSecrets = fields.ItemIDs(tree.List(desired, "imagePullSecrets"), "name")
	case kinds.Pod:
		declared.PodSpec = fields.PodSpecDigest(desired)
	case kinds.Job:
		declared.PodSpec = fields.JobTemplateDigest(desired)
	}
	return declared
}

// Prepare returns a copy of a template in the form that Replacement takes. Its
// errors quote no value.
func Prepare(template *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	content, err := tree.NormalizeMap(template.Object)
	if err != nil {
		return nil, err
	}
	fields.StripSystem(content)
	if err := policy.Check(content); err != nil {
		return nil, err
	}
	desired := &unstructured.Unstructured{Object: content}
	return desired, fields.Normalize(desired.GroupVersionKind().GroupKind(), content)
}
