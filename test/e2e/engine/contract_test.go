package engine_test

import (
	"testing"

	"github.com/fedsync/fedsync/test/contract"
)

func TestRealServerMeetsTheFakeClustersContract(t *testing.T) {
	contract.Run(t, members[0].Client)
}

func TestRealNamespaceDeletionMeetsTheFakeClustersContract(t *testing.T) {
	members[0].RunControllers(t, "namespace")
	contract.RunNamespaceDeletion(t, members[0].Client)
}
