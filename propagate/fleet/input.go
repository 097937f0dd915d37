package fleet

import (
	"errors"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/kinds"
	"github.com/fedsync/fedsync/propagate/internal/decide"
	"github.com/fedsync/fedsync/propagate/internal/plan"
)

// newInput also returns what is wrong with a bundle. The input then has that as its Err.
func (f *Fleet) newInput(put Bundle) (_ *input, invalid error) {
	invalid = plan.CheckResources(put.Resources)
	var order decide.Order
	var ignoredErr error
	switch {
	case put.Deleting:
		// A deletion does without resources that are no good.
		if put.Err != nil || invalid != nil {
			put.Resources = nil
		}
		ignoredErr = put.Err
		put.Err = nil
		invalid = nil
	case put.Err != nil:
		invalid = nil
	case invalid != nil:
		put.Err = invalid
	default:
		// An order that only some members' overrides spoil fails the copies there.
		var badOrder error
		order, badOrder = decide.OrderAmongOthers(federate.Cluster{}, put.Resources)
		invalid = errors.Join(put.checkNotEmpty(), put.rules().Check(put.Resources), badOrder)
		if put.ProgressDeadline < 0 {
			invalid = errors.Join(invalid, errors.New("the progress deadline must not be negative"))
		}
		put.Err = invalid
	}
	if put.Err != nil {
		put.Resources = nil
	}
	put.Resources = slices.Clone(put.Resources)
	put.Waves = slices.Clone(put.Waves)
	put.Watches = nil
	put.Deletion.Abandon = slices.Clone(put.Deletion.Abandon)

	policy := f.base.Policy
	policy.Set = f.setOf(put.Key)
	policy.Deleting = put.Deleting
	policy.Impersonate = put.Impersonate
	policy.DeleteData = put.DeleteData
	policy.PruneDespiteFailures = put.PruneDespiteFailures
	in := &input{Bundle: put, revision: plan.NewRevision(put.Resources, put.rules(), policy), putAt: time.Now(), ignoredErr: ignoredErr}
	in.revision.Order = order
	if put.Deleting {
		in.revision.Abandoned = put.Deletion.Abandon
	}
	return in, invalid
}

// rules returns those of the bundle as a whole.
func (b *Bundle) rules() decide.Rollout {
	return decide.Rollout{Waves: b.Waves, Pacing: b.Pacing, AllowEmptyWaves: b.AllowEmptyWaves}
}

// checkNotEmpty refuses what a function's forgotten error path returns.
func (b *Bundle) checkNotEmpty() error {
	if len(b.Resources) == 0 && !b.AllowEmpty {
		return errors.New("the bundle has no resources, so all its copies would be removed: if that is meant, set AllowEmpty, and after a failure set Err")
	}
	return nil
}

// hasIntentOf reports whether two inputs agree in all that their author says on purpose, and no template can vary.
func (in *input) hasIntentOf(next *input) bool {
	if in.Revision != next.Revision || in.Deleting != next.Deleting || in.DeleteData != next.DeleteData || in.Retry != next.Retry {
		return false
	}
	if in.Impersonate != next.Impersonate {
		return false
	}
	if in.Deleting {
		return reflect.DeepEqual(in.Deletion, next.Deletion)
	}
	if in.Err != nil && next.Err != nil {
		return in.Err.Error() == next.Err.Error() || next.putAt.Sub(in.putAt) < errorCalm
	}
	return in.Err == nil && next.Err == nil
}

// hasContentOf reports whether two inputs of one intent ask for the same.
func (in *input) hasContentOf(next *input) bool {
	if in.Err != nil {
		return true
	}
	isSameWave := func(a, b labels.Selector) bool { return a.String() == b.String() && a.Empty() == b.Empty() }
	return in.Pacing == next.Pacing &&
		in.AllowEmptyWaves == next.AllowEmptyWaves &&
		in.PruneDespiteFailures == next.PruneDespiteFailures &&
		in.Rollback == next.Rollback &&
		in.ProgressDeadline == next.ProgressDeadline &&
		in.NoHistory == next.NoHistory &&
		in.IncludeObjects == next.IncludeObjects &&
		(in.Deleting || slices.EqualFunc(in.Waves, next.Waves, isSameWave)) &&
		in.revision.HasResources(next.Resources)
}

// changesASecret reports whether the next input has another template for a Secret. No digest in the state shows that.
func (in *input) changesASecret(next *input) bool {
	return slices.ContainsFunc(next.Resources, func(resource *federate.Resource) bool {
		before := in.revision.Resource(resource.Ref())
		if before == nil || before == resource || resource.Ref().GroupKind() != kinds.Secret {
			return false
		}
		had, _ := before.Render(federate.Cluster{})
		has, _ := resource.Render(federate.Cluster{})
		return !reflect.DeepEqual(had, has)
	})
}

// describe names the object that a text is about, unless the bundle has no other.
func (in *input) describe(ref federate.Ref, text string) string {
	if len(in.Resources) == 1 || ref == (federate.Ref{}) {
		return text
	}
	return ref.String() + ": " + text
}
