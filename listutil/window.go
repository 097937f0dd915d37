package listutil

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	readSize = 4 << 10
	// lookahead is how far past a document one must see to know that it ended.
	lookahead = 8
)

// window holds the text that has been read but not consumed. It reads only when
// asked for a byte that it lacks, so a document is available as soon as it ends.
type window struct {
	r     io.Reader
	text  []byte
	limit int64
	// readErr is held back until the text before it has been used.
	readErr error
	// err is why a wanted byte could not be read. The end of the input does not set it.
	err error
}

// has reports whether text[offset] exists, reading up to it if need be.
func (w *window) has(offset int) bool {
	for offset >= len(w.text) {
		switch {
		case int64(len(w.text))-lookahead > w.limit:
			w.err = w.tooLong()
			return false
		case errors.Is(w.readErr, io.EOF):
			return false
		case w.readErr != nil:
			w.err = w.readErr
			return false
		}
		if len(w.text) == cap(w.text) {
			w.text = slices.Grow(w.text, max(readSize, len(w.text)))
		}
		var n int
		n, w.readErr = w.r.Read(w.text[len(w.text):cap(w.text)])
		w.text = w.text[:len(w.text)+n]
	}
	return true
}

func (w *window) tooLong() error {
	return fmt.Errorf("%w: the document is longer than %d bytes (MaxDocumentBytes)", ErrLimit, w.limit)
}

func (w *window) hasPrefix(offset int, prefix string) bool {
	for i := range len(prefix) {
		if !w.has(offset+i) || w.text[offset+i] != prefix[i] {
			return false
		}
	}
	return true
}

// afterBlanks returns the first offset, from this one on, that holds no space or tab.
func (w *window) afterBlanks(offset int) int {
	for w.has(offset) && (w.text[offset] == ' ' || w.text[offset] == '\t') {
		offset++
	}
	return offset
}

// nextLine returns where the line after offset starts, or where the text ends.
func (w *window) nextLine(offset int) int {
	for w.has(offset) {
		if i := bytes.IndexByte(w.text[offset:], '\n'); i >= 0 {
			return offset + i + 1
		}
		offset = len(w.text)
	}
	return offset
}

// peeker reads through a window without consuming it.
type peeker struct {
	window *window
	offset int
}

func (p *peeker) Read(into []byte) (int, error) {
	if !p.window.has(p.offset) {
		return 0, io.EOF
	}
	n := copy(into, p.window.text[p.offset:])
	p.offset += n
	return n, nil
}
