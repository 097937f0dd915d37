package listutil

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ErrLimit is matched, with [errors.Is], by the error for input that exceeds a
// limit of [DecoderOptions]. That error's message names the limit.
var ErrLimit = errors.New("limit exceeded")

// Position locates an object or a fault. Numbers start at 1, and 0 is unknown.
type Position struct {
	// Document counts YAML documents, empty ones included, and top-level JSON
	// values. For [Flatten] and [Write] it counts the objects passed in.
	Document int
	// Line counts from the start of the stream.
	Line int
	// Item holds the object's place in each list around it, outermost first.
	// It is empty outside lists, and for faults in the text itself.
	Item []int
}

// String returns the known parts, as in "document 2, line 12, item 2". The
// third item of that item is "item 2.3". The zero Position gives "".
func (p Position) String() string {
	var parts []string
	if p.Document > 0 {
		parts = append(parts, "document "+strconv.Itoa(p.Document))
	}
	if p.Line > 0 {
		parts = append(parts, "line "+strconv.Itoa(p.Line))
	}
	if len(p.Item) > 0 {
		places := make([]string, len(p.Item))
		for i, place := range p.Item {
			places[i] = strconv.Itoa(place)
		}
		parts = append(parts, "item "+strings.Join(places, "."))
	}
	return strings.Join(parts, ", ")
}

// Error is a fault in the input, or a failure to read it.
type Error struct {
	// Position is zero when the fault concerns the stream as a whole.
	Position Position
	// Err is the cause. It quotes no value from the input.
	Err error
}

// Error returns the position followed by the cause.
func (e *Error) Error() string {
	if where := e.Position.String(); where != "" {
		return fmt.Sprintf("%s: %v", where, e.Err)
	}
	return fmt.Sprint(e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func repeatedKey(key string) error {
	switch key {
	case "apiVersion", "kind", "metadata":
		return fmt.Errorf(`repeated key %q: perhaps a "---" is missing between two objects`, key)
	}
	return fmt.Errorf("repeated key %.64q", key)
}
