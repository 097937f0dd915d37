package listutil

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/fedsync/fedsync/internal/tree"
)

var (
	// jsonEscape matches a surrogate pair, a lone surrogate (its group), or any other escape.
	jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)

	errJSONSyntax    = errors.New("invalid JSON: unexpected character")
	errJSONEnd       = errors.New("invalid JSON: unexpected end")
	errJSONComment   = errors.New("invalid JSON: comments are not allowed")
	errLoneSurrogate = errors.New("invalid JSON: a string escapes half of a surrogate pair")
)

// parseJSON returns the content of a well-formed document, and fills in its
// outline. It works on tokens because unmarshalling gives no lines, and hides
// repeated keys, rounded integers and replaced characters.
func parseJSON(doc *document, lines *outline) (any, error) {
	parser := jsonParser{doc: doc, decoder: json.NewDecoder(bytes.NewReader(doc.text)), line: 1}
	parser.decoder.UseNumber()
	first, err := parser.token()
	if err != nil {
		return nil, err
	}
	return parser.value(first, lines, 0)
}

// jsonSyntaxFault restates a decoder's error, which quotes the input.
func jsonSyntaxFault(doc *document, err error) error {
	var syntax *json.SyntaxError
	if !errors.As(err, &syntax) || syntax.Offset > int64(len(doc.text)) {
		return doc.faultAtOffset(len(doc.text)-1, errJSONEnd)
	}
	offset := max(0, int(syntax.Offset)-1)
	if startsJSONComment(doc.text[offset:]) {
		return doc.faultAtOffset(offset, errJSONComment)
	}
	return doc.faultAtOffset(offset, errJSONSyntax)
}

func startsJSONComment(text []byte) bool {
	return bytes.HasPrefix(text, []byte("//")) || bytes.HasPrefix(text, []byte("/*"))
}

type jsonParser struct {
	doc     *document
	decoder *json.Decoder
	// offset and line are where the last token ended.
	offset int64
	line   int
}

func (p *jsonParser) token() (json.Token, error) {
	token, err := p.decoder.Token()
	if err != nil {
		return nil, p.doc.fault(p.line, errJSONSyntax)
	}
	raw := p.doc.text[p.offset:p.decoder.InputOffset()]
	p.offset += int64(len(raw))
	p.line += countLines(raw)
	if text, ok := token.(string); ok && strings.ContainsRune(text, utf8.RuneError) && hasLoneSurrogate(raw) {
		return nil, p.doc.fault(p.line, errLoneSurrogate)
	}
	return token, nil
}

func hasLoneSurrogate(raw []byte) bool {
	for {
		match := jsonEscape.FindSubmatchIndex(raw)
		if match == nil || match[2] >= 0 {
			return match != nil
		}
		raw = raw[match[1]:]
	}
}

// value reads the rest of the value that starts with first.
func (p *jsonParser) value(first json.Token, lines *outline, depth int) (any, error) {
	if depth > tree.MaxNesting {
		return nil, p.doc.fault(p.line, errNesting)
	}
	switch token := first.(type) {
	case json.Delim:
		if token == '{' {
			return p.object(lines, depth+1)
		}
		return p.array(lines, depth+1)
	case json.Number:
		number, err := decimalValue(token.String())
		if err != nil {
			return nil, p.doc.fault(p.line, err)
		}
		return preferInteger(number), nil
	}
	return first, nil
}

func (p *jsonParser) object(lines *outline, depth int) (any, error) {
	fields := map[string]any{}
	for {
		token, err := p.token()
		key, isKey := token.(string)
		if !isKey {
			return fields, err
		}
		if _, repeated := fields[key]; repeated {
			return nil, p.doc.fault(p.line, repeatedKey(key))
		}
		token, err = p.token()
		if err != nil {
			return nil, err
		}
		fields[key], err = p.value(token, lines.forField(key), depth)
		if err != nil {
			return nil, err
		}
	}
}

func (p *jsonParser) array(lines *outline, depth int) (any, error) {
	items := []any{}
	for {
		token, err := p.token()
		if err != nil || token == json.Delim(']') {
			return items, err
		}
		item, err := p.value(token, lines.addItem(p.line), depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
}
