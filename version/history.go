package version

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	defaultKeep = 10
	mostKept    = 100
	// largestContent is in bytes, before compression.
	largestContent = 64 << 20
	// longestText bounds each text of a Revision, so that a whole list fits in one Secret.
	longestText = 1000
)

// ErrNoRevision is matched, by errors.Is, by the error for a number that a history does not have.
var ErrNoRevision = errors.New("there is no such revision")

// History stores the revisions of sets and bundles, by a name of any length. A revision's content holds the
// values of its Secrets. Implementations are safe for concurrent use. Package versiontest checks the contract.
type History interface {
	// List returns a name's revisions, oldest first. An unknown name has none, and no error.
	List(ctx context.Context, name string) ([]Revision, error)
	// Read returns the content of one revision.
	Read(ctx context.Context, name string, number int64) ([]byte, error)
	// Add stores a revision, and returns it with the next number. Equal digests mean equal content.
	// It may drop the oldest revisions, but never the latest that has succeeded.
	Add(ctx context.Context, name string, revision Revision, content []byte) (Revision, error)
	// SetOutcome replaces a revision's Outcome and Message.
	SetOutcome(ctx context.Context, name string, number int64, outcome Outcome, message string) error
	// Delete removes all of a name's revisions. It is idempotent.
	Delete(ctx context.Context, name string) error
}

// Revision describes one input of a set or a bundle. It holds none of its content.
type Revision struct {
	// Number counts from 1.
	Number int64 `json:"number"`
	// Digest identifies the content. It tells nothing of a Secret's values.
	Digest string `json:"digest"`
	// Label is what its author calls it, and may be empty.
	Label   string    `json:"label,omitempty"`
	Time    time.Time `json:"time"`
	Author  string    `json:"author,omitempty"`
	Outcome Outcome   `json:"outcome"`
	// Message is for people. After a failure, it names the first.
	Message string `json:"message,omitempty"`
}

// Outcome is how a revision has fared.
type Outcome string

// The outcomes.
const (
	// Started has not been seen to succeed or to fail.
	Started Outcome = "Started"
	// Succeeded was done and healthy everywhere. The latest such revision is the stable one.
	Succeeded Outcome = "Succeeded"
	// Failed may still be in some clusters.
	Failed Outcome = "Failed"
	// RolledBack was given up for an earlier revision.
	RolledBack Outcome = "RolledBack"
)

// HistoryOptions configures a [MemoryHistory] or a [SecretHistory].
type HistoryOptions struct {
	// Keep is how many revisions each name has, up to 100. It defaults to 10.
	Keep int
}

func (o HistoryOptions) keep() (int, error) {
	if o.Keep < 0 || o.Keep > mostKept {
		return 0, fmt.Errorf("a history keeps from 1 to %d revisions, and not %d", mostKept, o.Keep)
	}
	return cmp.Or(o.Keep, defaultKeep), nil
}

func checkContent(content []byte) error {
	if len(content) > largestContent {
		return fmt.Errorf("the revision has %d MiB, and a history takes at most %d", len(content)>>20, largestContent>>20)
	}
	return nil
}

// timeline is one name's revisions, oldest first. C is where a store has their content.
type timeline[C comparable] []stored[C]

type stored[C comparable] struct {
	Revision
	Content C `json:"content"`
}

func (t timeline[C]) revisions() (all []Revision) {
	for _, entry := range t {
		all = append(all, entry.Revision)
	}
	return all
}

func (t timeline[C]) find(number int64) (*stored[C], error) {
	for i := range t {
		if t[i].Number == number {
			return &t[i], nil
		}
	}
	return nil, fmt.Errorf("revision %d: %w", number, ErrNoRevision)
}

// contentOf returns where a digest's content is stored already.
func (t timeline[C]) contentOf(digest string) (content C, isStored bool) {
	for _, entry := range t {
		if entry.Digest == digest {
			return entry.Content, true
		}
	}
	return content, false
}

// add returns the revision as it is stored, and the content that nothing refers to any more.
func (t *timeline[C]) add(revision Revision, content C, keep int) (_ Revision, unused []C) {
	revision.Number = 1
	stable := -1
	for i, entry := range *t {
		revision.Number = entry.Number + 1
		if entry.Outcome == Succeeded {
			stable = i
		}
	}
	revision.Time = revision.Time.UTC().Truncate(time.Second)
	revision.Label = clip(revision.Label)
	revision.Author = clip(revision.Author)
	revision.Message = clip(revision.Message)

	surplus := len(*t) + 1 - keep
	var kept timeline[C]
	for i, entry := range *t {
		if surplus > 0 && i != stable {
			surplus--
			unused = append(unused, entry.Content)
		} else {
			kept = append(kept, entry)
		}
	}
	kept = append(kept, stored[C]{revision, content})
	*t = kept
	return revision, slices.DeleteFunc(unused, t.refersTo)
}

func (t *timeline[C]) refersTo(content C) bool {
	return slices.ContainsFunc(*t, func(entry stored[C]) bool { return entry.Content == content })
}

func (t timeline[C]) setOutcome(number int64, outcome Outcome, message string) error {
	entry, err := t.find(number)
	if err != nil {
		return err
	}
	entry.Outcome = outcome
	entry.Message = clip(message)
	return nil
}

func clip(text string) string {
	return strings.ToValidUTF8(text[:min(len(text), longestText)], "")
}
