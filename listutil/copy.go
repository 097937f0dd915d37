package listutil

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var errNilObject = errors.New("the object is nil")

// copyContent returns a deep copy of an object, made of JSON's types alone.
// Content built in Go may hold an int or a []string, on which DeepCopy panics.
func copyContent(obj *unstructured.Unstructured) (any, error) {
	if obj == nil {
		return nil, errNilObject
	}
	return copyValue(obj.Object, 0)
}

func copyValue(value any, depth int) (any, error) {
	if depth > maxNesting {
		return nil, errNesting
	}
	var err error
	switch v := value.(type) {
	case nil, bool, string, int64, float64:
		return v, nil
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, field := range v {
			if fields[key], err = copyValue(field, depth+1); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			if items[i], err = copyValue(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		// The encoder's message may quote the value.
		return nil, fmt.Errorf("a value of type %T cannot be written as JSON", value)
	}
	// The encoder escapes U+FFFD only where it stands in for invalid bytes.
	if bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), []byte(`\ufffd`)) {
		return nil, errStringNotUTF8
	}
	value, err = parseJSON(&document{text: text}, nil)
	return value, errors.Unwrap(err)
}
