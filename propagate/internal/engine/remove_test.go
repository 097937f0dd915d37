package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/version"
)

var (
	configMapType = federate.Type{Version: "v1", Kind: "ConfigMap", Plural: "configmaps"}
	widgetType    = federate.Type{Group: "example.com", Version: "v1", Kind: "Widget", Plural: "widgets", Namespaced: true}
)

func discovers(err error, types ...federate.Type) func(context.Context) ([]federate.Type, error) {
	return func(context.Context) ([]federate.Type, error) { return types, err }
}

func TestCopyThatChangesBeforeItsDeletion(t *testing.T) {
	for want, meanwhile := range map[string]func(*scene){
		"settings Deleted":          func(s *scene) { s.patch(settings, `{"data": {"a": "x"}}`) },
		"settings Released":         func(s *scene) { s.patch(settings, `{"metadata": {"annotations": {"fedsync.io/keep": "true"}}}`) },
		"settings Skipped/Absent":   func(s *scene) { s.remove(settings) },
		"settings Skipped/NotOwned": func(s *scene) { s.remove(settings); s.create(settings) },
	} {
		inScene(t, func(s *scene) {
			s.sync(settings)
			s.beforeFirst("delete", func() { meanwhile(s) })
			assert.Equal(s, []string{want}, s.delete(settings))
		})
	}
}

func TestPlannedRemovalsWriteNothing(t *testing.T) {
	inScene(t, func(s *scene) {
		s.sync(blog + settings)
		s.writes()
		s.opts.Mode, s.opts.Prune = engine.Offline, true
		assert.Equal(s, []string{"blog Released/Pruned", "settings Deleted/Pruned"}, s.sync(""))
		assert.Empty(s, s.writes())
	})
}

func TestNamespaceIsDeletedOnlyOnceSeenToBeEmpty(t *testing.T) {
	const kept = "{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: blog, annotations: {fedsync.io/keep: 'true'}}}"
	for name, c := range map[string]struct {
		prepare func(*scene)
		want    string
	}{
		"empty":            {func(*scene) {}, "blog Deleted"},
		"with a kept one":  {func(s *scene) { s.create(kept) }, "blog Released"},
		"a refused list":   {func(s *scene) { s.refuse(errForbidden, "list configmaps") }, "blog Failed/Forbidden"},
		"failed discovery": {func(s *scene) { s.fleet.Members()[0].PruneTypes = discovers(errForbidden) }, "blog Failed/Forbidden"},
	} {
		inScene(t, func(s *scene) {
			s.fleet.Members()[0].ContentTypes = discovers(nil, configMapType, widgetType)
			s.sync(blog)
			c.prepare(s)
			assert.Equal(s, []string{c.want}, s.delete(blog), name)
		})
	}
}

func TestCRDOutlivesAnotherSetsObject(t *testing.T) {
	inScene(t, func(s *scene) {
		s.sync(widgets)
		other := s.opts
		other.Set = "other"
		s.reconcile(widget, other)
		assert.Equal(s, []string{"widgets.example.com Released"}, s.delete(widgets))
		assert.NotNil(s, s.get(widget))
	})
}

func TestOperatorOutlivesFinalizers(t *testing.T) {
	for name, input := range map[string]string{"of our object": widgets + widget + web, "of another's": widgets + web} {
		inScene(t, func(s *scene) {
			s.sync(input)
			if s.get(widget) == nil {
				s.opts.DeleteData = true
				s.create(widget)
			}
			s.patch(widget, addFinalizer)
			assert.Contains(s, s.delete(input), "web Skipped/RemovalWaiting", name)

			s.opts.FinalizerWait = time.Minute
			soon(func() { s.patch(widget, removeFinalizer) })
			assert.Subset(s, s.delete(input), []string{"web Deleted", "widgets.example.com Deleted"}, name)
		})
	}
}

func TestStatefulSetOutlivesAKeptClaim(t *testing.T) {
	const db = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}}"
	inScene(t, func(s *scene) {
		s.sync(db)
		s.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, spec: {a: b}, metadata: {name: data, namespace: shop,
			annotations: {fedsync.io/keep: 'true'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %q}]}}`, s.get(db).GetUID()))
		s.refuse(errForbidden, "list persistentvolumeclaims")
		assert.Equal(s, []string{"db Failed/Forbidden"}, s.delete(db))
		s.eu.Intercept(nil)
		assert.Equal(s, []string{"db Released"}, s.delete(db))
	})
}

func TestRemovalAtAVersionThatIsNotServed(t *testing.T) {
	unserved := strings.Replace(widget, "example.com/v1", "example.com/v2", 1)
	inScene(t, func(s *scene) {
		assert.Equal(s, []string{"widget Skipped/Absent"}, s.delete(unserved), "the cluster has no such kind")
		s.sync(widgets + widget)
		s.opts.Tracker = version.NewMemory()
		s.refuse(errForbidden, "get customresourcedefinitions")
		assert.Equal(s, []string{"widget Failed/KindNotServed"}, s.delete(unserved))
		s.eu.Intercept(nil)
		assert.Equal(s, []string{"widget Deleted"}, s.delete(unserved))
	})
}

func TestListingToPrune(t *testing.T) {
	broken := apierrors.NewInternalError(errors.New("the conversion webhook is down"))
	for name, c := range map[string]struct {
		prepare func(*scene)
		want    []string
		warning string
	}{
		"a kind that is not served": {func(*scene) {}, []string{"settings Deleted/Pruned"}, "does not serve widgets.example.com"},
		"another's broken kind":     {func(s *scene) { s.refuse(broken, "list widgets") }, []string{"settings Deleted/Pruned"}, "could not list Widget.example.com"},
		"a refused list":            {func(s *scene) { s.refuse(errForbidden, "list configmaps") }, []string{" Failed/Forbidden"}, ""},
		"a malformed type":          {func(s *scene) { s.fleet.Members()[0].PruneTypes = discovers(nil, federate.Type{}) }, []string{" Failed/Invalid"}, ""},
	} {
		inScene(t, func(s *scene) {
			s.sync(settings)
			s.opts.Tracker, s.opts.Prune = version.NewMemory(), true
			s.fleet.Members()[0].PruneTypes = discovers(nil, configMapType, widgetType)
			c.prepare(s)
			assert.Equal(s, c.want, s.sync(""), name)
			assert.Contains(s, strings.Join(s.summary.Warnings, ""), c.warning, name)
		})
	}
}
