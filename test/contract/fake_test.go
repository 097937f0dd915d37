package contract_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/contract"
)

// Package test/e2e/engine runs the same suite on a real server.
func TestFakeClusterKeepsTheContract(t *testing.T) {
	defer goleak.VerifyNone(t)
	client := fakecluster.New(fakecluster.Options{}).Client()
	contract.Run(t, client)
	t.Run("namespace deletion", func(t *testing.T) { contract.RunNamespaceDeletion(t, client) })
}
