package member

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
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
		Reason:  status.Reason,
		Message: message + " (text withheld: it may quote the Secret)",
	}
	if status.Details != nil {
		clean.Details = &metav1.StatusDetails{RetryAfterSeconds: status.Details.RetryAfterSeconds}
		for _, cause := range status.Details.Causes {
			clean.Details.Causes = append(clean.Details.Causes, metav1.StatusCause{Type: cause.Type, Field: cause.Field})
		}
	}
	return &apierrors.StatusError{ErrStatus: clean}
}
