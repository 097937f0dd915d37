package member

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

// Servers give these facts in the message alone.
var (
	strictField     = regexp.MustCompile(`unknown field ("(?:[^"\\]|\\.)*")`)
	undeclaredField = regexp.MustCompile(`\s\.(\S+): field not declared in schema`)
	missingAccount  = regexp.MustCompile(`error looking up service account ([a-z0-9-]+)/([a-z0-9.-]+):.*not found`)
	missingPriority = regexp.MustCompile(`no PriorityClass with name (\S+) was found`)
	admissionDenial = regexp.MustCompile(`^(admission webhook "[^"]*" denied the request|\S+( "[^"]*")? is forbidden: (ValidatingAdmissionPolicy|policy) \S+( with binding \S+)? denied request)`)
	// The object is too large, or an apply cannot handle it.
	invalidIn500   = regexp.MustCompile(`request is too large|message larger than max|failed to create typed (patch|live) object|failed to prune fields`)
	missingRuntime = regexp.MustCompile(`RuntimeClass "([^"]+)" not found`)
)

func statusOf(err error) (metav1.Status, bool) {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return metav1.Status{}, false
	}
	return status.Status(), true
}

func isStatus(err error) bool {
	_, ok := statusOf(err)
	return ok
}

// ClientThrottled reports whether waiting on the client's own limiter used up the
// deadline of a request, which was then never sent.
func ClientThrottled(err error) bool { return strings.Contains(err.Error(), "client rate limiter") }

// Unanswered reports whether a request was sent, and the server said nothing.
func Unanswered(err error) bool { return !isStatus(err) && !ClientThrottled(err) }

// isGone is stricter than IsNotFound: a version that is no longer served gives
// a 404 too, while the object lives on.
func isGone(err error, at Address) bool {
	status, _ := statusOf(err)
	return status.Reason == metav1.StatusReasonNotFound && status.Details != nil &&
		status.Details.Name == at.Name && status.Details.Kind == at.Resource.Resource &&
		!apierrors.IsUnexpectedServerError(err)
}

func classify(err error, at Address) *outcome.Fault {
	fault := &outcome.Fault{Reason: outcome.RequestFailed, Err: err}
	status, answered := statusOf(err)
	switch {
	case answered:
		classifyStatus(fault, status, at)
	case ClientThrottled(err):
		fault.Reason = outcome.Throttled
	case errors.Is(err, context.DeadlineExceeded):
		fault.Reason = outcome.Timeout
	}
	if at.GroupKind() == kinds.Secret {
		fault.Fields = printableFields(fault.Fields)
		fault.Err = redact(err, fault.Fields)
		if admissionDenial.MatchString(status.Message) {
			fault.Err = fmt.Errorf("a webhook or an admission policy denied it: %w", fault.Err)
		}
	}
	switch fault.Reason {
	case outcome.MissingDependency:
		fault.Err = fmt.Errorf("needs %s: %w", fault.Missing, fault.Err)
	case outcome.KindNotServed:
		fault.Err = fmt.Errorf("%s is not served at %s; is its CRD installed? %w", at.Resource.GroupResource(), at.Resource.Version, fault.Err)
	}
	return fault
}

