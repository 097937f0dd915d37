package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/merge"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/member"
	"github.com/fedsync/fedsync/version"
)

// Mode says what becomes of a decision to write.
type Mode int

// The modes.
const (
	// Write carries it out.
	Write Mode = iota
	// Offline reports it.
	Offline
	// DryRun reports what the server would make of it.
	DryRun
)

const (
	// DefaultOwner stands for an empty one.
	DefaultOwner          = "fedsync"
	defaultConcurrency    = 8
	defaultRequestTimeout = 15 * time.Second
)

// The values of propagate.Adoption.
const (
	AdoptNever = iota
	AdoptUnowned
	AdoptAny
)

// ErrHold is the error by which a Transform leaves a copy as it is.
var ErrHold = errors.New("held by the transform")

// Options says how steps are carried out. Package propagate documents the fields under the same names.
type Options struct {
	decide.Policy
	Mode     Mode
	Deletion metav1.DeleteOptions

	Retain             map[schema.GroupKind]merge.Policy
	Transform          func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error
	AllowUnknownFields bool
	// BeforeRepair, if not nil, can refuse to have a copy repaired.
	BeforeRepair func(context.Context) error
	// BeforeWrite, if not nil, can refuse any write.
	BeforeWrite func() error

	PruneTypes []federate.Type
	// LikelyTypes are searched before a Namespace is deleted, as far as that is allowed.
	LikelyTypes   []federate.Type
	FinalizerWait time.Duration

	Health health.Checks
	// JudgeHealth gives each result of a plan the health that its copy has now.
	JudgeHealth bool

	ListReads   bool
	OmitObjects bool
	// Diffs gives the outcome of each write its Edit.
	Diffs          bool
	Concurrency    int
	RequestTimeout time.Duration
	// WriteGrace is how long a write that was sent may still take after its step was cancelled.
	WriteGrace time.Duration
}

// Retention has the fields of propagate.Retention.
type Retention = struct {
	Kind  schema.GroupKind
	Paths []string
	Func  func(merged, live *unstructured.Unstructured)
}

type transform = func(ctx context.Context, cluster federate.Cluster, desired, live *unstructured.Unstructured) error

// UserOptions has the fields of propagate.Options, which this package cannot import. Callers
// convert to it, so the compiler keeps the two alike.
type UserOptions[Adoption ~int, R ~Retention, T ~transform] struct {
	Owner              string
	Tracker            version.Tracker
	History            version.History
	ServerSideApply    bool
	AllowUnknownFields bool
	Adopt              Adoption
	LeaveSets          bool
	Recreate           bool
	KubeFed            bool
	Retain             []R
	Transform          T
	Health             health.Checks
	Concurrency        int
	RequestTimeout     time.Duration
	OptionNames        map[string]string
	Logger             logr.Logger
}

// Compile checks the options, and fills in their defaults.
func (u UserOptions[Adoption, R, T]) Compile() (Options, error) {
	o := Options{
		Policy: decide.Policy{
			Owner:        cmp.Or(u.Owner, DefaultOwner),
			KubeFed:      u.KubeFed,
			OptionNames:  maps.Clone(u.OptionNames),
			AdoptUnowned: u.Adopt == AdoptUnowned,
			AdoptAny:     u.Adopt == AdoptAny,
			ServerSide:   u.ServerSideApply,
			Recreate:     u.Recreate,
		},
		Transform:          u.Transform,
		AllowUnknownFields: u.AllowUnknownFields,
		Health:             maps.Clone(u.Health),
		Concurrency:        cmp.Or(u.Concurrency, defaultConcurrency),
		RequestTimeout:     cmp.Or(u.RequestTimeout, defaultRequestTimeout),
	}
	if o.Concurrency < 0 || o.RequestTimeout < 0 {
		return o, errors.New("the concurrency and the request timeout must not be negative")
	}
	if err := CheckLabelValue("owner", o.Owner); err != nil {
		return o, err
	}
	var err error
	o.Retain, err = CompileRetentions(u.Retain)
	return o, err
}

// CompileRetentions returns what is retained of each kind.
func CompileRetentions[R ~Retention](retentions []R) (map[schema.GroupKind]merge.Policy, error) {
	policies := map[schema.GroupKind]merge.Policy{}
	for _, given := range retentions {
		retention := Retention(given)
		if retention.Kind.Kind == "" {
			return nil, errors.New("a retention needs a kind")
		}
		paths, err := tree.ParseFields(retention.Paths)
		if err != nil {
			return nil, fmt.Errorf("retention for %s: %w", retention.Kind, err)
		}
		policy := policies[retention.Kind]
		policy.Paths = append(policy.Paths, paths...)
		if retention.Func != nil {
			policy.Funcs = append(policy.Funcs, retention.Func)
		}
		policies[retention.Kind] = policy
	}
	return policies, nil
}

// CheckLabelValue refuses an owner or a set that cannot be put on a copy.
func CheckLabelValue(what, value string) error {
	if faults := validation.IsValidLabelValue(value); len(faults) > 0 {
		return fmt.Errorf("%s %q: %s", what, value, faults[0])
	}
	return nil
}

// NewClient returns a client that makes a member's requests by these options.
func (o *Options) NewClient(m *member.Member) *member.Client {
	client := m.NewClient(o.RequestTimeout, o.AllowUnknownFields)
	client.WriteGrace = o.WriteGrace
	client.BeforeWrite = o.BeforeWrite
	client.Impersonate(o.Impersonate)
	return client
}

// Selector returns the labels that all our copies have, and all that we may take over unasked.
func (o *Options) Selector() labels.Set {
	if o.KubeFed {
		return labels.Set{marker.KubeFed: "true"}
	}
	return labels.Set{marker.Owner: o.Owner}
}
