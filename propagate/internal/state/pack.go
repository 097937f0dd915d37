package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
)

const (
	// longestPlain is the most bytes that stay readable, beside the list of clusters.
	longestPlain = 16 << 10
	// longestUnpacked refuses a garbled state before it fills the memory.
	longestUnpacked = 256 << 20
)

// text returns the JSON of a state. A large one is packed, so that it fits in an annotation.
func (out stored) text() string {
	private := out
	private.Clusters = nil
	// Strings and numbers always encode, and a buffer takes every write.
	plain, _ := json.Marshal(private)
	if len(plain) > longestPlain {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(plain)
		_ = writer.Close()
		out = stored{Format: out.Format, Clusters: out.Clusters, Packed: packed.Bytes()}
	}
	text, _ := json.Marshal(out)
	return string(text)
}

// unpack fills in the fields that Packed stands for.
func (in *stored) unpack() error {
	if in.Packed == nil {
		return nil
	}
	clusters := in.Clusters
	reader, err := gzip.NewReader(bytes.NewReader(in.Packed))
	if err != nil {
		return fmt.Errorf("its packed part: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(reader, longestUnpacked))
	if err == nil {
		err = json.Unmarshal(plain, in)
	}
	if err != nil {
		return fmt.Errorf("its packed part: %w", err)
	}
	in.Clusters = clusters
	return nil
}
