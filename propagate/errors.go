package propagate

import (
	"fmt"
	"strings"

	"github.com/fedsync/fedsync/federate"
)

// Error is the failure of one object in one cluster. It wraps the server's
// error, so apierrors.IsForbidden and its like work on it. For a Secret the
// server's text is withheld, since it may quote values.
type Error struct {
	Cluster string
	Ref     federate.Ref
	Reason  Reason
	// Fields are the paths that the server objected to, such as "spec.ports[0].name".
	Fields []string
	// Missing is the dependency, for ReasonMissingDependency.
	Missing federate.Ref
	Err     error
}

// Error starts with the cluster and the object.
func (e *Error) Error() string { return fmt.Sprintf("%s: %s: %v", e.Cluster, e.Ref, e.Err) }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// joined is errors.Join with a bounded message, since one dead cluster can fail
// thousands of results.
type joined []error

const errorsShown = 10

func join(errs []error) error {
	if len(errs) == 0 {
		return nil
	}
	all := joined(errs)
	return &all
}

func (j *joined) Error() string {
	var lines []string
	for _, err := range (*j)[:min(len(*j), errorsShown)] {
		lines = append(lines, err.Error())
	}
	if more := len(*j) - errorsShown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

func (j *joined) Unwrap() []error { return *j }
