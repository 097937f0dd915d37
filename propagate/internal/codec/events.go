package codec

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// eventHead is how a server begins each event.
var eventHead = regexp.MustCompile(`^{"type":"([A-Z]+)","object":{`)

// events takes the envelope off a watch event, whose object then goes through objects.
type events struct{ runtime.Serializer }

func (e events) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, isEvent := into.(*metav1.WatchEvent)
	head := eventHead.FindSubmatch(data)
	if !isEvent || head == nil {
		return e.Serializer.Decode(data, defaults, into)
	}
	object, isClosed := bytes.CutSuffix(data[len(head[0])-1:], []byte("}"))
	if !isClosed || !json.Valid(object) {
		return e.Serializer.Decode(data, defaults, into)
	}
	event.Type = string(head[1])
	event.Object.Raw = bytes.Clone(object)
	return event, &schema.GroupVersionKind{Version: "v1", Kind: metav1.WatchEventKind}, nil
}

// lines splits a watch without parsing it. A server ends each event with a newline,
// which the official clients for other languages rely on too.
type lines struct{ runtime.Framer }

func (lines) NewFrameReader(body io.ReadCloser) io.ReadCloser {
	// An idle watch holds this buffer, and there are thousands. Longer lines are read in parts.
	return &lineReader{Closer: body, body: bufio.NewReaderSize(body, 1024)}
}

type lineReader struct {
	io.Closer
	body *bufio.Reader
	// rest is what did not fit in the last Read.
	rest []byte
}

func (r *lineReader) Read(into []byte) (int, error) {
	for len(r.rest) == 0 {
		line, err := r.body.ReadBytes('\n')
		line = bytes.TrimSpace(line)
		switch {
		case errors.Is(err, io.EOF) && len(line) > 0:
			return 0, io.ErrUnexpectedEOF
		case err != nil:
			return 0, err
		}
		r.rest = line
	}
	copied := copy(into, r.rest)
	r.rest = r.rest[copied:]
	if len(r.rest) > 0 {
		return copied, io.ErrShortBuffer
	}
	r.rest = nil
	return copied, nil
}
