package output

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// escape spells out the characters by which text could move a terminal's cursor
// or reorder a line, except those in keep. The spelling is valid in a JSON string.
func escape(text, keep string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// oneLine makes text safe for a line of its own, or a table's cell.
func oneLine(text string) string {
	return escape(strings.ReplaceAll(text, "\n", " "), "")
}

// Notef prints a remark on one line.
func Notef(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "note:", oneLine(fmt.Sprintf(format, args...)))
}

// Warningf prints, on one line, what looks like a mistake and is no failure.
func Warningf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, "warning:", oneLine(fmt.Sprintf(format, args...)))
}

// maxErrorLines keeps one cause, repeated for every object, from filling the screen.
const maxErrorLines = 20

// oneFailure is an error whose further lines say more about the first.
type oneFailure struct{ error }

func (f oneFailure) Unwrap() error { return f.error }

// AsOne has [Error] print an error as one failure, however many lines it has.
func AsOne(err error) error {
	if err == nil {
		return nil
	}
	return oneFailure{err}
}

// Error prints an error, with each of several joined ones on its own line.
func Error(w io.Writer, err error) {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	if more := len(lines) - maxErrorLines; more > 1 {
		lines = append(lines[:maxErrorLines], fmt.Sprintf("and %d more", more))
	}
	prefix := "error:"
	for _, line := range lines {
		if line != "" {
			fmt.Fprintln(w, prefix, oneLine(strings.TrimLeft(line, "\t")))
		}
		if errors.As(err, new(oneFailure)) {
			prefix = strings.Repeat(" ", len(prefix))
		}
	}
}
