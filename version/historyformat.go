package version

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/internal/tree"
)

// All of this file is a stored format, which later releases must keep reading.
const (
	historyFormat = 1
	historyType   = "fedsync.io/history"
	// historyLabel is on all Secrets of one name, for people.
	historyLabel = "fedsync.io/history"
	payloadKey   = "payload"
	// partSize is below the megabyte that a Secret may hold.
	partSize = 900 << 10
	idLength = 10
	// These make the name of a label's value, which has at most 63 letters.
	readableLength = 40
	nameHashBytes  = 10
	// mostParts is more than the largest content needs.
	mostParts = 2 * largestContent / partSize
)

// index is the one Secret of a name that changes.
type index struct {
	Format    int             `json:"format"`
	Name      string          `json:"name"`
	Revisions timeline[parts] `json:"revisions"`
	// Spare is content that no revision refers to, and that may exist.
	Spare []spare `json:"spare,omitempty"`

	// secret is what it was read from, or nil.
	secret *unstructured.Unstructured
}

// parts is the Secrets whose payloads, in their order, are one gzip stream.
type parts struct {
	ID    string `json:"id"`
	Count int    `json:"count"`
}

type spare struct {
	parts
	// Since is when its writing began. It is zero for content that was dropped.
	Since time.Time `json:"since,omitzero"`
}

func labelOfHistory(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", slug(name, readableLength), sum[:nameHashBytes])
}

func indexName(name string) string { return "history-" + labelOfHistory(name) }

func (p parts) names(name string) (all []string) {
	for i := range min(p.Count, mostParts) {
		all = append(all, fmt.Sprintf("%s-%s-%d", indexName(name), p.ID, i))
	}
	return all
}

// takeSpare reports whether some content was spare.
func (x *index) takeSpare(at parts) bool {
	before := len(x.Spare)
	x.Spare = slices.DeleteFunc(x.Spare, func(s spare) bool { return s.parts == at })
	return len(x.Spare) < before
}

func (x *index) allParts() (all []parts) {
	for _, entry := range x.Revisions {
		all = append(all, entry.Content)
	}
	for _, s := range x.Spare {
		all = append(all, s.parts)
	}
	return all
}

func (x *index) encode(name string) (*unstructured.Unstructured, error) {
	x.Format = historyFormat
	x.Name = name
	payload, err := json.Marshal(x)
	secret := newSecret(indexName(name), name, payload)
	if x.secret != nil {
		secret.Object["metadata"] = x.secret.Object["metadata"]
	}
	return secret, err
}

func decodeIndex(secret *unstructured.Unstructured) (index, error) {
	x := index{secret: secret}
	if err := json.Unmarshal(payloadOf(secret), &x); err != nil {
		return index{}, fmt.Errorf("the Secret %s is damaged: to start afresh, delete all with its label %s", secret.GetName(), historyLabel)
	}
	if x.Format != historyFormat {
		return index{}, fmt.Errorf("the Secret %s has format %d, which this release does not know", secret.GetName(), x.Format)
	}
	return x, nil
}

func newSecret(secretName, name string, payload []byte) *unstructured.Unstructured {
	secret := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "Secret",
		"type":       historyType,
		"data":       map[string]any{payloadKey: base64.StdEncoding.EncodeToString(payload)},
	}}
	secret.SetName(secretName)
	secret.SetLabels(map[string]string{historyLabel: labelOfHistory(name)})
	return secret
}

func payloadOf(secret *unstructured.Unstructured) []byte {
	// A server stores nothing else than base64.
	payload, _ := base64.StdEncoding.DecodeString(tree.String(secret.Object, "data", payloadKey))
	return payload
}

func compress(content []byte) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	// Writing to a buffer does not fail.
	_, _ = writer.Write(content)
	_ = writer.Close()
	return compressed.Bytes()
}

func decompress(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(reader, largestContent+1))
	return content, cmp.Or(err, checkContent(content))
}
