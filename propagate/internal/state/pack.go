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
func (st stored) text() string {
	private := st
	private.Clusters = nil
	// Strings and numbers always encode, and a buffer takes every write.
	plain, _ := json.Marshal(private)
	if len(plain) > longestPlain {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(plain)
		_ = writer.Close()
		st = stored{Format: st.Format, Clusters: st.Clusters, Packed: packed.Bytes()}
	}
	text, _ := json.Marshal(st)
	return string(text)
}

// unpack fills in the fields that Packed stands for.
func (st *stored) unpack() error {
	if st.Packed == nil {
		return nil
	}
	clusters := st.Clusters
	reader, err := gzip.NewReader(bytes.NewReader(st.Packed))
	if err != nil {
		return fmt.Errorf("its packed part: %w", err)
	}
	plain, err := io.ReadAll(io.LimitReader(reader, longestUnpacked))
	if err == nil {
		err = json.Unmarshal(plain, st)
	}
	if err != nil {
		return fmt.Errorf("its packed part: %w", err)
	}
	st.Clusters = clusters
	return nil
}
