package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/health"
)

var memberNames = []string{"canary", "eu", "us"}

// member is a cluster, its faults, and the truth about it. The world's lock guards it.
type member struct {
	world   *world
	name    string
	cluster *fakecluster.Cluster
	faults  faults
	// servingProcess is set while the request is the Dispatcher's, and not the member's own.
	servingProcess bool

	cacheKind cacheKind
	snapshot  map[*object]*unstructured.Unstructured
	// snapshotTaken is the last event that the snapshot shows.
	snapshotTaken int

	history map[*object][]*state
	foreign map[types.UID]bool
	// had has the revisions that were ever written under this member's name.
	had map[objectRevision]bool
	// onRecord has the copies that the hub must know of, since it was up when they were created.
	onRecord map[*object]bool
	job      jobRuns
	churns   int
}

type objectRevision struct {
	object   *object
	revision string
}

// faults is what is wrong with a member. The zero value is a sound one.
type faults struct {
	frozen bool
	// outcome is what becomes of workloads: Failed, or Progressing for ever. If empty, they get healthy.
	outcome health.Status
	// changeFreeze has an admission policy deny every update.
	changeFreeze bool
	// refused is an object that a webhook denies, and unreadable one whose reads fail.
	refused, unreadable *object
	listsForbidden      bool
	// watchLag delays each event of a watch.
	watchLag time.Duration

	// These two strike once, at the Dispatcher's next write.
	loseReply bool
	race      *memberAct
}

func (w *world) newMember(name string) *member {
	m := &member{
		world: w, name: name, cluster: fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}, MaxRequests: -1}),
		history: map[*object][]*state{}, foreign: map[types.UID]bool{}, had: map[objectRevision]bool{}, onRecord: map[*object]bool{}, job: newJobRuns(),
	}
	m.cluster.Intercept(m.intercept)
	m.cluster.Admit(m.admit)
	m.observeAll()
	return m
}

func (m *member) String() string { return m.name }

func (m *member) observeAll() {
	for _, o := range allObjects {
		m.observe(o)
	}
}

func (m *member) api(o *object) dynamic.ResourceInterface {
	return m.cluster.DirectClient().Resource(o.typ.GroupVersionResource()).Namespace(o.namespace)
}

func (m *member) check(err error) {
	if err != nil {
		m.world.violate("a request of %s itself failed: %v", m, err)
	}
}

var errNoReply = errors.New("connection reset")

func (m *member) intercept(ctx context.Context, request fakecluster.Request, serve func() error) error {
	return m.world.fromProcess(ctx, func() error {
		o := objectOf(request)
		switch {
		case m.faults.frozen:
			// The timeout comes at once, since a request holds the world's lock.
			return context.DeadlineExceeded
		case request.Verb == "list" && m.faults.listsForbidden:
			return apierrors.NewForbidden(request.Resource.GroupResource(), "", errors.New("may not list"))
		case request.Verb == "get" && o != nil && o == m.faults.unreadable:
			return apierrors.NewInternalError(errors.New("the storage failed"))
		case !request.Writes():
			return m.serveProcess(serve)
		case o == nil:
			m.world.violate("%s got a write of something that was never in the input: %+v", m, request)
			return errNoReply
		}
		return m.write(request.Verb, o, serve)
	})
}

func objectOf(request fakecluster.Request) *object {
	for _, o := range allObjects {
		if o.typ.GroupVersionResource() == request.Resource && o.namespace == request.Namespace && o.name == request.Name {
			return o
		}
	}
	return nil
}

func (m *member) serveProcess(serve func() error) error {
	m.servingProcess = true
	defer func() { m.servingProcess = false }()
	return serve()
}

func (m *member) write(verb string, o *object, serve func() error) error {
	w := m.world
	if race := m.faults.race; race != nil {
		m.faults.race = nil
		m.act(race, o)
	}
	w.call.writes++
	before := m.now(o)
	err := m.serveProcess(serve)
	w.tell("    %s: %s %s: %v", m, verb, o, err)
	if err == nil {
		// The audit comes first, since it is about what was true before the write.
		m.audit(verb, o, before)
		m.observe(o)
		m.auditResult(verb, o, before, m.now(o))
	}
	if m.faults.loseReply {
		m.faults.loseReply = false
		w.tell("    %s: the reply is lost", m)
		return errNoReply
	}
	return err
}

// admit plays the server's validation, and then its admission policies.
func (m *member) admit(a fakecluster.Admission) error {
	o := objectAt(federate.RefOf(a.Object))
	switch {
	case !m.servingProcess || o == nil:
		return nil
	case a.OldObject != nil && o.differsImmutably(a.OldObject, a.Object):
		path := field.NewPath(o.immutable[0], o.immutable[1:]...)
		return apierrors.NewInvalid(o.typ.GroupKind(), o.name, field.ErrorList{field.Invalid(path, "", "field is immutable")})
	case a.OldObject != nil && m.faults.changeFreeze:
		// A policy's denial has the code and the reason of an invalid object.
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid,
			Message: fmt.Sprintf("%s %q is forbidden: ValidatingAdmissionPolicy 'freeze' with binding 'freeze' denied request: no changes", o.typ.Plural, o.name),
		}}
	case o == m.faults.refused:
		return errors.New("not this one")
	}
	return nil
}

// runControllers finishes the Deployment's rollout and the Job, and cleans the Job up.
func (m *member) runControllers() {
	for _, o := range []*object{deployment, job} {
		s := m.now(o)
		recovers := o == deployment && s.health == health.Failed && m.faults.outcome == ""
		if !s.terminating && (s.health == health.Progressing || recovers) {
			m.finish(o, m.faults.outcome)
		}
	}
	s := m.now(job)
	if s.live != nil && !s.terminating && s.health != health.Progressing && tree.Equal(tree.Get(s.live.Object, "spec", "ttlSecondsAfterFinished"), int64(0)) {
		m.world.tell("  %s: the Job is cleaned up", m)
		m.delete(job)
	}
}

func (m *member) finish(o *object, outcome health.Status) {
	switch outcome {
	case health.Progressing:
		return
	case health.Failed:
		m.check(m.cluster.MarkFailed(o.ref(), "it crashed"))
	default:
		m.check(m.cluster.MarkHealthy(o.ref()))
	}
	m.observe(o)
	m.world.tell("  %s: %s at %s is %s", m, o, m.now(o).revision, m.now(o).health)
}

func (m *member) mend() {
	m.faults = faults{}
	m.cluster.Resume()
}

func (m *member) rebuild() {
	m.cluster.Rebuild()
	m.job = newJobRuns()
	m.observeAll()
}
