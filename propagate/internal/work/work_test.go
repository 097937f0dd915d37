package work_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

func TestAnObjectIsAtTheVersionThatItsClusterGets(t *testing.T) {
	object := &work.Object{Address: member.BuiltIn(kinds.Job, "shop", "migrate")}
	assert.Equal(t, "v1", object.AtVersion("").Resource.Version)
	assert.Equal(t, "v2", object.AtVersion("v2").Resource.Version)
	assert.Equal(t, "v1", object.Resource.Version, "the object is shared by all clusters")
}
