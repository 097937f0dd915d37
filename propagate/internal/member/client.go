package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Address is an object's identity, and where it is served.
type Address struct {
	federate.Ref
	Resource schema.GroupVersionResource
}

var errWithheld = errors.New("the write was not sent")

// ErrSuperseded is the cause with which to cancel work that other work follows. The writes that
// were sent are then waited for, since one that landed late could undo the other work.
var ErrSuperseded = errors.New("other work has taken its place")

// Client sends one call's requests to a member. It is safe for concurrent use.
// Each call tries the cluster anew, whatever an earlier one found.
type Client struct {
	// WriteGrace is how long a write that was sent may still take after its context has ended.
	// Its answer is all that tells whether it has landed.
	WriteGrace time.Duration

	// BeforeWrite, if not nil, is the last word on each write.
	BeforeWrite func() error

	member *Member
	// dynamic is the member's, or that of another user. It is not used if refusal is set.
	dynamic dynamic.Interface
	refusal *outcome.Fault
	timeout time.Duration
	// validation is the fieldValidation directive of writes.
	validation string

	identity    Memo[string, types.UID]
	definitions Memo[schema.GroupResource, Definition]
	scales      Memo[schema.GroupVersionResource, []string]

	// probing has room for one probe at a time. It guards answered, which is when
	// the latest successful probe ended.
	probing  chan struct{}
	answered time.Time
	down     atomic.Pointer[outcome.Fault]
}

// NewClient returns a client whose requests each take at most timeout.
func (m *Member) NewClient(timeout time.Duration, allowUnknownFields bool) *Client {
	c := &Client{member: m, dynamic: m.Dynamic, timeout: timeout, validation: metav1.FieldValidationStrict, probing: make(chan struct{}, 1)}
	if allowUnknownFields {
		c.validation = metav1.FieldValidationIgnore
	}
	if m.Err != nil {
		c.down.Store(&outcome.Fault{Reason: outcome.Unreachable, Err: m.Err})
	}
	return c
}

// Get returns the object, or nil where the server says that this very object is absent.
func (c *Client) Get(ctx context.Context, at Address) (*unstructured.Unstructured, *outcome.Fault) {
	return c.do(ctx, at, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		obj, err := api.Get(ctx, at.Name, metav1.GetOptions{})
		if isGone(err, at) {
			return nil, nil
		}
		return obj, err
	})
}

// List returns the objects that match selector, in at's namespace or in all.
func (c *Client) List(ctx context.Context, at Address, selector string) ([]*unstructured.Unstructured, *outcome.Fault) {
	if at.Namespace == "" && !c.member.Covers("") {
		return c.listInEachNamespace(ctx, at, selector)
	}
	fault := c.refusalOf(at)
	if fault != nil {
		return nil, fault
	}
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		var page *unstructured.UnstructuredList
		page, fault = Request(ctx, c, at, func(ctx context.Context) (*unstructured.UnstructuredList, error) { return c.api(at).List(ctx, opts) })
		if fault != nil {
			return nil, fault.Err
		}
		return page, nil
	})
	var objs []*unstructured.Unstructured
	err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		if obj, ok := item.(*unstructured.Unstructured); ok {
			objs = append(objs, obj)
		}
		return nil
	})
	switch {
	case err == nil:
		return objs, nil
	case ctx.Err() != nil:
		return nil, Cancelled(ctx)
	case fault == nil:
		return nil, classify(err, at)
	}
	return nil, fault
}

func (c *Client) listInEachNamespace(ctx context.Context, at Address, selector string) (all []*unstructured.Unstructured, _ *outcome.Fault) {
	if kind, isBuiltIn := kinds.Lookup(at.GroupKind()); isBuiltIn && !kind.Namespaced {
		return nil, c.refusalOf(at)
	}
	for _, at.Namespace = range c.member.Namespaces {
		objs, fault := c.List(ctx, at, selector)
		if fault != nil {
			return nil, fault
		}
		all = append(all, objs...)
	}
	return all, nil
}

// Create creates obj.
func (c *Client) Create(ctx context.Context, at Address, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, *outcome.Fault) {
	return c.write(ctx, at, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Create(ctx, obj, metav1.CreateOptions{DryRun: dryRunAll(dryRun), FieldManager: marker.FieldManager, FieldValidation: c.validation})
	})
}

