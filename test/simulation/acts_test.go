package simulation_test

import (
	"context"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// memberAct is something that people or programs in a member do to an object.
type memberAct struct {
	name string
	do   func(*member, *object)
	// spares has the objects to which it does not happen.
	spares []*object
}

// A Job's payload is immutable, and a Namespace has none. Replacing a Job would run
// it again by someone else's hand, and replacing a Namespace is a deletion of its contents.
var jobAndNamespace = []*object{job, team}

var (
	labelAndScale = &memberAct{name: "label and scale", do: (*member).labelAndScale}
	ignore        = &memberAct{name: "ignore", do: setMetadata("labels", ignoreLabel, "true")}
	unignore      = &memberAct{name: "stop ignoring", do: setMetadata("labels", ignoreLabel, "false")}
	keep          = &memberAct{name: "mark to be kept", do: setMetadata("annotations", helmKeepKey, "keep")}
	localObject   = &memberAct{"put a local object in its place", foreignObject(nil, false), jobAndNamespace}
	rivalsCopy    = &memberAct{"put another owner's copy in its place", foreignObject(map[string]string{ownerLabel: "rival", setLabel: set}, true), jobAndNamespace}
	otherSetsCopy = &memberAct{"put another set's copy in its place", foreignObject(map[string]string{ownerLabel: owner, setLabel: "other"}, true), jobAndNamespace}
	deleteAct     = &memberAct{name: "delete", do: (*member).delete}
	removeAct     = &memberAct{name: "remove by force", do: (*member).remove}

	memberActs = []*memberAct{
		labelAndScale, ignore, unignore, keep, localObject, rivalsCopy, otherSetsCopy, deleteAct, removeAct,
		{"put an object that inherited our labels in its place", foreignObject(map[string]string{ownerLabel: owner, setLabel: set}, false), jobAndNamespace},
		{"restore an old backup", (*member).restoreBackup, jobAndNamespace},
		{"add to the payload", (*member).addToPayload, jobAndNamespace},
		{name: "change our label", do: setMetadata("labels", "value", "drifted")},
		{name: "add a finalizer", do: (*member).addFinalizer},
	}
)

func (m *member) act(act *memberAct, o *object) {
	if !slices.Contains(act.spares, o) {
		m.world.tell("  %s, to %s: %s", m, o, act.name)
		act.do(m, o)
	}
}

func (m *member) edit(o *object, change func(*unstructured.Unstructured)) {
	if m.now(o).live == nil {
		return
	}
	obj := m.now(o).live.DeepCopy()
	change(obj)
	_, err := m.api(o).Update(context.Background(), obj, metav1.UpdateOptions{})
	m.check(err)
	m.observe(o)
}

func (m *member) delete(o *object) {
	if m.now(o).live != nil {
		m.check(m.api(o).Delete(context.Background(), o.name, metav1.DeleteOptions{}))
		m.observe(o)
	}
}

func (m *member) dropFinalizers(o *object) {
	if live := m.now(o).live; live != nil && len(live.GetFinalizers()) > 0 {
		m.edit(o, func(obj *unstructured.Unstructured) { obj.SetFinalizers(nil) })
	}
}

func (m *member) remove(o *object) {
	m.dropFinalizers(o)
	m.delete(o)
}

func (m *member) replace(o *object, obj *unstructured.Unstructured, foreign bool) {
	m.remove(o)
	if namespace := m.now(team); o.namespace == team.name && (namespace.live == nil || namespace.terminating) {
		return
	}
	created, err := m.api(o).Create(context.Background(), obj, metav1.CreateOptions{})
	m.check(err)
	if err == nil {
		m.foreign[created.GetUID()] = foreign
	}
	m.observe(o)
}

func setMetadata(part, key, value string) func(*member, *object) {
	return func(m *member, o *object) {
		m.edit(o, func(obj *unstructured.Unstructured) { tree.Set(obj.Object, value, "metadata", part, key) })
	}
}

// foreignObject makes an object with some labels. A copy also says that they are meant for it.
func foreignObject(labels map[string]string, isCopy bool) func(*member, *object) {
	return func(m *member, o *object) {
		obj := o.render(wish{revision: "ZZZZ"})
		obj.SetLabels(labels)
		if isCopy {
			obj.SetAnnotations(map[string]string{"fedsync.io/object": o.String()})
		}
		m.replace(o, obj, true)
	}
}

func (m *member) addToPayload(o *object) {
	m.edit(o, func(obj *unstructured.Unstructured) { tree.Map(obj.Object, o.payload...)["extra"] = "DDDD" })
}

func (m *member) addFinalizer(o *object) {
	if !m.now(o).terminating {
		m.edit(o, func(obj *unstructured.Unstructured) { obj.SetFinalizers([]string{"example.com/hold"}) })
	}
}

func (m *member) labelAndScale(o *object) {
	m.churns++
	m.edit(o, func(obj *unstructured.Unstructured) {
		tree.Set(obj.Object, strconv.Itoa(m.churns), "metadata", "labels", "theirs")
		// This lasts only where there is no status subresource. The controllers write the others.
		tree.Set(obj.Object, int64(m.churns), "status", "seen")
		if o == deployment {
			tree.Set(obj.Object, int64(m.churns), "spec", "replicas")
		}
	})
}

func (m *member) restoreBackup(o *object) {
	if s := m.now(o); s.live != nil {
		backup := s.live.DeepCopy()
		backup.SetResourceVersion("")
		tree.Map(backup.Object, o.payload...)["key"] = "EEEE"
		m.replace(o, backup, s.foreign)
	}
}
