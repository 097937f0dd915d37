package inside_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/inside"
)

type public struct {
	inside.Door[opener]
	hidden string
}

type opener struct{}

func (opener) Open(p *public) string {
	if p == nil {
		return "none"
	}
	return p.hidden
}

func TestOfOpensAValueEvenIfItIsNil(t *testing.T) {
	assert.Equal(t, "view", inside.Of(&public{hidden: "view"}))
	assert.Equal(t, "none", inside.Of((*public)(nil)))
}
