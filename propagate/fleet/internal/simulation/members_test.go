package simulation_test

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	builtin "github.com/fedsync/fedsync/propagate/internal/member"
)

// latency is that of each write and save, so that steps come in the middle of work.
const latency = 10 * time.Millisecond

var (
	memberNames = []string{"canary", "eu", "us"}
	errNoReply  = errors.New("connection reset")
)

// member is a cluster and its faults. The world's lock guards it.
type member struct {
	world  *world
	name   string
	labels map[string]string
	// hadTierAt is when the member last gave up each tier.
	hadTierAt map[string]time.Time
	cluster   *fakecluster.Cluster
	client    dynamic.Interface

	noCredentials       error
	isFrozen, loseReply bool
	// had has the revisions that were ever written here, and wasHealthy those whose Deployment then became healthy.
	had, wasHealthy sets.Set[revisionOf]
}

type revisionOf struct {
	ref      federate.Ref
	revision string
}

// rotated is the same cluster behind another client.
type rotated struct{ dynamic.Interface }

func (w *world) newMember(name string) *member {
	m := &member{
		world: w, name: name, labels: map[string]string{"tier": "prod", "ring": name}, had: sets.New[revisionOf](), wasHealthy: sets.New[revisionOf](),
		hadTierAt: map[string]time.Time{}, cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}, MaxRequests: -1}),
	}
	m.client = m.cluster.Client()
	m.cluster.Intercept(m.intercept)
	return m
}

func (m *member) intercept(ctx context.Context, request fakecluster.Request, serve func() error) error {
	if !request.Writes() {
		return serve()
	}
	<-time.After(latency)
	ref := federate.Ref{Kind: "ConfigMap", Namespace: request.Namespace, Name: request.Name}
	if request.Resource.Group == "apps" {
		ref.Group, ref.Kind = "apps", "Deployment"
	}
	return m.world.act(ctx, func() error {
		if m.isFrozen {
			// The timeout comes at once, since a write holds the world's lock.
			return context.DeadlineExceeded
		}
		err := serve()
		m.world.tell("    %s: %s %s %s: %v", m.name, request.Verb, ref, m.valueOf(ref), err)
		if err == nil {
			m.world.auditWrite(m, request.Verb, ref)
		}
		if m.loseReply {
			m.loseReply = false
			return errNoReply
		}
		return err
	})
}

func (m *member) api(ref federate.Ref) dynamic.ResourceInterface {
	return m.cluster.DirectClient().Resource(builtin.BuiltIn(ref.GroupKind(), "", "").Resource).Namespace(ref.Namespace)
}

// valueOf returns the revision that a copy shows, or "" if there is none.
func (m *member) valueOf(ref federate.Ref) string {
	obj, _ := m.api(ref).Get(context.Background(), ref.Name, metav1.GetOptions{})
	if obj == nil {
		obj = &unstructured.Unstructured{}
	}
	return tree.String(obj.Object, "data", "value") + tree.String(obj.Object, "spec", "template", "spec", "nodeName")
}

func (w *world) relabel() {
	m := pick(w, w.members[1], pick(w, w.members...))
	m.hadTierAt[m.labels["tier"]] = time.Now()
	w.change(func() { m.labels["tier"] = pick(w, "prod", "prod", "qa", "prdo") })
	w.tell("%s has tier %s", m.name, m.labels["tier"])
}

func (w *world) strike() {
	m := pick(w, w.members...)
	fault := pick(w, "down", "frozen", "rebuilt", "no credentials", "new credentials", "lost reply")
	switch fault {
	case "down":
		m.isFrozen = false
		m.cluster.TakeDown()
	case "frozen":
		m.isFrozen = true
		m.cluster.Freeze()
	case "rebuilt":
		m.cluster.Rebuild()
	case "no credentials":
		m.noCredentials = errors.New(fault)
	case "new credentials":
		m.client = &rotated{m.cluster.Client()}
	default:
		m.loseReply = true
	}
	w.tell("%s: %s", m.name, fault)
}

func (m *member) mend() {
	m.noCredentials, m.isFrozen, m.loseReply = nil, false, false
	m.cluster.Resume()
	m.world.tell("%s is mended", m.name)
}

func (w *world) mendOne() { pick(w, w.members...).mend() }

func (w *world) mendAll() {
	w.hubDown, w.loseSaveReply, w.process.fuse = false, false, 0
	for _, m := range w.members {
		m.mend()
	}
}

// drift changes or deletes a copy. It does nothing if there is none.
func (w *world) drift() {
	m, ref := pick(w, w.members...), pick(w, pick(w, w.apps...).pool()...)
	if ref.Kind == "ConfigMap" && pick(w, true, false) {
		_, _ = m.api(ref).Patch(context.Background(), ref.Name, types.MergePatchType, []byte(`{"data":{"value":"drifted"}}`), metav1.PatchOptions{})
	} else {
		_ = m.api(ref).Delete(context.Background(), ref.Name, metav1.DeleteOptions{})
	}
	w.tell("%s drifts in %s", ref, m.name)
}

// finishRollouts makes every Deployment healthy at the revision that it has.
func (w *world) finishRollouts() {
	for _, m := range w.members {
		for _, a := range w.apps {
			if m.cluster.MarkHealthy(a.deployment()) == nil {
				m.wasHealthy.Insert(revisionOf{a.deployment(), m.valueOf(a.deployment())})
			}
		}
	}
	w.tell("all Deployments are healthy")
}
