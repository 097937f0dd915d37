package decide_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/version"
)

func TestWhenACacheMissIsTrusted(t *testing.T) {
	plain, shareable := federate.Ref{Kind: "Secret", Name: "a"}, federate.Ref{Kind: "Namespace", Name: "a"}
	for name, c := range map[string]struct {
		read                     decide.CachedRead
		want, deletingNamespaces bool
	}{
		"before a create":        {decide.CachedRead{Purpose: decide.ToWrite, Ref: plain}, true, true},
		"against the record":     {decide.CachedRead{Purpose: decide.ToWrite, Ref: plain, History: decide.History{Recorded: true}}, false, false},
		"of a shareable object":  {decide.CachedRead{Purpose: decide.ToWrite, Ref: shareable}, false, false},
		"in a plan":              {decide.CachedRead{Purpose: decide.ToPlan, Ref: plain}, false, false},
		"at a gate":              {decide.CachedRead{Purpose: decide.ToInspect, Ref: plain}, true, true},
		"where it is not placed": {decide.CachedRead{Purpose: decide.ToDeselect, Ref: plain}, true, false},
		"in a deletion":          {decide.CachedRead{Purpose: decide.ToRemove, Ref: plain}, false, false},
	} {
		for _, decision := range []*decide.Decision{nil, {Op: decide.Skip}} {
			assert.Equal(t, c.want, decide.Policy{}.TrustsCache(c.read, decision), name)
			assert.Equal(t, c.deletingNamespaces, decide.Policy{DeleteContainers: true}.TrustsCache(c.read, decision), name)
		}
	}
}

func TestCachedCopyOlderThanOurWriteIsNotTrusted(t *testing.T) {
	cached, _ := written(desire(t, configMap))
	for name, c := range map[string]struct {
		entry version.Entry
		want  bool
	}{
		"no record":           {version.Entry{}, true},
		"the same version":    {version.Entry{UID: "first", Version: "rv:5"}, true},
		"a newer version":     {version.Entry{Version: "rv:4"}, true},
		"an older version":    {version.Entry{Version: "rv:6"}, false},
		"the same generation": {version.Entry{Version: "gen:1"}, true},
		"an older generation": {version.Entry{Version: "gen:2"}, false},
		"another object":      {version.Entry{UID: "second", Version: "rv:4"}, false},
	} {
		assert.Equal(t, c.want, policy.TrustsCache(decide.CachedRead{Object: cached, History: decide.History{Entry: c.entry}}, nil), name)
	}
}

func TestWhichDecisionsNeedTheServersWord(t *testing.T) {
	cached, _ := written(desire(t, configMap))
	tracked := managed.Of(withManagers(t, cached, entry("fedsync", "Update", `{"f:data":{"f:a":{}}}`)).Object)
	for name, c := range map[string]struct {
		purpose  decide.Purpose
		decision decide.Decision
		recorded bool
		trusted  bool
	}{
		"current":                 {decide.ToWrite, decide.Decision{Op: decide.Keep}, true, true},
		"a new revision":          {decide.ToWrite, decide.Decision{Op: decide.Update, Owners: tracked}, true, true},
		"without managed fields":  {decide.ToWrite, decide.Decision{Op: decide.Update, Owners: managed.Of(cached.Object)}, true, false},
		"drift":                   {decide.ToWrite, decide.Decision{Op: decide.Update, Owners: tracked, Repair: true}, true, false},
		"foreign":                 {decide.ToPlan, decide.Decision{Op: decide.Refuse}, true, false},
		"foreign, at a gate":      {decide.ToInspect, decide.Decision{Op: decide.Refuse}, true, true},
		"to delete":               {decide.ToRemove, decide.Decision{Op: decide.Delete}, true, true},
		"to delete, not recorded": {decide.ToDeselect, decide.Decision{Op: decide.Delete}, false, false},
		"to leave":                {decide.ToRemove, decide.Decision{Op: decide.Skip}, true, false},
	} {
		read := decide.CachedRead{Purpose: c.purpose, Object: cached, History: decide.History{Recorded: c.recorded}}
		assert.Equal(t, c.trusted, policy.TrustsCache(read, &c.decision), name)
	}
}
