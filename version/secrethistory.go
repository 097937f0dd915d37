package version

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
)

const (
	// abandonedAfter is how long another process may take to write one revision.
	abandonedAfter = time.Hour
	// indexAttempts bounds the writes of an index that others keep changing.
	indexAttempts = 10
)

// SecretHistory is a History in the Secrets of one namespace on a hub. It needs the rights to get, create, update and
// delete those, and no CRD. Any number of stores may share the namespace. It caches nothing and sets no deadlines.
//
// Whoever may read these Secrets may read those of every revision.
type SecretHistory struct {
	secrets dynamic.ResourceInterface
	keep    int
	writers keyLock
}

var _ History = (*SecretHistory)(nil)

// NewSecretHistory returns a store in a namespace of hub. It makes no request.
func NewSecretHistory(hub dynamic.Interface, namespace string, opts HistoryOptions) (*SecretHistory, error) {
	if hub == nil {
		return nil, errors.New("a history in Secrets needs a client for the hub")
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return nil, fmt.Errorf("invalid namespace %q for a history: %s", namespace, strings.Join(problems, "; "))
	}
	keep, err := opts.keep()
	if err != nil {
		return nil, err
	}
	secrets := hub.Resource(schema.GroupVersionResource{Version: "v1", Resource: "secrets"}).Namespace(namespace)
	return &SecretHistory{secrets: secrets, keep: keep}, nil
}

// List implements History, with one request.
func (h *SecretHistory) List(ctx context.Context, name string) ([]Revision, error) {
	found, err := h.readIndex(ctx, name)
	return found.Revisions.revisions(), err
}

// Read implements History.
func (h *SecretHistory) Read(ctx context.Context, name string, number int64) ([]byte, error) {
	found, err := h.readIndex(ctx, name)
	if err != nil {
		return nil, err
	}
	entry, err := found.Revisions.find(number)
	if err != nil {
		return nil, err
	}
	var compressed []byte
	for _, partName := range entry.Content.names(name) {
		secret, err := h.secrets.Get(ctx, partName, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("revision %d: %w", number, err)
		}
		compressed = append(compressed, payloadOf(secret)...)
	}
	content, err := decompress(compressed)
	if err != nil {
		return nil, fmt.Errorf("revision %d is damaged: %w", number, err)
	}
	return content, nil
}

// Add implements History. The index names each Secret before that is created, so a killed writer loses none.
func (h *SecretHistory) Add(ctx context.Context, name string, revision Revision, content []byte) (Revision, error) {
	if err := checkContent(content); err != nil {
		return Revision{}, err
	}
	unlock, err := h.writers.lock(ctx, Key{Name: name})
	if err != nil {
		return Revision{}, err
	}
	defer unlock()
	at, err := h.storeContent(ctx, name, revision.Digest, content)
	if err != nil {
		return Revision{}, err
	}
	var added Revision
	var unused []parts
	err = h.editIndex(ctx, name, func(next *index) error {
		if !next.takeSpare(at) && !next.Revisions.refersTo(at) {
			return errors.New("the history was deleted or trimmed meanwhile")
		}
		added, unused = next.Revisions.add(revision, at, h.keep)
		for _, dropped := range unused {
			next.Spare = append(next.Spare, spare{parts: dropped})
		}
		return nil
	})
	if err != nil {
		return Revision{}, err
	}
	// The index still names them, so the next revision deletes those that are left.
	_ = h.deleteParts(ctx, name, unused...)
	return added, nil
}

// storeContent returns where a digest's content is, and writes it unless it is there already.
func (h *SecretHistory) storeContent(ctx context.Context, name, digest string, content []byte) (parts, error) {
	found, err := h.readIndex(ctx, name)
	if err != nil {
		return parts{}, err
	}
	if at, isStored := found.Revisions.contentOf(digest); isStored {
		return at, nil
	}
	chunks := slices.Collect(slices.Chunk(compress(content), partSize))
	at := parts{ID: strings.ToLower(rand.Text()[:idLength]), Count: len(chunks)}
	err = h.editIndex(ctx, name, func(next *index) error {
		next.Spare = slices.DeleteFunc(next.Spare, func(s spare) bool {
			return time.Since(s.Since) > abandonedAfter && h.deleteParts(ctx, name, s.parts) == nil
		})
		next.Spare = append(next.Spare, spare{parts: at, Since: time.Now().UTC().Truncate(time.Second)})
		return nil
	})
	if err != nil {
		return parts{}, err
	}
	for i, partName := range at.names(name) {
		secret := newSecret(partName, name, chunks[i])
		secret.Object["immutable"] = true
		if _, err := h.secrets.Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return parts{}, errors.Join(err, h.giveUp(ctx, name, at))
		}
	}
	return at, nil
}

// giveUp takes back content that could not be written whole, so that retries do not use up a quota.
func (h *SecretHistory) giveUp(ctx context.Context, name string, at parts) error {
	if err := h.deleteParts(ctx, name, at); err != nil {
		return err
	}
	return h.editIndex(ctx, name, func(next *index) error {
		next.takeSpare(at)
		return nil
	})
}

// SetOutcome implements History.
func (h *SecretHistory) SetOutcome(ctx context.Context, name string, number int64, outcome Outcome, message string) error {
	unlock, err := h.writers.lock(ctx, Key{Name: name})
	if err != nil {
		return err
	}
	defer unlock()
	return h.editIndex(ctx, name, func(next *index) error { return next.Revisions.setOutcome(number, outcome, message) })
}

// Delete implements History. The index goes last, so that another call can finish the job.
func (h *SecretHistory) Delete(ctx context.Context, name string) error {
	unlock, err := h.writers.lock(ctx, Key{Name: name})
	if err != nil {
		return err
	}
	defer unlock()
	return retryConflicts(func() error {
		found, err := h.readIndex(ctx, name)
		if err != nil || found.secret == nil {
			return err
		}
		if err := h.deleteParts(ctx, name, found.allParts()...); err != nil {
			return err
		}
		resourceVersion := found.secret.GetResourceVersion()
		return h.deleteSecret(ctx, found.secret.GetName(), &metav1.Preconditions{ResourceVersion: &resourceVersion})
	})
}

// readIndex returns an empty index if there is none.
func (h *SecretHistory) readIndex(ctx context.Context, name string) (index, error) {
	secret, err := h.secrets.Get(ctx, indexName(name), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return index{}, nil
	case err != nil:
		return index{}, err
	}
	return decodeIndex(secret)
}

func (h *SecretHistory) editIndex(ctx context.Context, name string, edit func(*index) error) error {
	return retryConflicts(func() error {
		next, err := h.readIndex(ctx, name)
		if err != nil {
			return err
		}
		if err := edit(&next); err != nil {
			return err
		}
		secret, err := next.encode(name)
		switch {
		case err != nil:
		case next.secret == nil:
			_, err = h.secrets.Create(ctx, secret, metav1.CreateOptions{})
		default:
			_, err = h.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		return err
	})
}

func retryConflicts(try func() error) error {
	backoff := retry.DefaultRetry
	backoff.Steps = indexAttempts
	backoff.Jitter = 1
	return retry.OnError(backoff, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, try)
}

func (h *SecretHistory) deleteParts(ctx context.Context, name string, all ...parts) error {
	for _, at := range all {
		for _, partName := range at.names(name) {
			if err := h.deleteSecret(ctx, partName, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *SecretHistory) deleteSecret(ctx context.Context, name string, preconditions *metav1.Preconditions) error {
	err := h.secrets.Delete(ctx, name, metav1.DeleteOptions{Preconditions: preconditions})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
