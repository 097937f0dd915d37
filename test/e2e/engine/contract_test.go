package engine_test

import (
	"testing"

	"github.com/fedsync/fedsync/internal/memcluster/contract"
)

func TestRealServerMeetsTheSimulationsContract(t *testing.T) {
	contract.Run(t, members[0].Client, newScene(t).namespace)
}
