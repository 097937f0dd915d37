package propagate_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

// simulatedMember is a cluster, its faults, and the audit of what is written to it.
type simulatedMember struct {
	name    string
	cluster *fakecluster.Cluster

	down      bool
	loseReply bool
	// race happens to an object just before our next write to it.
	race   memberAct
	cached bool
	cache  map[schema.GroupVersionResource]*unstructured.Unstructured

	foreign    map[types.UID]bool
	wanted     func(*simulatedKind) bool
	writes     int
	violations []string
	churns     int
}

func newSimulatedMember(name string) *simulatedMember {
	return &simulatedMember{name: name, cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}}), foreign: map[types.UID]bool{}}
}

var errNoReply = errors.New("connection reset")

func (m *simulatedMember) intercept(_ context.Context, request fakecluster.Request, serve func() error) error {
	if m.down {
		return errNoReply
	}
	if !request.Writes() {
		return serve()
	}
	kind := simulatedKinds[slices.IndexFunc(simulatedKinds, func(k *simulatedKind) bool { return k.typ.GroupVersionResource() == request.Resource })]
	if race := m.race; race != nil {
		m.race = nil
		race(m, kind)
	}
	m.writes++
	before := m.get(kind)
	err := serve()
	if err == nil {
		m.audit(request.Verb, kind, before)
	}
	if m.loseReply {
		m.loseReply = false
		return errNoReply
	}
	return err
}

func (m *simulatedMember) audit(verb string, kind *simulatedKind, before *unstructured.Unstructured) {
	violate := func(what string) { m.violations = append(m.violations, fmt.Sprintf("%s of a %s %s", verb, kind, what)) }
	switch {
	case before != nil && m.untouchable(before):
		violate("that is foreign or ignored")
	case (verb == "delete") == m.wanted(kind):
		violate("against its placement")
	case verb == "update" && before == nil:
		violate("that had been deleted")
	case verb == "update":
		after := m.get(kind)
		if before.GetLabels()["theirs"] != after.GetLabels()["theirs"] || !slices.Equal(before.GetFinalizers(), after.GetFinalizers()) ||
			!tree.Equal(tree.Get(before.Object, "spec", "replicas"), tree.Get(after.Object, "spec", "replicas")) {
			violate("that lost what the member had set")
		}
	}
}

func (m *simulatedMember) untouchable(obj *unstructured.Unstructured) bool {
	return m.foreign[obj.GetUID()] || obj.GetLabels()["fedsync.io/ignore"] == "true"
}

// Get makes the member its own cache, which is as stale as its last refresh.
func (m *simulatedMember) Get(_ context.Context, resource schema.GroupVersionResource, _, _ string) (*unstructured.Unstructured, error) {
	return m.cache[resource], nil
}

func (m *simulatedMember) refreshCache() {
	m.cache = map[schema.GroupVersionResource]*unstructured.Unstructured{}
	for _, kind := range simulatedKinds {
		if live := m.get(kind); live != nil && live.GetLabels()["fedsync.io/owner"] != "" {
			m.cache[kind.typ.GroupVersionResource()] = live
		}
	}
}

// recover ends the member's faults and finishes its deletions.
func (m *simulatedMember) recover() {
	m.down, m.loseReply, m.race = false, false, nil
	for _, kind := range simulatedKinds {
		m.edit(kind, func(obj *unstructured.Unstructured) { obj.SetFinalizers(nil) })
		// A foreign object in the way costs a cached cluster a refused create in every sync.
		if live := m.get(kind); live != nil && m.foreign[live.GetUID()] && m.cached {
			m.remove(kind)
		}
	}
	m.refreshCache()
}

// churn does to every object what members do all day.
func (m *simulatedMember) churn() {
	for _, kind := range simulatedKinds {
		memberActs["label and scale"](m, kind)
	}
}

func (m *simulatedMember) api(kind *simulatedKind) dynamic.ResourceInterface {
	return m.cluster.DirectClient().Resource(kind.typ.GroupVersionResource()).Namespace("shop")
}

func (m *simulatedMember) check(err error) {
	if err != nil {
		m.violations = append(m.violations, "the member's own request failed: "+err.Error())
	}
}

