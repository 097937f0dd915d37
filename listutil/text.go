package listutil

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

var (
	errNotUTF8 = errors.New("invalid UTF-8: save the file as UTF-8, or as UTF-16 with a byte order mark")
	errNUL     = errors.New("NUL character: the input is binary, UTF-32, or UTF-16 without a byte order mark")
)

// cappedReader returns an error, and not io.EOF, once its input exceeds the limit.
type cappedReader struct {
	r           io.Reader
	read, limit int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.read += int64(n)
	if excess := c.read - c.limit; excess > 0 {
		return int(max(0, int64(n)-excess)), fmt.Errorf("%w: the stream is longer than %d bytes (MaxStreamBytes)", ErrLimit, c.limit)
	}
	// An error that wraps io.EOF must not be mistaken for the end of the input.
	if err != io.EOF && errors.Is(err, io.EOF) { //nolint:errorlint // Tells the bare one from a wrapped one.
		err = fmt.Errorf("%w: %s", io.ErrUnexpectedEOF, err.Error())
	}
	return n, err
}

// openText returns r as UTF-8 with "\n" for every line end.
func openText(r io.Reader) io.Reader {
	// Nop leaves invalid UTF-8 for checkText to report. A UTF-8 decoder would replace it.
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	return transform.NewReader(decoded, &lineEnds{})
}

// lineEnds turns CRLF and CR into LF. No value changes: YAML does the same, and
// a JSON string cannot hold either unescaped.
type lineEnds struct{ afterCR bool }

func (l *lineEnds) Reset() { l.afterCR = false }

func (l *lineEnds) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c, afterCR := src[read], l.afterCR
		l.afterCR = c == '\r'
		if l.afterCR {
			c = '\n'
		} else if afterCR && c == '\n' {
			continue
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}

// checkText returns an error, and its offset, if text has a NUL or invalid UTF-8.
func checkText(text []byte) (int, error) {
	if offset := bytes.IndexByte(text, 0); offset >= 0 {
		return offset, errNUL
	}
	if utf8.Valid(text) {
		return 0, nil
	}
	for offset := 0; ; {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size == 1 {
			return offset, errNotUTF8
		}
		offset += size
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
