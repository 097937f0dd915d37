package fakecluster

import (
	"encoding/json"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/internal/tree"
)

func (w write) patch(format types.PatchType, patch []byte) (*unstructured.Unstructured, error) {
	switch format {
	case types.MergePatchType, types.JSONPatchType:
	case types.ApplyYAMLPatchType, types.ApplyCBORPatchType:
		return nil, unsupported("server-side apply is not supported: test it on a real server")
	case types.StrategicMergePatchType:
		return nil, unsupported("a strategic merge patch is not supported: use a merge patch or a JSON patch")
	default:
		return nil, unsupported(fmt.Sprintf("the patch type %q is not supported", format))
	}
	old := w.stored()
	if old == nil {
		return nil, w.kind.notFound(w.request.Name)
	}
	content, err := applyPatch(old.decodeAs(w.kind).Object, format, patch)
	if err != nil {
		return nil, err
	}
	obj, err := w.accept(content)
	if err != nil {
		return nil, err
	}
	if obj.GetName() != w.request.Name {
		return nil, apierrors.NewBadRequest("a patch cannot change the name")
	}
	return w.replace(old, obj)
}

func applyPatch(content map[string]any, format types.PatchType, patch []byte) (_ map[string]any, err error) {
	defer func() {
		// The patch library panics on some patches that hold a null.
		if recover() != nil {
			err = apierrors.NewBadRequest("the patch is malformed")
		}
	}()
	original, err := json.Marshal(content)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	apply := applyMergePatch
	if format == types.JSONPatchType {
		apply = applyJSONPatch
	}
	patched, err := apply(original, patch)
	if err != nil {
		return nil, err
	}
	decoded, err := tree.Decode(patched)
	result, isObject := decoded.(map[string]any)
	if err != nil || !isObject {
		return nil, apierrors.NewBadRequest("the result of the patch is not an object")
	}
	return result, nil
}

func applyMergePatch(original, patch []byte) ([]byte, error) {
	patched, err := jsonpatch.MergePatch(original, patch)
	if err != nil {
		return nil, apierrors.NewBadRequest("the patch is malformed: " + err.Error())
	}
	return patched, nil
}

func applyJSONPatch(original, patch []byte) ([]byte, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest("the patch is malformed: " + err.Error())
	}
	patched, err := operations.Apply(original)
	if err != nil {
		return nil, statusError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the patch does not apply: "+err.Error())
	}
	return patched, nil
}
