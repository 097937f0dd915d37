package fakecluster

import (
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// page is the answer to a list. It can be decoded without the lock.
type page struct {
	kind     kind
	revision int64
	records  []*record
	// next is the continue token: the revision, a colon, and the first key of the next page.
	next string
}

func (c *Cluster) list(k kind, namespace string, opts metav1.ListOptions) (*page, error) {
	if err := checkListOptions(opts); err != nil {
		return nil, err
	}
	selected, err := parseSelector(k, namespace, opts)
	if err != nil {
		return nil, err
	}
	revision, from, err := c.listStart(opts)
	if err != nil {
		return nil, err
	}
	objects, kept := c.table(k.resource).objectsAt(revision)
	if !kept {
		return nil, expired(revision)
	}
	p := &page{kind: k, revision: revision}
	for r := range selected.scan(objects, from) {
		if opts.Limit > 0 && int64(len(p.records)) == opts.Limit {
			p.next = formatRevision(revision) + ":" + r.key
			break
		}
		p.records = append(p.records, r)
	}
	return p, nil
}

func checkListOptions(opts metav1.ListOptions) error {
	problems := listvalidation.ValidateListOptions(&internalversion.ListOptions{
		ResourceVersion: opts.ResourceVersion, ResourceVersionMatch: opts.ResourceVersionMatch,
		Continue: opts.Continue, SendInitialEvents: opts.SendInitialEvents,
	}, false)
	switch {
	case len(problems) > 0:
		return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "ListOptions"}, "", problems)
	case opts.Continue != "" && opts.ResourceVersion != "" && opts.ResourceVersion != "0":
		return apierrors.NewBadRequest("a list cannot have both a continue token and a resourceVersion")
	}
	return nil
}

// listStart returns the revision that a list shows, and the key at which it starts.
func (c *Cluster) listStart(opts metav1.ListOptions) (revision int64, from string, err error) {
	version := opts.ResourceVersion
	if opts.Continue != "" {
		version, from, _ = strings.Cut(opts.Continue, ":")
		if from == "" {
			return 0, "", apierrors.NewBadRequest("the continue token is not valid")
		}
	}
	revision, err = parseRevision(version)
	switch {
	case err != nil:
		return 0, "", err
	case revision > c.revision:
		// A reflector looks for this cause, and then lists without a resourceVersion.
		tooLarge := apierrors.NewTimeoutError(fmt.Sprintf("resourceVersion %d is ahead of the cluster's %d", revision, c.revision), 1)
		tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: metav1.CauseTypeResourceVersionTooLarge}}
		return 0, "", tooLarge
	case opts.Continue != "" || opts.ResourceVersionMatch == metav1.ResourceVersionMatchExact:
		return revision, from, nil
	}
	return c.revision, "", nil
}

// parseRevision returns 0 if any revision will do.
func parseRevision(resourceVersion string) (int64, error) {
	if resourceVersion == "" {
		return 0, nil
	}
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	if err != nil || revision < 0 {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%q is not a resourceVersion", resourceVersion))
	}
	return revision, nil
}

func (p *page) decode() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, len(p.records))}
	list.SetGroupVersionKind(p.kind.GroupVersion().WithKind(p.kind.Kind + "List"))
	list.SetResourceVersion(formatRevision(p.revision))
	list.SetContinue(p.next)
	for i, r := range p.records {
		list.Items[i] = *r.decodeAs(p.kind)
	}
	return list
}
