package member

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// This file has what a client refuses by itself, without a request.

// Impersonator is propagate.Impersonator.
type Impersonator interface {
	Impersonate(user string) (dynamic.Interface, error)
}

// ErrOutside is in the fault of an address that the member's namespaces do not cover.
var ErrOutside = errors.New("the member is limited to some namespaces")

// Impersonate has all later requests made as a user, unless that is empty. If that cannot be done, they all fail.
func (c *Client) Impersonate(user string) {
	if user == "" || c.member.Err != nil {
		return
	}
	err := errors.New("make it with propagate.NewClient, or implement propagate.Impersonator")
	if impersonator, isOne := c.dynamic.(Impersonator); isOne {
		c.dynamic, err = impersonator.Impersonate(user)
	}
	if err != nil {
		c.refusal = outcome.Faultf(outcome.Forbidden, "the member's client cannot act as %q: %w", user, err)
	}
}

// Covers reports whether a namespace, or with an empty one the cluster's scope, is ours to use.
func (m *Member) Covers(namespace string) bool { return Covers(m.Namespaces, namespace) }

// Covers is [Member.Covers] for a member with these Namespaces.
func Covers(limit []string, namespace string) bool {
	return len(limit) == 0 || slices.Contains(limit, namespace)
}

func (c *Client) refusalOf(at Address) *outcome.Fault {
	if c.refusal != nil || c.member.Covers(at.Namespace) {
		return c.refusal
	}
	return c.member.Outside()
}

// Outside returns the fault of an address that the member's namespaces do not cover.
func (m *Member) Outside() *outcome.Fault {
	return outcome.Faultf(outcome.Forbidden, "%w: %s", ErrOutside, strings.Join(m.Namespaces, ", "))
}

// CleanNamespaces returns a sorted copy of a member's namespaces.
func CleanNamespaces(namespaces []string) ([]string, error) {
	for _, name := range namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fmt.Errorf("%q is not the name of a namespace", name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(namespaces))), nil
}
