package federate

import (
	"crypto/md5"
	"encoding/hex"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/kinds"
)

// origin describes the input that a resource was made from, for its record.
type origin struct {
	// TemplateVersion and OverridesVersion are the digests that KubeFed stored.
	// They are empty for a Secret, whose values could be guessed from them.
	TemplateVersion  string
	OverridesVersion string
	// Object and Namespace name the federated object, and are zero for a plain
	// one. Object has a UID only if the federated object was read from a hub.
	Object    metav1.OwnerReference
	Namespace string
}

func (r *Resource) setVersions(template map[string]any, overrides []Override) {
	if r.ref.GroupKind() == kinds.Secret {
		return
	}
	if template != nil {
		r.origin.TemplateVersion = kubeFedDigest(template)
	}
	r.origin.OverridesVersion = kubeFedDigest(map[string][]Override{"overrides": overrides})
}

func originOf(federated *unstructured.Unstructured) origin {
	return origin{
		Object: metav1.OwnerReference{
			APIVersion: federated.GetAPIVersion(),
			Kind:       federated.GetKind(),
			Name:       federated.GetName(),
			UID:        federated.GetUID(),
		},
		Namespace: federated.GetNamespace(),
	}
}

func kubeFedDigest[T any](content T) string {
	hash := md5.New()
	// The content was checked to be JSON when it was loaded.
	_ = json.NewEncoder(hash).Encode(content)
	return hex.EncodeToString(hash.Sum(nil))
}
