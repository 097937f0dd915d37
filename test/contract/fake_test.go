package fakecluster_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/contract"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	client := fakecluster.New(fakecluster.Options{}).Client()
	contract.Run(t, client)
	t.Run("namespace deletion", func(t *testing.T) { contract.RunNamespaceDeletion(t, client) })
}