func classifyStatus(fault *outcome.Fault, status metav1.Status, at Address) {
	code, err := int(status.Code), fault.Err
	// A webhook or a policy picks its own code, often that of an invalid object.
	if admissionDenial.MatchString(status.Message) && code != http.StatusTooManyRequests {
		fault.Reason = outcome.Forbidden
		return
	}
	fault.Missing = missingDependency(status, at)
	// Only these codes are looked into, since a 422 quotes the values it refuses.
	if code == http.StatusBadRequest || code == http.StatusInternalServerError {
		fault.Fields = unknownFields(status.Message)
	}
	switch {
	case fault.Missing.Name != "":
		fault.Reason = outcome.MissingDependency
	case len(fault.Fields) > 0:
		fault.Reason = outcome.UnknownField
	case code == http.StatusConflict || isGone(err, at):
		fault.Reason = outcome.Conflict
	case code == http.StatusNotFound:
		fault.Reason = outcome.KindNotServed
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		fault.Reason = outcome.Forbidden
	case code == http.StatusTooManyRequests:
		fault.Reason = outcome.Throttled
	case apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err):
		fault.Reason = outcome.Timeout
	case code == http.StatusUnprocessableEntity || code == http.StatusBadRequest || code == http.StatusRequestEntityTooLarge ||
		code == http.StatusInternalServerError && invalidIn500.MatchString(status.Message):
		fault.Reason = outcome.Invalid
		fault.Fields = invalidFields(status)
	}
}

func unknownFields(message string) []string {
	var fields []string
	for _, match := range strictField.FindAllStringSubmatch(message, -1) {
		if field, err := strconv.Unquote(match[1]); err == nil {
			fields = append(fields, field)
		}
	}
	for _, match := range undeclaredField.FindAllStringSubmatch(message, -1) {
		fields = append(fields, match[1])
	}
	return fields
}

func invalidFields(status metav1.Status) []string {
	if status.Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range status.Details.Causes {
		if cause.Field != "" && !slices.Contains(fields, cause.Field) {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

func missingDependency(status metav1.Status, at Address) federate.Ref {
	if status.Code != http.StatusNotFound && status.Code != http.StatusForbidden {
		return federate.Ref{}
	}
	if details := status.Details; details != nil && at.Namespace != "" {
		absent := status.Code == http.StatusNotFound && details.Kind == "namespaces"
		if absent || slices.ContainsFunc(details.Causes, func(cause metav1.StatusCause) bool { return cause.Type == "NamespaceTerminating" }) {
			return federate.Ref{Kind: kinds.Namespace.Kind, Name: at.Namespace}
		}
	}
	if match := missingAccount.FindStringSubmatch(status.Message); match != nil {
		return federate.Ref{Kind: kinds.ServiceAccount.Kind, Namespace: match[1], Name: match[2]}
	}
	if match := missingPriority.FindStringSubmatch(status.Message); match != nil {
		return federate.Ref{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: match[1]}
	}
	if match := missingRuntime.FindStringSubmatch(status.Message); match != nil {
		return federate.Ref{Group: "node.k8s.io", Kind: "RuntimeClass", Name: match[1]}
	}
	// A user who may not bind a role is refused a binding to one that is absent.
	// The status has the binding's resource, but the role's name.
	if details := status.Details; details != nil && status.Code == http.StatusNotFound && details.Group == kinds.ClusterRole.Group &&
		strings.HasSuffix(at.Kind, "Binding") && details.Name != "" && details.Name != at.Name {
		if at.Namespace != "" {
			return federate.Ref{Group: details.Group, Kind: "Role", Namespace: at.Namespace, Name: details.Name}
		}
		return federate.Ref{Group: details.Group, Kind: kinds.ClusterRole.Kind, Name: details.Name}
	}
	return federate.Ref{}
}

// FailedValidation reports whether the server's own rules refused a write. A
// policy or a webhook may answer with the same code.
func FailedValidation(fault *outcome.Fault) bool {
	return fault.Is(outcome.Invalid) && apierrors.IsInvalid(fault.Err)
}

// IsTransient reports whether a request failed without a verdict on its content.
func IsTransient(fault *outcome.Fault) bool {
	return fault.Is(outcome.Timeout, outcome.Unreachable, outcome.Throttled, outcome.RequestFailed, outcome.Cancelled)
}

// MayPassSoon reports whether a request is worth repeating at once. A cluster that is down is not waited for.
func MayPassSoon(fault *outcome.Fault) bool {
	return fault.Is(outcome.Timeout, outcome.Throttled, outcome.RequestFailed, outcome.Conflict)
}
