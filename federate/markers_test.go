package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/policy"
)

// The constants are spelt out, so that go doc shows their values.
func TestExportedAnnotationsAreThoseThatAreRead(t *testing.T) {
	assert.Equal(t,
		[]string{policy.Keep, policy.Write, policy.MemberFields, policy.Expand, policy.HealthyWhen, policy.After, policy.Restart},
		[]string{
			federate.AnnotationKeep, federate.AnnotationWrite, federate.AnnotationMemberFields,
			federate.AnnotationExpand, federate.AnnotationHealthyWhen, federate.AnnotationAfter, federate.AnnotationRestart,
		})
}
