package managed_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/managed"
)

func TestUndisturbedLists(t *testing.T) {
	const sent = "{l: [{name: a, v: 1}, {name: b}]}"
	both := items(item("a", "f:v: {}"), item("b", ""))
	for name, c := range map[string]struct {
		live, ours, theirs string
		want               bool
	}{
		"an item got a default":    {"{l: [{name: a, v: 1}, {name: b, v: 0}]}", both, "", true},
		"admission added an item":  {"{l: [{name: side}, {name: a, v: 1}, {name: b}]}", both, "", true},
		"another added an item":    {"{l: [{name: side}, {name: a, v: 1}, {name: b}]}", both, items(item("side", "")), false},
		"another changed an item":  {"{l: [{name: a, v: 2}, {name: b}]}", items(item("a", ""), item("b", "")), items(item("a", "f:v: {}")), false},
		"an item was removed":      {"{l: [{name: a, v: 1}]}", items(item("a", "f:v: {}")), "", false},
		"the items were reordered": {"{l: [{name: b}, {name: a, v: 1}]}", both, "", false},
		"our atomic list":          {"{l: [{name: a, v: 1}, {name: b, v: 0}]}", "f:l: {}", "", true},
		"their atomic list":        {"{l: [{name: a, v: 1}, {name: b, v: 0}]}", "f:other: {}", "f:l: {}", false},
	} {
		t.Run(name, func(t *testing.T) {
			entries := []string{wrote("fedsync", c.ours)}
			if c.theirs != "" {
				entries = append(entries, wrote("other", c.theirs))
			}
			live := widget(t, c.live, entries...)
			assert.Equal(t, c.want, managed.Of(live).Undisturbed(widget(t, sent), false))
		})
	}
}

func TestUndisturbedKnowsWhatAServerOmitsFromBuiltInKinds(t *testing.T) {
	for name, c := range map[string]struct {
		sent    string
		omitted bool
	}{
		"a false that is omitted": {"hostNetwork: false", true},
		"a false that is stored":  {"allowPrivilegeEscalation: false", false},
		"a true":                  {"hostNetwork: true", false},
		"a zero that is omitted":  {"minReadySeconds: 0", true},
		"a zero that is stored":   {"replicas: 0", false},
		"a blank that is omitted": {"subPath: ''", true},
		"a blank that is stored":  {"storageClassName: ''", false},
		"an empty list":           {"args: []", true},
		"an empty map":            {"resources: {limits: {}}", true},
		"an empty selector":       {"selector: {}", false},
		"a map with a value":      {"resources: {cpu: 1}", false},
	} {
		t.Run(name, func(t *testing.T) {
			owners, sent := managed.Of(widget(t, "{a: 1}", wrote("fedsync", "f:a: {}"))), widget(t, "{a: 1, "+c.sent+"}")
			assert.Equal(t, c.omitted, owners.Undisturbed(sent, true))
			assert.False(t, owners.Undisturbed(sent, false), "a custom resource is stored as it is sent")
		})
	}
}

func TestUndisturbedIgnoresOnlyAStatusThatIsASubresource(t *testing.T) {
	ours, status := wrote("fedsync", "f:a: {}"), entry("other", "Update", "f:status: {f:phase: {}}")
	const live = "{a: 1}, status: {phase: new}"
	sent := widget(t, "{a: 1}, status: {phase: old}")
	assert.True(t, managed.Of(widget(t, live, ours, through("status", status))).Undisturbed(sent, false))
	assert.False(t, managed.Of(widget(t, live, ours, status)).Undisturbed(sent, false))
}
