package engine_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/fixture"
)

const ownNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}"

var nowhere = federate.OnClusters()

func (s *scene) delete(manifest string, opts propagate.DeleteOptions) propagate.Report {
	s.Helper()
	report, err := s.dispatcher().Delete(s.Context(), s.load(manifest), opts)
	require.NoError(s, err)
	return report
}

// beforeFirst runs act once, just before the dispatcher's first request of a method.
func (s *scene) beforeFirst(act func(), methods ...string) {
	once := sync.OnceFunc(act)
	s.servers = fleet.Fleet{members[0].Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(strings.Join(methods, " "), req.Method) {
			once()
		}
		return next.RoundTrip(req)
	})}
}

func TestLocalObjectIsNeverTouched(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		local := s.create(strings.Replace(configMap, `"1"`, "local", 1))
		s.syncFails(configMap, propagate.ReasonNotOwned)
		// A list shows only our copies, so here the create's conflict has to tell.
		report, _ := s.dispatcher().Sync(s.Context(), s.load(configMap), propagate.SyncOptions{ListReads: true})
		assert.Equal(s, []string{"Failed/NotOwned"}, summary(report))
		assert.Equal(s, []string{"Skipped/NotSelected"}, summary(s.syncWith(s.loadPlaced(nowhere, configMap), propagate.SyncOptions{})))
		assert.Equal(s, []string{"Skipped/NotOwned"}, summary(s.delete(configMap, propagate.DeleteOptions{})))
		assert.Equal(s, local, s.get(configMap))
	})
}

// This pins what no documentation promises: that an apply with resourceVersion 1 only creates.
func TestObjectCreatedAfterOurReadSurvives(t *testing.T) {
	t.Parallel()
	for name, manifest := range map[string]string{"ConfigMap": configMap, "Service": service, "Deployment": deployment, "custom": widget} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.knowWidgets()
				if manifest == widget {
					s.sync(widgetCRD)
				}
				s.beforeFirst(func() { s.create(manifest) }, http.MethodPost, http.MethodPatch)
				s.syncFails(manifest, propagate.ReasonNotOwned)
				assert.NotContains(s, s.get(manifest).GetLabels(), "fedsync.io/owner")
			})
		})
	}
}

func TestCopyReplacedAfterOurReadSurvives(t *testing.T) {
	t.Parallel()
	replace := func(s *scene) func() { return func() { s.remove(configMap); s.create(configMap) } }
	inBothModes(t, func(s *scene) {
		s.sync(configMap)
		s.beforeFirst(replace(s), http.MethodDelete)
		assert.Equal(s, []string{"Skipped/NotOwned"}, summary(s.delete(configMap, propagate.DeleteOptions{})))
		require.NotNil(s, s.get(configMap))

		s.remove(configMap)
		s.sync(configMap)
		s.beforeFirst(replace(s), http.MethodPut, http.MethodPatch)
		s.syncFails(strings.Replace(configMap, `"1"`, "new", 1), propagate.ReasonNotOwned)
		assert.Equal(s, "1", at(s.T, s.get(configMap).Object, "/data/a"))
	})
}

func TestConflictIsRetriedInPlace(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(configMap)
		s.beforeFirst(func() { s.patch(configMap, "{metadata: {labels: {theirs: x}}}") }, http.MethodPut, http.MethodPatch)
		assert.Equal(s, []string{"Updated"}, summary(s.sync(strings.Replace(configMap, `"1"`, "new", 1))))
		assert.Contains(s, s.get(configMap).GetLabels(), "theirs")
	})
}

func TestAdoptionAndRelease(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		local := s.create(strings.Replace(configMap, `"1"`, "local", 1))
		s.opts.Adopt = propagate.AdoptUnowned
		assert.Equal(s, []string{"Updated/Adopted"}, summary(s.sync(configMap)))
		assert.Equal(s, local.GetUID(), s.get(configMap).GetUID())
		s.requireQuiet(configMap)

		s.opts.Owner = "rival"
		s.syncFails(configMap, propagate.ReasonNotOwned)
		s.opts.Adopt = propagate.AdoptAny
		assert.Equal(s, []string{"Updated/Adopted"}, summary(s.sync(configMap)))

		assert.Equal(s, []string{"Released"}, summary(s.delete(configMap, propagate.DeleteOptions{Release: true})))
		assert.Empty(s, propagate.Diff(fixture.Object(s, s.expand(strings.Replace(configMap, "{name:", "{namespace: $NS, name:", 1))), s.get(configMap)).Unified)
	})
}

