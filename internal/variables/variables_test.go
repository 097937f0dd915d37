package variables_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/variables"
)

func describe(v variables.Variable) (string, error) {
	return fmt.Sprintf("<%s|%s|%s|%t>", v.Source, v.Key, v.Default, v.HasDefault), nil
}

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"a${cluster.name}b":                             "a<|||false>b",
		"${cluster.labels.topology.kubernetes.io/zone}": "<labels|topology.kubernetes.io/zone||false>",
		"${cluster.values.a:-x:5000/y}${cluster.name}":  "<values|a|x:5000/y|true><|||false>",
		"${cluster.values.a:-}$":                        "<values|a||true>$",
		"$${cluster.name} $$${cluster.x":                "${cluster.name} $${cluster.x",
		"${cluster} ${HOME} $${x} ${cluster:regex} $":   "${cluster} ${HOME} $${x} ${cluster:regex} $",
	} {
		got, err := variables.Expand(text, describe)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
}

func TestBadSyntaxQuotesNothing(t *testing.T) {
	for _, text := range []string{
		"${cluster.hunter2}", "${cluster.value.hunter2}", "${cluster.values.hunter2", "${cluster.values.}", "${cluster.name.hunter2}",
		"${cluster.values.a:=hunter2}", "${cluster.values.hunter2 }", "${cluster.values.a:-${hunter2}}",
	} {
		_, err := variables.Find(map[string]any{"list": []any{1, text}})
		require.ErrorContains(t, err, "/list/1: a variable", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
