package managed_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/internal/tree"
)

func TestWhoHasWritten(t *testing.T) {
	type facts struct{ tracked, written, applied, shared bool }
	for name, c := range map[string]struct {
		entries []string
		want    facts
	}{
		"nobody":           {nil, facts{}},
		"our update":       {[]string{wrote("fedsync", "f:a: {}")}, facts{tracked: true, written: true}},
		"our apply":        {[]string{applied("fedsync", "f:a: {}")}, facts{tracked: true, written: true, applied: true}},
		"another's apply":  {[]string{applied("other", "f:a: {}")}, facts{tracked: true, shared: true}},
		"another's status": {[]string{through("status", wrote("other", "f:a: {}"))}, facts{tracked: true}},
		"another's scale":  {[]string{through("scale", wrote("other", "f:a: {}"))}, facts{tracked: true, shared: true}},
	} {
		t.Run(name, func(t *testing.T) {
			owners := managed.Of(widget(t, "{}", c.entries...))
			assert.Equal(t, c.want, facts{owners.Tracked(), owners.Written(), owners.Applied(), owners.Shared()})
		})
	}
}

func TestWhatWeShareWithTheUnknownManagerIsOurs(t *testing.T) {
	owners := managed.Of(widget(t, "{}", applied("fedsync", "f:a: {}, f:c: {}"), wrote("before-first-apply", "f:a: {}, f:b: {}"), wrote("other", "f:c: {}")))
	assert.Equal(t, []string{"b", "c"}, owners.Theirs().At("spec").Names())
}

func TestSlim(t *testing.T) {
	ours := wrote("fedsync", "f:a: {}")
	stub := "{manager: fedsync, operation: Update, apiVersion: example.com/v1}"
	shared := []string{ours, wrote("other", "f:b: {}")}
	for name, c := range map[string]struct{ entries, want []string }{
		"only our update":  {[]string{ours, through("status", wrote("other", "f:b: {}"))}, []string{stub}},
		"our apply":        {[]string{applied("fedsync", "f:a: {}")}, []string{applied("fedsync", "f:a: {}")}},
		"another's fields": {shared, shared},
		"no fields":        {[]string{"{manager: other}"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			want := tree.List(widget(t, "{}", c.want...), "metadata", "managedFields")
			assert.Equal(t, want, managed.Of(widget(t, "{}", c.entries...)).Slim())
		})
	}
}

func TestReadyForApply(t *testing.T) {
	ours := applied("fedsync", "f:a: {}")
	for name, c := range map[string]struct {
		entries []string
		want    bool
	}{
		"only applied":                    {[]string{ours, wrote("other", "f:a: {}")}, true},
		"also updated":                    {[]string{ours, wrote("fedsync", "f:b: {}")}, false},
		"applied at another version":      {[]string{strings.Replace(ours, "/v1", "/v2", 1)}, false},
		"shared with the unknown manager": {[]string{ours, wrote("before-first-apply", "f:a: {}")}, false},
		"apart from the unknown manager":  {[]string{ours, wrote("before-first-apply", "f:b: {}")}, true},
		"an installer to take over from":  {[]string{ours, wrote("helm", "f:b: {}")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, managed.Of(widget(t, "{}", c.entries...)).AfterInstallers(nil).ReadyForApply())
		})
	}
}
