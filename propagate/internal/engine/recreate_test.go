package engine_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/version"
)

func TestWhenAnImmutableChangeRecreates(t *testing.T) {
	for name, c := range map[string]struct {
		prepare    func(*scene)
		want, said string
	}{
		"allowed":          {func(*scene) {}, "web Updated/Recreated", ""},
		"without a record": {func(s *scene) { s.opts.Tracker = version.NewMemory() }, "web Updated/Recreated", ""},
		"not allowed":      {func(s *scene) { s.opts.Recreate = false }, "web Failed/Immutable", "takes a new object"},
		"kept": {
			func(s *scene) { s.patch(web, `{"metadata": {"annotations": {"fedsync.io/keep": "true"}}}`) },
			"web Failed/Immutable", "not recreated, since it is marked",
		},
		"a typo": {func(s *scene) { s.eu.Admit(invalid) }, "web Failed/Invalid", ""},
		"a hidden change freeze": {
			func(s *scene) {
				s.eu.Admit(func(a fakecluster.Admission) error {
					switch {
					case a.OldObject == nil:
						return nil
					case tree.Equal(a.Object.Object["spec"], a.OldObject.Object["spec"]):
						return errors.New("frozen")
					}
					return invalid(a)
				})
			},
			"web Failed/Forbidden", "is not recreated",
		},
	} {
		inScene(t, func(s *scene) {
			s.opts.Recreate = true
			s.sync(web)
			before := s.get(web).GetUID()
			s.immutable("spec", "template")
			c.prepare(s)
			assert.Equal(s, []string{c.want}, s.sync(changed(web)), name)
			assert.Contains(s, s.said(), c.said, name)
			assert.Equal(s, strings.Contains(c.want, "Failed"), s.get(web).GetUID() == before, name)
		})
	}
}

func TestRecreateWaitsAndKeepsTheMembersReplicas(t *testing.T) {
	inScene(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(web)
		s.patch(web, `{"spec": {"replicas": 7}}`)
		s.patch(web, addFinalizer)
		s.immutable("spec", "template")

		plan := s.opts
		plan.Mode = engine.DryRun
		assert.Equal(s, []string{"web Updated/Recreated"}, s.reconcile(changed(web), plan))
		assert.Nil(s, s.get(web).GetDeletionTimestamp())

		assert.Equal(s, []string{"web Failed/Timeout"}, s.sync(changed(web)))
		s.patch(web, removeFinalizer)
		assert.Equal(s, []string{"web Created"}, s.sync(changed(web)))
		assert.EqualValues(s, 7, tree.Get(s.get(web).Object, "spec", "replicas"), "a later call finishes from the record")

		s.patch(web, addFinalizer)
		soon(func() { s.patch(web, removeFinalizer) })
		assert.Equal(s, []string{"web Updated/Recreated"}, s.sync(web))
		assert.EqualValues(s, 7, tree.Get(s.get(web).Object, "spec", "replicas"))
	})
}

func TestRecreateLeavesAnObjectThatTookTheName(t *testing.T) {
	inScene(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(web)
		s.patch(web, addFinalizer)
		s.immutable("spec", "template")
		soon(func() {
			s.patch(web, removeFinalizer)
			s.create(web)
		})
		assert.Equal(s, []string{"web Failed/NotOwned"}, s.sync(changed(web)))
		assert.Empty(s, s.get(web).GetLabels())
	})
}

func TestRecreateSparesWhatOwnsAClaim(t *testing.T) {
	inScene(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(widgets + widget)
		s.immutable("spec")
		claim := fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, spec: {a: b}, metadata: {name: data, namespace: shop,
			ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: widget, uid: %q}]}}`, s.get(widget).GetUID())
		s.create(claim)
		assert.Equal(s, []string{"widget Failed/Immutable"}, s.sync(changed(widget)))
		assert.Contains(s, s.said(), "would take PersistentVolumeClaim/shop/data")
		s.remove(claim)
		assert.Equal(s, []string{"widget Updated/Recreated"}, s.sync(changed(widget)))
	})
}
