package fakecluster

import (
	"encoding/base64"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/tree"
)

var deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}

// accept checks that content fits the request, and sets its defaults. It edits content.
func (w write) accept(content map[string]any) (*unstructured.Unstructured, error) {
	metadata, isMap := content["metadata"].(map[string]any)
	if !isMap && content["metadata"] != nil {
		return nil, apierrors.NewBadRequest("metadata is not an object")
	}
	var typed metav1.ObjectMeta
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &typed); err != nil {
		return nil, apierrors.NewBadRequest("metadata has a value of the wrong type: " + err.Error())
	}
	obj := &unstructured.Unstructured{Object: content}
	if !w.kind.namespaced {
		typed.Namespace = ""
	}
	for _, part := range []struct{ name, have, want string }{
		{"apiVersion", obj.GetAPIVersion(), w.kind.GroupVersion().String()},
		{"kind", obj.GetKind(), w.kind.Kind},
		{"namespace", typed.Namespace, w.request.Namespace},
	} {
		if part.have != "" && part.have != part.want {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the object has the %s %q, but the request is for %q", part.name, part.have, part.want))
		}
	}
	obj.SetGroupVersionKind(w.kind.GroupVersionKind)
	obj.SetNamespace(w.request.Namespace)
	// A null label is an empty one, and an empty map or list is not stored.
	obj.SetLabels(typed.Labels)
	obj.SetAnnotations(typed.Annotations)
	obj.SetFinalizers(typed.Finalizers)
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		tree.DeleteIfEmpty(content, "metadata", name)
	}
	setDefaults(w.kind, obj)
	return obj, nil
}

func setDefaults(k kind, obj *unstructured.Unstructured) {
	switch k.GroupKind() {
	case deployment:
		for name, value := range map[string]int64{"replicas": 1, "revisionHistoryLimit": 10} {
			if tree.Get(obj.Object, "spec", name) == nil {
				tree.Set(obj.Object, value, "spec", name)
			}
		}
	case kinds.Namespace:
		labelNamespace(obj)
	case kinds.Secret:
		for key := range tree.Map(obj.Object, "stringData") {
			plain := tree.String(obj.Object, "stringData", key)
			tree.Set(obj.Object, base64.StdEncoding.EncodeToString([]byte(plain)), "data", key)
		}
		delete(obj.Object, "stringData")
	}
}

func (w write) validate(obj *unstructured.Unstructured) error {
	metadata, name := field.NewPath("metadata"), obj.GetName()
	var problems field.ErrorList
	switch {
	case name == "":
		problems = append(problems, field.Required(metadata.Child("name"), "give a name or a generateName"))
	// Most kinds have stricter rules. This one holds for all.
	case name == "." || name == ".." || strings.ContainsAny(name, "/%"):
		problems = append(problems, field.Invalid(metadata.Child("name"), name, "must be usable as one segment of a path"))
	}
	problems = append(problems, metavalidation.ValidateLabels(obj.GetLabels(), metadata.Child("labels"))...)
	problems = append(problems, apivalidation.ValidateAnnotations(obj.GetAnnotations(), metadata.Child("annotations"))...)
	if w.kind.resource == crds {
		problems = append(problems, validateCRD(obj)...)
	}
	return w.kind.invalid(name, problems...)
}

func (w write) validateChange(old, obj *unstructured.Unstructured) error {
	var problems field.ErrorList
	if isTerminating(old) {
		problems = apivalidation.ValidateNoNewFinalizers(obj.GetFinalizers(), old.GetFinalizers(), field.NewPath("metadata", "finalizers"))
	}
	if w.kind.resource == crds && w.cluster.definitions[definedBy(old.GetName())] != nil {
		for _, path := range [][]string{{"spec", "scope"}, {"spec", "names", "kind"}} {
			at := field.NewPath(path[0], path[1:]...)
			problems = append(problems, apivalidation.ValidateImmutableField(tree.Get(obj.Object, path...), tree.Get(old.Object, path...), at)...)
		}
	}
	return w.kind.invalid(obj.GetName(), problems...)
}

// checkContainers fails unless the Namespace and the CRD of a new object can take it.
func (w write) checkContainers(name string) error {
	if w.kind.custom && w.cluster.isTerminating(crds, w.kind.resource.String()) {
		return apierrors.NewForbidden(w.kind.resource, name, fmt.Errorf("the CRD %s is being deleted", w.kind.resource))
	}
	if !w.kind.namespaced {
		return nil
	}
	namespace := w.cluster.table(namespaces).objects.get(keyOf("", w.request.Namespace))
	switch {
	case namespace == nil:
		return apierrors.NewNotFound(namespaces, w.request.Namespace)
	case namespace.terminating:
		why := fmt.Errorf("namespace %s is being deleted", w.request.Namespace)
		err := apierrors.NewForbidden(w.kind.resource, name, why)
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: "NamespaceTerminating", Message: why.Error(), Field: namespaceField}}
		return err
	}
	return nil
}
