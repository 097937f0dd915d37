package output

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

func configMap(name string) federate.Ref {
	return federate.Ref{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func printed(t *testing.T, format Format, results ...propagate.Result) (stdout, stderr string) {
	var out, errOut strings.Builder
	require.NoError(t, Printer{Out: &out, Err: &errOut, Format: format}.Print(results))
	return out.String(), errOut.String()
}

var mixed = []propagate.Result{
	{Cluster: "eu", Ref: configMap("a"), Action: propagate.Created},
	{Cluster: "eu", Ref: configMap("b"), Action: propagate.Skipped, Reason: propagate.ReasonHeld, Message: "no placement"},
	{Cluster: "lab", Ref: configMap("a"), Action: propagate.Unchanged},
	{Cluster: "lab", Ref: configMap("b"), Action: propagate.Skipped, Reason: propagate.ReasonNotSelected},
	{Cluster: "us", Ref: configMap("a"), Action: propagate.Failed, Reason: propagate.ReasonUnreachable, Err: errors.New("refused")},
	{Cluster: "us", Ref: configMap("b"), Action: propagate.Failed, Reason: propagate.ReasonUnreachable, Err: errors.New("refused")},
}

func TestTable(t *testing.T) {
	stdout, stderr := printed(t, Default, mixed...)
	assert.Equal(t, `CLUSTER  OBJECT            ACTION     DETAIL
eu       ConfigMap/shop/a  Created
eu       ConfigMap/shop/b  Skipped    Held: no placement
lab      ConfigMap/shop/a  Unchanged
us       (2 results)       Failed     Unreachable: refused
Total: 1 Created, 1 Unchanged, 2 Failed, 1 Skipped (Held), 1 Skipped (NotSelected)
`, stdout)
	assert.Empty(t, stderr)
}

func TestNamesLeaveTheRestToStderr(t *testing.T) {
	stdout, stderr := printed(t, Name, mixed...)
	assert.Equal(t, "ConfigMap/shop/a\n", stdout)
	assert.Contains(t, stderr, "Unreachable: refused")
	assert.Contains(t, stderr, "Held: no placement")
}

func TestControlCharactersAreEscaped(t *testing.T) {
	const hostile = "a\x1b[2J\r\u009b\x7f\u202eb"
	result := propagate.Result{
		Cluster: hostile, Ref: configMap(hostile), Action: propagate.Updated, Message: hostile,
		Diff: &propagate.Difference{Unified: "+" + hostile + "\n"},
	}
	var remarks strings.Builder
	Notef(&remarks, "%s", hostile)
	Error(&remarks, errors.New(hostile))
	all := remarks.String()
	for _, format := range []Format{Default, YAML, JSON, Name} {
		stdout, stderr := printed(t, format, result)
		all += stdout + stderr
	}
	assert.False(t, strings.ContainsAny(all, "\x1b\r\u009b\x7f"), "%q", all)

	table, _ := printed(t, Default, result)
	assert.Contains(t, table, `a\u001b[2J\u000d\u009b\u007f\u202eb`)

	line, _ := printed(t, JSON, result)
	var decoded struct{ Name string }
	require.NoError(t, json.Unmarshal([]byte(line), &decoded))
	assert.Equal(t, hostile, decoded.Name)
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	var notATerminal strings.Builder
	progress := StartProgress(&notATerminal, "Applying", []propagate.Cluster{{Name: "eu"}, {Name: "us"}}, 2)
	progress.Observe(mixed[0])
	progress.Observe(mixed[1])
	progress.Observe(mixed[4])
	assert.Equal(t, "Applying 3/4, 2s, 1 failed, waiting for us", progress.line(2500*time.Millisecond))
	progress.Stop()
	assert.Empty(t, notATerminal.String())
}
