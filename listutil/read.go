package listutil

import (
	"bytes"
	"errors"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Read returns every object in r, in order and with lists expanded, under the
// default limits of [DecoderOptions]. Empty input holds no objects and is not
// an error. Any error is an [*Error], and comes with no objects.
//
// Read takes in all of r before it parses any, so that an oversized stream is
// refused quickly. Use a [Decoder] to hold one document at a time.
func Read(r io.Reader) ([]*unstructured.Unstructured, error) {
	input, err := io.ReadAll(&cappedReader{r: r, limit: defaultMaxStreamBytes})
	if err != nil {
		return nil, &Error{Err: err}
	}
	decoder := NewDecoder(bytes.NewReader(input), DecoderOptions{})
	var objs []*unstructured.Unstructured
	for {
		obj, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return objs, nil
		}
		if err != nil {
			return nil, err
		}
		objs = append(objs, obj)
	}
}