func (m *simulatedMember) get(kind *simulatedKind) *unstructured.Unstructured {
	// The only error is that there is none.
	obj, _ := m.api(kind).Get(context.Background(), "it", metav1.GetOptions{})
	return obj
}

func (m *simulatedMember) edit(kind *simulatedKind, change func(*unstructured.Unstructured)) {
	if obj := m.get(kind); obj != nil {
		change(obj)
		_, err := m.api(kind).Update(context.Background(), obj, metav1.UpdateOptions{})
		m.check(err)
	}
}

func (m *simulatedMember) remove(kind *simulatedKind) {
	m.edit(kind, func(obj *unstructured.Unstructured) { obj.SetFinalizers(nil) })
	if m.get(kind) != nil {
		m.check(m.api(kind).Delete(context.Background(), "it", metav1.DeleteOptions{}))
	}
}

func (m *simulatedMember) replace(kind *simulatedKind, obj *unstructured.Unstructured, foreign bool) {
	m.remove(kind)
	created, err := m.api(kind).Create(context.Background(), obj, metav1.CreateOptions{})
	if m.check(err); err == nil {
		m.foreign[created.GetUID()] = foreign
	}
}

type memberAct func(*simulatedMember, *simulatedKind)

func setLabel(key, value string) memberAct {
	return func(m *simulatedMember, kind *simulatedKind) {
		m.edit(kind, func(obj *unstructured.Unstructured) { tree.Set(obj.Object, value, "metadata", "labels", key) })
	}
}

func foreignObject(labels map[string]string, tied bool) memberAct {
	return func(m *simulatedMember, kind *simulatedKind) {
		obj := kind.object("ZZZZ")
		obj.SetLabels(labels)
		if tied {
			obj.SetAnnotations(map[string]string{"fedsync.io/object": kind.typ.GroupKind().String() + "/shop/it"})
		}
		m.replace(kind, obj, true)
	}
}

var memberActs = map[string]memberAct{
	"delete":           (*simulatedMember).remove,
	"relabel":          setLabel("value", "drifted"),
	"ignore":           setLabel("fedsync.io/ignore", "true"),
	"unignore":         setLabel("fedsync.io/ignore", "false"),
	"local object":     foreignObject(nil, false),
	"inherited labels": foreignObject(map[string]string{"fedsync.io/owner": "sim", "fedsync.io/set": simulatedSet}, false),
	"another owner":    foreignObject(map[string]string{"fedsync.io/owner": "rival", "fedsync.io/set": simulatedSet}, true),
	"another set":      foreignObject(map[string]string{"fedsync.io/owner": "sim", "fedsync.io/set": "other"}, true),
	"drift": func(m *simulatedMember, kind *simulatedKind) {
		m.edit(kind, func(obj *unstructured.Unstructured) { tree.Map(obj.Object, kind.payload...)["extra"] = "DDDD" })
	},
	"add a finalizer": func(m *simulatedMember, kind *simulatedKind) {
		m.edit(kind, func(obj *unstructured.Unstructured) { obj.SetFinalizers([]string{"example.com/hold"}) })
	},
	"label and scale": func(m *simulatedMember, kind *simulatedKind) {
		m.churns++
		m.edit(kind, func(obj *unstructured.Unstructured) {
			tree.Set(obj.Object, strconv.Itoa(m.churns), "metadata", "labels", "theirs")
			tree.Set(obj.Object, int64(m.churns), "status", "seen")
			if obj.GetKind() == "Deployment" {
				tree.Set(obj.Object, int64(m.churns), "spec", "replicas")
			}
		})
	},
	"restore an old backup": func(m *simulatedMember, kind *simulatedKind) {
		if obj := m.get(kind); obj != nil {
			obj.SetResourceVersion("")
			tree.Map(obj.Object, kind.payload...)["key"] = "EEEE"
			m.replace(kind, obj, m.foreign[obj.GetUID()])
		}
	},
}

func drawMemberAct(t *rapid.T) memberAct {
	return memberActs[rapid.SampledFrom(slices.Sorted(maps.Keys(memberActs))).Draw(t, "act")]
}
