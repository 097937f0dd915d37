package member

import (
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate/internal/outcome"
)

func TestDenialsAreForbiddenWhateverTheirCode(t *testing.T) {
	for _, c := range []struct {
		code          int32
		message, want string
	}{
		{422, `deployments.apps "web" is forbidden: ValidatingAdmissionPolicy 'freeze' with binding 'freeze' denied request: no`, outcome.Forbidden},
		{422, `configmaps "a" is forbidden: ValidatingAdmissionPolicy 'freeze' denied request: failed to configure policy`, outcome.Forbidden},
		{400, `admission webhook "freeze.example.com" denied the request: no`, outcome.Forbidden},
		{404, `admission webhook "freeze.example.com" denied the request without explanation`, outcome.Forbidden},
		{429, `admission webhook "busy.example.com" denied the request: later`, outcome.Throttled},
		{422, `Job.batch "a" is invalid: spec.template: Invalid value: "admission webhook "x" denied the request"`, outcome.Invalid},
	} {
		err := &apierrors.StatusError{ErrStatus: metav1.Status{Code: c.code, Message: c.message}}
		assert.Equal(t, c.want, classify(err, Address{}).Reason, c.message)
	}
}