// Update replaces the object whose UID and resourceVersion obj carries.
func (c *Client) Update(ctx context.Context, at Address, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, *outcome.Fault) {
	return c.write(ctx, at, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Update(ctx, obj, metav1.UpdateOptions{DryRun: dryRunAll(dryRun), FieldManager: marker.FieldManager, FieldValidation: c.validation})
	})
}

// Apply applies obj, taking its fields from other managers.
func (c *Client) Apply(ctx context.Context, at Address, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, *outcome.Fault) {
	force := true
	// The dynamic client's Apply cannot ask for field validation.
	return c.patch(ctx, at, types.ApplyPatchType, obj, metav1.PatchOptions{DryRun: dryRunAll(dryRun), Force: &force, FieldValidation: c.validation})
}

// MergePatch sends a JSON merge patch.
func (c *Client) MergePatch(ctx context.Context, at Address, patch *unstructured.Unstructured) (*unstructured.Unstructured, *outcome.Fault) {
	return c.patch(ctx, at, types.MergePatchType, patch, metav1.PatchOptions{})
}

// Restore gives a recreated copy, by a merge patch, the fields that others had
// written to its predecessor. They get a manager of their own, since they are not ours.
func (c *Client) Restore(ctx context.Context, at Address, patch *unstructured.Unstructured, uid types.UID) (*unstructured.Unstructured, *outcome.Fault) {
	patch = patch.DeepCopy()
	patch.SetUID(uid)
	return c.patch(ctx, at, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: marker.FieldManager + "-retained"})
}

func (c *Client) patch(ctx context.Context, at Address, kind types.PatchType, body *unstructured.Unstructured, opts metav1.PatchOptions) (*unstructured.Unstructured, *outcome.Fault) {
	opts.FieldManager = cmp.Or(opts.FieldManager, marker.FieldManager)
	return c.write(ctx, at, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		data, err := body.MarshalJSON()
		if err != nil {
			return nil, err
		}
		return api.Patch(ctx, at.Name, kind, data, opts)
	})
}

// Delete deletes live, and no later or other object of its name.
func (c *Client) Delete(ctx context.Context, at Address, live *unstructured.Unstructured, opts metav1.DeleteOptions) *outcome.Fault {
	if uid, version := live.GetUID(), live.GetResourceVersion(); uid != "" || version != "" {
		opts.Preconditions = &metav1.Preconditions{UID: &uid, ResourceVersion: &version}
	}
	if opts.PropagationPolicy == nil {
		background := metav1.DeletePropagationBackground
		opts.PropagationPolicy = &background
	}
	_, fault := c.write(ctx, at, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return nil, api.Delete(ctx, at.Name, opts)
	})
	return fault
}

func dryRunAll(dryRun bool) []string {
	if dryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (c *Client) api(at Address) dynamic.ResourceInterface {
	return c.dynamic.Resource(at.Resource).Namespace(at.Namespace)
}

func (c *Client) do(ctx context.Context, at Address, send func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, *outcome.Fault) {
	if fault := c.refusalOf(at); fault != nil {
		return nil, fault
	}
	return Request(ctx, c, at, func(ctx context.Context) (*unstructured.Unstructured, error) { return send(ctx, c.api(at)) })
}

func (c *Client) write(ctx context.Context, at Address, send func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, *outcome.Fault) {
	if c.BeforeWrite != nil {
		unchecked := send
		send = func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			if err := c.BeforeWrite(); err != nil {
				return nil, fmt.Errorf("%w: %w", errWithheld, err)
			}
			return unchecked(ctx, api)
		}
	}
	if ctx.Done() == nil || ctx.Err() != nil {
		return c.do(ctx, at, send)
	}
	lingering, cancel := deadline.Linger(ctx, func() time.Duration {
		if errors.Is(context.Cause(ctx), ErrSuperseded) {
			return c.timeout
		}
		return c.WriteGrace
	})
	defer cancel()
	// Only a write that has been sent lingers, and not one that still waits for its slot.
	var isWithheld atomic.Bool
	obj, fault := c.do(lingering, at, func(lingering context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		if ctx.Err() != nil {
			isWithheld.Store(true)
			return nil, errWithheld
		}
		return send(lingering, api)
	})
	if isWithheld.Load() {
		return nil, Cancelled(ctx)
	}
	if fault.Is(outcome.Cancelled) {
		return nil, outcome.Faultf(outcome.Cancelled, "the write was sent, and may have landed: %w", ctx.Err())
	}
	return obj, fault
}
