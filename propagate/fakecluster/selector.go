package fakecluster

import (
	"iter"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// selector says which objects a list or a watch is about.
type selector struct {
	// prefix starts the key of every object that can match.
	prefix string
	labels labels.Selector
	fields fields.Selector
}

// allIn selects the objects of a namespace, or all objects if it is empty.
func allIn(namespace string) selector {
	s := selector{labels: labels.Everything(), fields: fields.Everything()}
	if namespace != "" {
		s.prefix = keyOf(namespace, "")
	}
	return s
}

func parseSelector(k kind, namespace string, opts metav1.ListOptions) (selector, error) {
	s := allIn(namespace)
	var err error
	s.labels, err = labels.Parse(opts.LabelSelector)
	if err != nil {
		return s, apierrors.NewBadRequest(err.Error())
	}
	s.fields, err = fields.ParseSelector(opts.FieldSelector)
	if err != nil {
		return s, apierrors.NewBadRequest(err.Error())
	}
	for _, requirement := range s.fields.Requirements() {
		if requirement.Field != nameField && requirement.Field != namespaceField {
			return s, unsupported("a field selector on " + requirement.Field + " is not supported")
		}
	}
	// A list of one object by name must not cost a pass over all the others.
	name, byName := s.fields.RequiresExactMatch(nameField)
	if byName && (namespace != "" || !k.namespaced) {
		s.prefix = keyOf(namespace, name)
	}
	return s, nil
}

// matches is false for nil.
func (s selector) matches(r *record) bool {
	if r == nil || !strings.HasPrefix(r.key, s.prefix) || !s.labels.Matches(r.labels) {
		return false
	}
	if s.fields.Empty() {
		return true
	}
	namespace, name := r.namespaceAndName()
	return s.fields.Matches(fields.Set{nameField: name, namespaceField: namespace})
}

// scan yields the matching records whose key is at least from, in order.
func (s selector) scan(objects *index, from string) iter.Seq[*record] {
	return func(yield func(*record) bool) {
		objects.ascend(max(from, s.prefix), func(r *record) bool {
			return strings.HasPrefix(r.key, s.prefix) && (!s.matches(r) || yield(r))
		})
	}
}
