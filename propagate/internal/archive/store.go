package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/internal/deadline"
	"github.com/fedsync/fedsync/version"
)

// MostOvertaken is how many of the revisions after the stable one are kept at hand, to repair the clusters that have them.
const MostOvertaken = 8

// Revision is one that is, or is to be, in a history.
type Revision struct {
	version.Revision
	Content
}

// Store is the history of one set or bundle. Each of its calls has a deadline.
type Store struct {
	History    version.History
	Owner, Set string
	Timeout    time.Duration
}

// name is part of the stored format.
func (s Store) name() string { return s.Owner + "/" + s.Set }

// List returns the revisions, oldest first.
func (s Store) List(ctx context.Context) ([]version.Revision, error) {
	all, err := deadline.Run(ctx, s.Timeout, func(ctx context.Context) ([]version.Revision, error) { return s.History.List(ctx, s.name()) })
	if err != nil {
		return nil, fmt.Errorf("the history cannot be read: %w", err)
	}
	return all, nil
}

// Read returns a revision with its content.
func (s Store) Read(ctx context.Context, entry version.Revision) (*Revision, error) {
	data, err := deadline.Run(ctx, s.Timeout, func(ctx context.Context) ([]byte, error) { return s.History.Read(ctx, s.name(), entry.Number) })
	var content Content
	if err == nil {
		content, err = Decode(data)
		if err != nil {
			err = lost{err}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("revision %d of the history cannot be read: %w", entry.Number, err)
	}
	return &Revision{entry, content}, nil
}

type lost struct{ error }

// IsLost reports whether no retry can read a revision.
func IsLost(err error) bool {
	return errors.As(err, new(lost)) || errors.Is(err, version.ErrNoRevision) || apierrors.IsNotFound(err)
}

// Put returns a revision's number. It writes only what the history lacks, so it can be repeated after a write whose answer was lost.
func (s Store) Put(ctx context.Context, revision Revision) (int64, error) {
	all, err := s.List(ctx)
	if err != nil {
		return 0, err
	}
	i := Latest(all, func(entry version.Revision) bool {
		isLatest := revision.Number == 0 && entry.Number == all[len(all)-1].Number
		isSame := entry.Number == revision.Number || isLatest
		return isSame && entry.Digest == revision.Digest
	})
	if i < 0 {
		return s.Add(ctx, revision)
	}
	revision.Number = all[i].Number
	if all[i].Outcome == revision.Outcome {
		return revision.Number, nil
	}
	return revision.Number, s.SetOutcome(ctx, revision.Revision)
}

// Add returns the revision's number.
func (s Store) Add(ctx context.Context, revision Revision) (int64, error) {
	data, err := revision.Encode()
	if err != nil {
		return 0, fmt.Errorf("this revision is not in the history, so no later process can repair with it or go back to it: %w", err)
	}
	added, err := deadline.Run(ctx, s.Timeout, func(ctx context.Context) (version.Revision, error) {
		return s.History.Add(ctx, s.name(), revision.Revision, data)
	})
	return added.Number, notWritten(err)
}

// SetOutcome stores that of a revision which has a number.
func (s Store) SetOutcome(ctx context.Context, revision version.Revision) error {
	_, err := deadline.Run(ctx, s.Timeout, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.History.SetOutcome(ctx, s.name(), revision.Number, revision.Outcome, revision.Message)
	})
	return notWritten(err)
}

// Delete removes all revisions.
func (s Store) Delete(ctx context.Context) error {
	_, err := deadline.Run(ctx, s.Timeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.History.Delete(ctx, s.name()) })
	if err != nil {
		return fmt.Errorf("the history cannot be deleted: %w", err)
	}
	return nil
}

func notWritten(err error) error {
	if err != nil {
		return fmt.Errorf("the history cannot be written: %w", err)
	}
	return nil
}

// Latest returns the index of the latest revision that matches, or -1.
func Latest(all []version.Revision, matches func(version.Revision) bool) int {
	for i, entry := range slices.Backward(all) {
		if matches(entry) {
			return i
		}
	}
	return -1
}

// HasSucceeded is for [Latest].
func HasSucceeded(entry version.Revision) bool { return entry.Outcome == version.Succeeded }

// Find returns the index of a number, or an error that says which there are.
func Find(all []version.Revision, number int64) (int, error) {
	var numbers []string
	for i, entry := range all {
		if entry.Number == number {
			return i, nil
		}
		numbers = append(numbers, strconv.FormatInt(entry.Number, 10))
	}
	return 0, fmt.Errorf("revision %d: %w (the history has %s)", number, version.ErrNoRevision, cmp.Or(strings.Join(numbers, ", "), "none"))
}

// clockSkew is how far a member's clock may be behind ours.
const clockSkew = time.Minute

// CreatedSince returns the time before which no copy can be the work of the revisions
// that have followed one. Target is when that one began, and next when the first of those did.
func CreatedSince(target, next time.Time) time.Time {
	if earliest := next.Add(-clockSkew); earliest.After(target) {
		target = earliest
	}
	return target.Truncate(time.Second)
}
