package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
)

func TestAnUnknownKindInGoNamesTheOptions(t *testing.T) {
	gadget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": map[string]any{"name": "a"}}}
	_, err := federate.New(gadget, federate.Spec{}, federate.Options{})
	assert.ErrorContains(t, err, "unknown kind Gadget.example.com: add it to Options.Types")
}