func TestRemovalLimit(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		manifest := fixture.ConfigMaps(60, "x")
		s.sync(manifest)
		s.writes()
		mistyped := s.loadPlaced(federate.Matching(selector("name", "m1-typo")), manifest)
		report := s.syncWith(mistyped, propagate.SyncOptions{})
		assert.Equal(s, map[string]int{"m1 Skipped/RemovalLimit": 60}, tally(report))
		assert.False(s, report.Done())
		assert.Empty(s, s.writes())

		report = s.syncWith(mistyped, propagate.SyncOptions{MaxRemovals: new(60)})
		assert.Equal(s, map[string]int{"m1 Deleted/Deselected": 60}, tally(report))
	})
}

func TestPrune(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"record", "listing"} {
		t.Run(by, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.syncWith(s.load(stream(configMap, service)), propagate.SyncOptions{Set: s.namespace})
				s.syncWith(s.load(account), propagate.SyncOptions{Set: "other"})
				s.sync(deployment)
				// As a cluster's controllers do: the Service's labels, on another object.
				endpoints := "{apiVersion: v1, kind: Endpoints, metadata: {name: web-abcde, labels: {fedsync.io/owner: test, fedsync.io/set: $NS}}}"
				s.create(endpoints)

				opts := propagate.SyncOptions{Set: s.namespace, Prune: true}
				if by == "listing" {
					s.opts.Tracker = nil
					s.knowWidgets()
					opts.PruneTypes = append(append(federate.DefaultTypes(), s.types...), s.load(endpoints)[0].Type())
				}
				assert.Equal(s, []string{"Unchanged", "Deleted/Pruned"}, summary(s.syncWith(s.load(configMap), opts)))
				assert.Nil(s, s.get(service))

				whole := propagate.DeleteOptions{Set: opts.Set, Prune: true, PruneTypes: opts.PruneTypes}
				assert.Equal(s, []string{"Deleted/Pruned"}, summary(s.delete("", whole)))
				for _, survivor := range []string{account, deployment, endpoints} {
					assert.NotNil(s, s.get(survivor), survivor)
				}
			})
		})
	}
}

func TestNamespacesAndCRDs(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		containers := stream(ownNamespace, widgetCRD)
		s.sync(containers)
		report := s.syncWith(s.loadPlaced(nowhere, containers), propagate.SyncOptions{})
		assert.Equal(s, []string{"Released/Deselected", "Released/Deselected"}, summary(report))
		// Without the note of their origin, they are as if someone else had made them.
		for _, manifest := range []string{ownNamespace, widgetCRD} {
			s.patch(manifest, "{metadata: {annotations: null}}")
		}
		assert.Equal(s, []string{"Unchanged/Shared"}, summary(s.sync(ownNamespace)))
		assert.Equal(s, []string{"Skipped/NotOwned"}, summary(s.delete(ownNamespace, propagate.DeleteOptions{})))

		s.opts.Adopt = propagate.AdoptUnowned
		s.sync(stream(strings.Replace(ownNamespace, "}}", ", labels: {a: b}}}", 1), widgetCRD))
		assert.Equal(s, []string{"Released", "Released"}, summary(s.delete(containers, propagate.DeleteOptions{})), "adopted, not created")
		assert.Nil(s, s.get(ownNamespace).GetDeletionTimestamp())

		created := strings.Replace(ownNamespace, "own", "created", 1)
		s.sync(created)
		report = s.delete(created, propagate.DeleteOptions{})
		assert.Equal(s, []string{"Deleted/Terminating"}, summary(report))
		assert.False(s, report.Done())
		assert.Positive(s, report.RetryAfter())
	})
}

func TestUnservedVersionIsNotAbsence(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.knowWidgets()
	assert.Equal(t, []string{"Skipped/Absent"}, summary(s.delete(widget, propagate.DeleteOptions{})), "with no CRD there is no object")

	s.sync(stream(widgetCRD, widget))
	s.patch(widgetCRD, "[{op: replace, path: /spec/versions/0/served, value: false}]")
	eventually(t, func(c *assert.CollectT) { assert.Nil(c, s.get(widget)) })
	report, _ := s.dispatcher().Delete(t.Context(), s.load(widget), propagate.DeleteOptions{})
	assert.Equal(t, []string{"Failed/KindNotServed"}, summary(report))
}
