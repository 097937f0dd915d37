package listutil

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	yamlv2 "go.yaml.in/yaml/v2"
)

var (
	yamlMessage = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	// fixedProblem matches the parser's messages that hold nothing of the input.
	fixedProblem = regexp.MustCompile(`^(did not find |could not find |found |mapping (keys|values) are |block sequence entries are )`)
	// grammarProblem matches those for which the parser counts lines from 0.
	grammarProblem = regexp.MustCompile(`^(did not find expected (<document start>|node content|key|'-' indicator|',' or )|found undefined tag handle)`)

	errYAMLSyntax    = errors.New("invalid YAML")
	errControl       = errors.New("invalid YAML: a control character must be escaped, in double quotes")
	errUnknownAnchor = errors.New(`invalid YAML: an alias has no anchor earlier in its document: quote a value that starts with "*"`)
)

// syntaxFault restates a parser's error with its line in the stream, and
// without any of the input.
func syntaxFault(doc *document, err error) error {
	line, problem := splitMessage(err)
	switch {
	case strings.HasPrefix(problem, "exceeded max depth"):
		return doc.fault(max(line, 1), errNesting)
	case doc.jsonFault != nil:
		return doc.jsonFault
	case strings.HasPrefix(problem, "unknown anchor '"):
		name := strings.TrimSuffix(strings.TrimPrefix(problem, "unknown anchor '"), "' referenced")
		return doc.faultAtOffset(max(0, bytes.Index(doc.text, []byte("*"+name))), errUnknownAnchor)
	case strings.HasPrefix(problem, "control characters"):
		return doc.faultAtOffset(max(0, bytes.IndexFunc(doc.text, isForbiddenControl)), errControl)
	case problem == "did not find expected <document start>":
		return doc.fault(line+1, errTrailing)
	case grammarProblem.MatchString(problem):
		// Version 3 of the YAML library reports the start of the enclosing block.
		// Version 2 reports the faulty line.
		if exact, same := splitMessage(yamlv2.Unmarshal(doc.text, &skippedValue{})); same == problem {
			line = exact
		}
		line++
	case !fixedProblem.MatchString(problem):
		return doc.fault(max(line, 1), errYAMLSyntax)
	}
	return doc.fault(max(line, 1), errors.New("invalid YAML: "+problem+likelyCause(doc.text, line)))
}

// likelyCause names a common mistake on the faulty line or the line before it. The
// parser may notice a mistake one line late, and does not say what it found.
func likelyCause(text []byte, faultLine int) string {
	number, cause := 0, ""
	for line := range bytes.Lines(text) {
		number++
		unindented := bytes.TrimLeft(line, " ")
		switch {
		case number > max(faultLine, 1):
			return cause
		case number < faultLine-1:
		case bytes.HasPrefix(unindented, []byte("\t")):
			cause = " (indent with spaces, not tabs)"
		case bytes.HasPrefix(unindented, []byte("```")):
			cause = " (remove the Markdown code fence)"
		case bytes.ContainsRune(line, '\u00a0'):
			cause = " (a no-break space on this line or the one before is not a space to YAML)"
		}
	}
	return cause
}

func splitMessage(err error) (line int, problem string) {
	if err == nil {
		return 0, ""
	}
	match := yamlMessage.FindStringSubmatch(err.Error())
	if match == nil {
		return 0, ""
	}
	line, _ = strconv.Atoi(match[1])
	return line, match[2]
}

func isForbiddenControl(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' && r != '\u0085'
}
