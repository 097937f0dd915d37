package engine_test

import (
	"testing"

	"github.com/fedsync/fedsync/test/contract"
)

func TestRealServerMeetsTheFakeClustersContract(t *testing.T) {
	t.Parallel()
	var changed []string
	if members[0].IsBefore(t, 34) {
		changed = []string{"CRD deletion", "updates of missing ones", "kinds with a status"}
	}
	contract.Run(t, members[0].Client, changed...)
}

// It runs alone, since Kubernetes' controllers act on every test's objects.
func TestRealNamespaceDeletionMeetsTheFakeClustersContract(t *testing.T) {
	members[0].RunControllers(t, "namespace")
	contract.RunNamespaceDeletion(t, members[0].Client)
}
