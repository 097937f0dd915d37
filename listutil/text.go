package listutil

import (
	"bufio"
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
	errNotUTF8  = errors.New("invalid UTF-8: save the file as UTF-8, or as UTF-16 with a byte order mark")
	errNotUTF16 = errors.New("invalid UTF-16")
	errNUL      = errors.New("NUL character: the input is binary, UTF-32, or UTF-16 without a byte order mark")
)

// cappedReader fails, rather than ends, once its input exceeds the limit.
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
	// A failure that wraps io.EOF must not pass for the end of the input.
	if err != io.EOF && errors.Is(err, io.EOF) { //nolint:errorlint // Tells the bare one from a wrapped one.
		err = fmt.Errorf("%w: %s", io.ErrUnexpectedEOF, err.Error())
	}
	return n, err
}

// openText returns r as UTF-8 with "\n" for every line end.
func openText(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r = buffered
	switch string(start) {
	case "\xff\xfe":
		r = transform.NewReader(r, transform.Chain(utf16Validator{highByte: 1}, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()))
	case "\xfe\xff":
		r = transform.NewReader(r, transform.Chain(utf16Validator{highByte: 0}, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()))
	}
	return transform.NewReader(r, &lineEnds{}), nil
}

// utf16Validator refuses what x/text's decoder would replace with U+FFFD.
type utf16Validator struct {
	transform.NopResetter
	highByte int
}

func (v utf16Validator) Transform(dst, src []byte, atEOF bool) (int, int, error) {
	const surrogateMask, leading, trailing = 0xfc, 0xd8, 0xdc
	n := 0
	for n < len(src) {
		size := 2
		if n+size <= len(src) && src[n+v.highByte]&surrogateMask == leading {
			size = 4
		}
		switch {
		case n+size > len(src) && atEOF:
			return n, n, errNotUTF16
		case n+size > len(src):
			return n, n, transform.ErrShortSrc
		case n+size > len(dst):
			return n, n, transform.ErrShortDst
		case (size == 4) != (src[n+size-2+v.highByte]&surrogateMask == trailing):
			return n, n, errNotUTF16
		}
		n += copy(dst[n:], src[n:n+size])
	}
	return n, n, nil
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
		if l.afterCR = c == '\r'; l.afterCR {
			c = '\n'
		} else if afterCR && c == '\n' {
			continue
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}

// checkText returns the offset of the first sign that text is not UTF-8.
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
