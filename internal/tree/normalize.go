package tree

import (
	"encoding/json"
	"errors"

	kjson "sigs.k8s.io/json"
)

// errNotJSON says nothing of the value, which may belong to a Secret.
var errNotJSON = errors.New("holds a value that cannot be written as JSON")

// Normalize returns a deep copy of value made of JSON's types alone, so that
// content built in Go may hold an int, a []string or a struct.
func Normalize(value any) (any, error) {
	switch v := value.(type) {
	case nil, string, bool, int64:
		return v, nil
	case map[string]any:
		return NormalizeMap(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			var err error
			if out[i], err = Normalize(item); err != nil {
				return nil, err
			}
		}
		return out, nil
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, errNotJSON
	}
	return Decode(data)
}

// NormalizeMap is Normalize for a map. The result is never nil.
func NormalizeMap(m map[string]any) (map[string]any, error) {
	out := make(map[string]any, len(m))
	for key, value := range m {
		var err error
		if out[key], err = Normalize(value); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Decode parses JSON and keeps integers exact.
func Decode(data []byte) (any, error) {
	var value any
	if kjson.UnmarshalCaseSensitivePreserveInts(data, &value) != nil {
		return nil, errNotJSON
	}
	return value, nil
}
