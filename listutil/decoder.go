package listutil

import (
	"io"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Decoder reads objects from a stream, and holds one document at a time. Create
// one with [NewDecoder]. It is safe for concurrent use, but Position is only
// useful to a single caller of Next.
type Decoder struct {
	mu       sync.Mutex
	limits   DecoderOptions
	splitter *splitter
	aliases  aliasBudget
	pending  []located
	position Position
	err      error
}

// NewDecoder returns a Decoder of r. It reads nothing until Next is called, and
// may then read past the document that it returns.
func NewDecoder(r io.Reader, opts DecoderOptions) *Decoder {
	limits := opts.withDefaults()
	text := openText(&cappedReader{r: r, limit: limits.MaxStreamBytes})
	return &Decoder{
		splitter: &splitter{window: window{r: text, limit: limits.MaxDocumentBytes}},
		limits:   limits,
		aliases:  aliasBudget{limits: limits},
	}
}

// Next returns the next object, with lists expanded, or [io.EOF] after the last.
// Any other error is an [*Error], and every later call repeats it. A document
// with a fault yields none of its objects.
//
// Next blocks while the reader does; close the reader to interrupt it.
func (d *Decoder) Next() (*unstructured.Unstructured, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.err == nil && len(d.pending) == 0 {
		d.pending, d.err = d.readDocument()
	}
	if d.err != nil {
		return nil, d.err
	}
	next := d.pending[0]
	d.pending[0], d.pending = located{}, d.pending[1:]
	d.position = next.position
	return next.object, nil
}

// Position returns where the object that Next last returned starts. It is zero
// before the first.
func (d *Decoder) Position() Position {
	d.mu.Lock()
	defer d.mu.Unlock()
	position := d.position
	position.Item = slices.Clone(position.Item)
	return position
}

func (d *Decoder) readDocument() ([]located, error) {
	doc, err := d.splitter.next()
	if err != nil {
		return nil, err
	}
	var content any
	lines := &outline{line: 1}
	if doc.isJSON {
		content, err = parseJSON(doc, lines)
	} else {
		content, err = parseYAML(doc, lines, &d.aliases)
	}
	if err != nil || content == nil {
		return nil, err
	}
	f := flattener{doc: doc, maxDepth: d.limits.MaxListDepth}
	if items, isArray := content.([]any); isArray {
		err = f.addItems(items, lines, nil)
	} else {
		err = f.add(content, lines, nil)
	}
	return f.found, err
}
