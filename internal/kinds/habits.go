package kinds

import (
	"strings"

	"github.com/fedsync/fedsync/internal/tree"
)

// StatusHabits is what a CRD says about the status of its objects. It is zero for a kind without a CRD.
type StatusHabits struct {
	HasCRD, HasSubresource bool
	// IsShown is set if a printer column reads the status. Then an operator is sure to write one.
	IsShown bool
}

// StatusHabitsOf reads one version of a CRD.
func StatusHabitsOf(crd map[string]any, version string) StatusHabits {
	served := tree.Find(tree.Maps(crd, "spec", "versions"), "name", version)
	habits := StatusHabits{HasCRD: true, HasSubresource: tree.Map(served, "subresources", "status") != nil}
	for _, column := range tree.Maps(served, "additionalPrinterColumns") {
		habits.IsShown = habits.IsShown || strings.HasPrefix(tree.String(column, "jsonPath"), ".status")
	}
	return habits
}
