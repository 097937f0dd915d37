package listutil

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	directive = regexp.MustCompile(`^%(YAML +\d+\.\d+|TAG +\S+ +\S+)\s*(#.*)?\n?$`)
	// jsonStart tells broken JSON from YAML's flow style, which seldom quotes keys.
	jsonStart = regexp.MustCompile(`^[\s\[]*(\{\s*["/]|/[/*])`)

	errDirective = errors.New("invalid YAML directive")
)

// document is the text of one YAML document or top-level JSON value.
type document struct {
	text         []byte
	number, line int
	isJSON       bool
	// jsonFault is why text that starts like JSON is not. It is the error to
	// report if the text is not YAML either.
	jsonFault error
}

// fault returns an error at a line of the document, whose first is 1.
func (d *document) fault(line int, err error) error {
	return &Error{Position: Position{Document: d.number, Line: d.line + line - 1}, Err: err}
}

func (d *document) faultAtOffset(offset int, err error) error {
	return d.fault(1+countLines(d.text[:offset]), err)
}

// splitter cuts a stream into documents without parsing them, so that each can
// be measured first and then given to the parser for its format.
type splitter struct {
	window
	number, linesConsumed int
	midLine               bool
	// opened is true after a "---", until that document's content starts.
	opened bool
}

// next returns the next document that has content, or io.EOF.
func (s *splitter) next() (*document, error) {
	err := s.skipToContent()
	if !s.opened {
		s.number++
	}
	s.opened = false
	doc := &document{number: s.number, line: s.linesConsumed + 1}
	if err == nil && s.err == nil {
		if !s.has(0) {
			return nil, io.EOF
		}
		s.delimit(doc)
	}
	switch {
	case s.err != nil:
		return nil, doc.fault(1, s.err)
	case err != nil:
		return nil, doc.fault(1, err)
	case int64(len(doc.text)) > s.limit:
		return nil, doc.fault(1, s.tooLong())
	case errors.Is(doc.jsonFault, errJSONComment):
		// YAML would take the comment for part of a key or value.
		return nil, doc.jsonFault
	}
	if offset, err := checkText(doc.text); err != nil {
		return nil, doc.faultAtOffset(offset, err)
	}
	s.consume(len(doc.text))
	return doc, nil
}

// skipToContent consumes markers, directives, comments and blank lines. It
// leaves the indentation of the first line of content.
func (s *splitter) skipToContent() error {
	for {
		start := s.afterBlanks(0)
		switch {
		case !s.has(start):
			s.consume(start)
			return nil
		case s.text[start] == '\n':
			s.consume(start + 1)
		case s.text[start] == '#':
			end := s.nextLine(start)
			if _, err := checkText(s.text[:end]); err != nil {
				return err
			}
			s.consume(end)
		case s.hasPrefix(start, byteOrderMark):
			s.consume(start + len(byteOrderMark))
			s.midLine = false
		case s.midLine:
			s.consume(start)
			return nil
		case s.isMarker(0):
			s.opened = s.text[0] == '-'
			if s.opened {
				s.number++
			}
			s.consume(len("---"))
		case s.isDirective(0):
			end := s.nextLine(0)
			if !directive.Match(s.text[:end]) {
				return errDirective
			}
			s.consume(end)
		default:
			return nil
		}
	}
}

// delimit sets the text of the document at the start of the window.
func (s *splitter) delimit(doc *document) {
	if first := s.text[s.afterBlanks(0)]; first != '{' && first != '[' && first != '/' {
		s.delimitYAML(doc)
		return
	}
	decoder := json.NewDecoder(&peeker{window: &s.window})
	err := decoder.Decode(&skippedValue{})
	if err == nil || s.err != nil {
		doc.text, doc.isJSON = s.text[:decoder.InputOffset()], true
		return
	}
	s.delimitYAML(doc)
	if s.err == nil && jsonStart.Match(doc.text) {
		doc.jsonFault = jsonSyntaxFault(doc, err)
	}
}

// delimitYAML sets the text of a YAML document. It ends at a marker, a directive or
// a byte order mark, which is where one file was appended to another.
func (s *splitter) delimitYAML(doc *document) {
	end := s.nextLine(0)
	for s.has(end) && !s.isMarker(end) && !s.isDirective(end) && !s.hasPrefix(end, byteOrderMark) {
		end = s.nextLine(end)
	}
	doc.text = s.text[:end]
}

// isMarker reports whether the line at offset starts or ends a document. As for
// kubectl, a comment may follow without a space.
func (s *splitter) isMarker(offset int) bool {
	if !s.hasPrefix(offset, "---") && !s.hasPrefix(offset, "...") {
		return false
	}
	return !s.has(offset+3) || strings.IndexByte(" \t\n#", s.text[offset+3]) >= 0
}

func (s *splitter) isDirective(offset int) bool {
	return s.hasPrefix(offset, "%YAML ") || s.hasPrefix(offset, "%TAG ")
}

func (s *splitter) consume(n int) {
	if n > 0 {
		s.linesConsumed += countLines(s.text[:n])
		s.midLine = s.text[n-1] != '\n'
		s.text = s.text[n:]
	}
}

// skippedValue makes a decoder check syntax and build nothing.
type skippedValue struct{}

func (*skippedValue) UnmarshalJSON([]byte) error { return nil }

func (*skippedValue) UnmarshalYAML(func(any) error) error { return nil }
