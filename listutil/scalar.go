package listutil

import (
	"encoding/base64"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	decimalNumber = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

	errInexact   = errors.New("an integer does not fit in 64 bits and would be rounded: quote it to make it a string")
	errNotFinite = errors.New("a number is infinite or NaN, which JSON cannot hold: quote it to make it a string")
	errWrongTag  = errors.New("a value does not match its tag")
	errLoneTag   = errors.New(`a value that starts with "!" is a YAML tag: quote it to make it a string`)
	errBinary    = errors.New("a !!binary value is not base64 of UTF-8 text: remove the tag to keep the base64")
	errKeyType   = errors.New("a key is null, a list or a map: if this is a template, render it first")
)

// scalarValue gives a scalar the meaning that it has for kubectl. That follows
// YAML 1.1, so the parser's own resolution, which follows 1.2, is of no use.
func scalarValue(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		return plainValue(node.Value)
	}
	if node.Style&yaml.TaggedStyle == 0 {
		return node.Value, nil
	}
	switch node.Tag {
	case "!!str":
	case "!!binary":
		text, err := base64.StdEncoding.DecodeString(node.Value)
		if err != nil || !utf8.Valid(text) {
			return nil, errBinary
		}
		return string(text), nil
	case "!!null", "!!bool", "!!int", "!!float":
		value, err := plainValue(node.Value)
		if err == nil && !matchesTag(value, node.Tag) {
			err = errWrongTag
		}
		return value, err
	default:
		if node.Value == "" {
			return nil, errLoneTag
		}
	}
	return node.Value, nil
}

func matchesTag(value any, tag string) bool {
	switch value.(type) {
	case nil:
		return tag == "!!null"
	case bool:
		return tag == "!!bool"
	case int64:
		return tag == "!!int" || tag == "!!float"
	case float64:
		return tag == "!!float"
	}
	return false
}

// plainValue resolves a scalar that has neither quotes nor a tag.
func plainValue(text string) (any, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true, nil
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false, nil
	case ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return nil, errNotFinite
	}
	switch first := text[0]; {
	case first == '.':
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
	case first == '+', first == '-', '0' <= first && first <= '9':
		return numberOrString(text)
	}
	return text, nil
}

func numberOrString(text string) (any, error) {
	digits := strings.ReplaceAll(text, "_", "")
	if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return n, nil
	}
	if decimalNumber.MatchString(digits) {
		// What overflows a float, such as the commit hash 12e4567, is a string.
		if value, err := decimalValue(digits); !errors.Is(err, errNotFinite) {
			return value, err
		}
	} else if _, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return nil, errInexact
	}
	return text, nil
}

// decimalValue parses a well-formed decimal number. An integer beyond int64 is
// allowed only if a float64 prints as the same digits, as does the maximum
// 9223372036854776000 in generated schemas.
func decimalValue(text string) (any, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, errNotFinite
	}
	if !strings.ContainsAny(text, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != text {
		return nil, errInexact
	}
	return f, nil
}

// preferInteger turns a whole float into an int64, as kubectl's passage through JSON does.
func preferInteger(value any) any {
	if f, ok := value.(float64); ok && f == math.Trunc(f) {
		if n, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
			return n
		}
	}
	return value
}

// keyText spells a key as kubectl does: on is "true", and 0x10 is "16".
func keyText(key any) (string, error) {
	switch k := key.(type) {
	case string:
		return k, nil
	case bool:
		return strconv.FormatBool(k), nil
	case int64:
		return strconv.FormatInt(k, 10), nil
	case float64:
		if math.Abs(k) > math.MaxFloat32 {
			return "", errNotFinite
		}
		return strconv.FormatFloat(k, 'g', -1, 32), nil
	}
	return "", errKeyType
}
