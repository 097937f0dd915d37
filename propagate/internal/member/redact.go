package member

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// redact rebuilds the error of a request about a Secret from its code, reason
// and field paths. Servers and webhooks echo values, even the whole live object.
func redact(err error, fields []string) error {
	status, answered := statusOf(err)
	if !answered {
		var network net.Error
		if errors.As(err, &network) || errors.Is(err, context.Canceled) || ClientThrottled(err) {
			return err
		}
		return fmt.Errorf("the request failed with a %T (text withheld: it may quote the Secret)", err)
	}
	message := fmt.Sprintf("the server answered %d %s", status.Code, http.StatusText(int(status.Code)))
	if len(fields) > 0 {
		message += " for " + strings.Join(fields, ", ")
	}
	clean := metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    status.Code,
		Reason:  knownReason(status.Reason),
		Message: message + " (text withheld: it may quote the Secret)",
	}
	if status.Details != nil {
		clean.Details = &metav1.StatusDetails{RetryAfterSeconds: status.Details.RetryAfterSeconds}
		for _, cause := range status.Details.Causes {
			if slices.Contains(fields, cause.Field) && knownCause.MatchString(string(cause.Type)) {
				clean.Details.Causes = append(clean.Details.Causes, metav1.StatusCause{Type: cause.Type, Field: cause.Field})
			}
		}
	}
	return &apierrors.StatusError{ErrStatus: clean}
}

var (
	plainPath  = regexp.MustCompile(`^[\w.-]+(\[[\w./-]+\])?$`)
	knownCause = regexp.MustCompile(`^FieldValue(NotFound|Required|Duplicate|Invalid|NotSupported|Forbidden|TooLong|TypeInvalid)$`)
)

// printableFields leaves out the paths that have an invalid key. "password:hunter2",
// typed without its space, is such a key.
func printableFields(fields []string) []string {
	return slices.DeleteFunc(fields, func(field string) bool { return !plainPath.MatchString(field) })
}

// knownReason drops a reason that a webhook made up, which may be any text.
func knownReason(reason metav1.StatusReason) metav1.StatusReason {
	known := []metav1.StatusReason{
		metav1.StatusReasonUnauthorized, metav1.StatusReasonForbidden, metav1.StatusReasonNotFound, metav1.StatusReasonAlreadyExists,
		metav1.StatusReasonConflict, metav1.StatusReasonInvalid, metav1.StatusReasonBadRequest, metav1.StatusReasonTooManyRequests,
		metav1.StatusReasonTimeout, metav1.StatusReasonServerTimeout, metav1.StatusReasonRequestEntityTooLarge,
		metav1.StatusReasonInternalError, metav1.StatusReasonServiceUnavailable,
	}
	if slices.Contains(known, reason) {
		return reason
	}
	return metav1.StatusReasonUnknown
}
