package work_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/propagate/internal/work"
)

func TestATaskIsAtTheVersionThatItsClusterGets(t *testing.T) {
	object := &work.Object{Address: member.BuiltIn(kinds.Job, "shop", "migrate")}
	task := work.Task{Object: object}
	assert.Equal(t, "v1", task.At().Resource.Version)
	task.Target.Version = "v2"
	assert.Equal(t, "v2", task.At().Resource.Version)
	assert.Equal(t, "v1", object.Resource.Version, "the object is shared by all clusters")
}
