package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/pager"

	"github.com/fedsync/fedsync/examples/controller/internal/annotation"
	"github.com/fedsync/fedsync/examples/controller/internal/queue"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

const (
	fieldManager   = "fedsync-controller"
	requestTimeout = 30 * time.Second
	briefTimeout   = 5 * time.Second
	pageSize       = 100
)

// metadataPatch is a merge patch of an object's metadata.
type metadataPatch struct {
	UID             types.UID          `json:"uid"`
	ResourceVersion string             `json:"resourceVersion"`
	Finalizers      *[]string          `json:"finalizers,omitempty"`
	Annotations     map[string]*string `json:"annotations,omitempty"`
}

// Keeper has the rules for a federated object's finalizer and state.
var Keeper = fleet.Keeper{Finalizer: annotation.Finalizer, StateAnnotation: annotation.Clusters}

// Claim puts the finalizer and a state on an object in one write, provided
// that nobody has changed it. It returns the new resourceVersion.
func (s *Store) Claim(ctx context.Context, in *Inputs, state string) (string, error) {
	claimed := in.metadata()
	if isChanged, err := Keeper.Claim(claimed, state); !isChanged {
		return in.Object.GetResourceVersion(), err
	}
	change := metadataPatch{Annotations: map[string]*string{annotation.Clusters: &state}}
	if !in.Claimed() {
		change.Finalizers = &claimed.Finalizers
	}
	resourceVersion, err := patchMetadata(ctx, s.opts.Metadata.Resource(in.Kind.Federated), in.Object, change)
	return resourceVersion, in.Kind.withhold(err)
}

// metadata returns a copy of what Keeper edits.
func (in *Inputs) metadata() *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Annotations: in.Object.GetAnnotations(), Finalizers: in.Object.GetFinalizers()}
}

// Claimed reports whether the object has the finalizer.
func (in *Inputs) Claimed() bool { return Keeper.HasClaimed(in.Object) }

// State returns the stored state, or "".
func (in *Inputs) State() string { return in.Object.GetAnnotations()[annotation.Clusters] }

// Finalize lets a deleted object go.
func (s *Store) Finalize(ctx context.Context, in *Inputs) error {
	released := in.metadata()
	if !Keeper.Release(released) {
		return nil
	}
	_, err := patchMetadata(ctx, s.opts.Metadata.Resource(in.Kind.Federated), in.Object, metadataPatch{Finalizers: &released.Finalizers})
	return in.Kind.withhold(err)
}

// ClearAnnotation removes an annotation from this version of the system namespace.
func (s *Store) ClearAnnotation(ctx context.Context, system *unstructured.Unstructured, key string) error {
	_, err := patchMetadata(ctx, s.opts.Metadata.Resource(Namespaces), system, metadataPatch{Annotations: map[string]*string{key: nil}})
	return err
}

// WriteStatus replaces an object's status, and that of no later object of its name.
// It returns the new resourceVersion.
func (s *Store) WriteStatus(ctx context.Context, in *Inputs, status json.RawMessage) (string, error) {
	body := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/uid","value":%q},{"op":"add","path":"/status","value":%s}]`, in.Object.GetUID(), status)
	resourceVersion, err := patch(ctx, s.opts.Metadata.Resource(in.Kind.Federated), in.Object, types.JSONPatchType, body, "status")
	return resourceVersion, in.Kind.withhold(err)
}

// HasMovedOn asks the hub whether an object has gone, changed its spec or left the
// shard. It is false if the hub does not answer soon.
func (s *Store) HasMovedOn(ctx context.Context, in *Inputs) bool {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	live, err := s.opts.Metadata.Resource(in.Kind.Federated).Namespace(in.Object.GetNamespace()).Get(ctx, in.Object.GetName(), metav1.GetOptions{})
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return live.UID != in.Object.GetUID() || live.Generation != in.Object.GetGeneration() || !s.opts.Shard.Matches(labels.Set(live.Labels))
}

// HasFederated asks the hub whether a member's object has a federated one, in any shard.
func (s *Store) HasFederated(ctx context.Context, kind Kind, ref federate.Ref) (bool, error) {
	member := &unstructured.Unstructured{}
	member.SetGroupVersionKind(ref.GroupKind().WithVersion(kind.Target.Version))
	member.SetNamespace(ref.Namespace)
	member.SetName(ref.Name)
	resource, err := federate.New(member, federate.Spec{}, federate.Options{Types: []federate.Type{kind.Target}, IdentityOnly: true})
	if err != nil {
		return false, err
	}
	// Its namespace and name are not always the copy's.
	federated, err := resource.Federated()
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = s.client.Resource(kind.Federated).Namespace(federated[0].GetNamespace()).Get(ctx, federated[0].GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, kind.withhold(err)
}

// HasContents asks the hub whether any object in a namespace may have copies.
// The caches would miss other shards and disabled kinds.
func (s *Store) HasContents(ctx context.Context, namespace string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, kind := range s.snapshot() {
		if !kind.Target.Namespaced {
			continue
		}
		found, err := anyHasCopies(ctx, s.client.Resource(kind.Federated).Namespace(namespace))
		if found || err != nil && !apierrors.IsNotFound(err) {
			return found, kind.withhold(err)
		}
	}
	return false, nil
}

// anyHasCopies lists objects until it finds one that may have copies.
func anyHasCopies(ctx context.Context, api dynamic.ResourceInterface) (bool, error) {
	errFound := errors.New("found")
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return api.List(ctx, opts)
	}}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		obj, _ := item.(*unstructured.Unstructured)
		if clusters, _ := annotation.ClustersOf(obj); len(clusters) > 0 {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func finalizersWithout(obj *unstructured.Unstructured, finalizer string) *[]string {
	return new(slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == finalizer }))
}

func patchMetadata(ctx context.Context, api metadata.Getter, obj *unstructured.Unstructured, change metadataPatch) (string, error) {
	change.UID, change.ResourceVersion = obj.GetUID(), obj.GetResourceVersion()
	body, err := json.Marshal(map[string]metadataPatch{"metadata": change})
	if err != nil {
		return "", err
	}
	return patch(ctx, api, obj, types.MergePatchType, body)
}

func patch(ctx context.Context, api metadata.Getter, obj *unstructured.Unstructured, format types.PatchType, body []byte, subresources ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := api.Namespace(obj.GetNamespace()).Patch(ctx, obj.GetName(), format, body, metav1.PatchOptions{FieldManager: fieldManager}, subresources...)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return "", fmt.Errorf("the cache is behind the hub: %w", queue.ErrAgain)
	case err != nil:
		return "", err
	}
	return stored.GetResourceVersion(), nil
}

// withhold drops the hub's words about a FederatedSecret, which may quote its values.
func (k Kind) withhold(err error) error {
	var answer apierrors.APIStatus
	if k.Target.GroupKind() != (schema.GroupKind{Kind: "Secret"}) || !errors.As(err, &answer) {
		return err
	}
	// Even the reason may be a webhook's own text.
	code := int(answer.Status().Code)
	reason := strings.ReplaceAll(http.StatusText(code), " ", "")
	return fmt.Errorf("the hub answered %d %s (text withheld: it may quote the Secret)", code, reason)
}
