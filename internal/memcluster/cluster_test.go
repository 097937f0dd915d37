package memcluster_test

import (
	"testing"

	"github.com/fedsync/fedsync/internal/memcluster"
	"github.com/fedsync/fedsync/internal/memcluster/contract"
)

func TestContract(t *testing.T) { contract.Run(t, memcluster.New().Client(nil), "shop") }
