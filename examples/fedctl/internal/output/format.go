// Package output prints objects, results and progress. Text from manifests and
// servers passes through it, so that none can steer a terminal.
package output

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
)

// Format is the value of -o.
type Format string

// The formats. Default is YAML for objects, and a table for results.
const (
	Default Format = ""
	YAML    Format = "yaml"
	JSON    Format = "json"
	Name    Format = "name"
)

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	switch format := Format(value); format {
	case YAML, JSON, Name:
		*f = format
		return nil
	default:
		return errors.New("want yaml, json or name")
	}
}

// String implements pflag.Value.
func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "yaml|json|name" }

// Objects prints objects.
func Objects(w io.Writer, format Format, objs []*unstructured.Unstructured) error {
	if format == Default || format == YAML {
		return listutil.Write(w, objs...)
	}
	buffered := bufio.NewWriter(w)
	for _, obj := range objs {
		if format == Name {
			fmt.Fprintln(buffered, oneLine(federate.RefOf(obj).String()))
		} else if err := jsonLine(buffered, obj); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func jsonLine[T any](w io.Writer, value T) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, escape(string(line), ""))
	return err
}
