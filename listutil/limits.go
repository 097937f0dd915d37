package listutil

import (
	"fmt"

	"github.com/fedsync/fedsync/internal/tree"
)

const (
	defaultMaxStreamBytes   = 256 << 20
	defaultMaxDocumentBytes = 64 << 20
	defaultMaxListDepth     = 32

	freeAliasedValues       = 1_000_000
	aliasedValuesPerWritten = 4
)

var errNesting = fmt.Errorf("%w: %w", ErrLimit, tree.ErrTooDeep)

// DecoderOptions sets the limits of a [Decoder]. A field that is zero or
// negative takes its default.
//
// Two more limits are fixed. Values nest at most 1,000 deep, and YAML aliases
// may add to a stream 1,000,000 values plus four for each value written out.
type DecoderOptions struct {
	// MaxStreamBytes bounds the whole input and, separately, the text that
	// aliases add to it. The default is 256 MiB.
	MaxStreamBytes int64
	// MaxDocumentBytes bounds one YAML document or top-level JSON value, as
	// UTF-8 and with its aliases expanded. A list is one document. The default
	// is 64 MiB. Parsing takes many times a document's size in memory, so lower
	// this for input that you do not trust.
	MaxDocumentBytes int64
	// MaxListDepth bounds lists within lists: 1 allows a list of plain objects.
	// The default is 32.
	MaxListDepth int
}

func (o DecoderOptions) withDefaults() DecoderOptions {
	if o.MaxStreamBytes <= 0 {
		o.MaxStreamBytes = defaultMaxStreamBytes
	}
	if o.MaxDocumentBytes <= 0 {
		o.MaxDocumentBytes = defaultMaxDocumentBytes
	}
	if o.MaxListDepth <= 0 {
		o.MaxListDepth = defaultMaxListDepth
	}
	return o
}

// aliasBudget bounds alias expansion. It spans the stream, so that many small
// documents cannot add up to what one may not hold.
type aliasBudget struct {
	limits                       DecoderOptions
	writtenValues, aliasedValues int64
	documentBytes, streamBytes   int64
}

// spend accounts for one value, of the given length, reached through an alias.
func (b *aliasBudget) spend(length int) error {
	b.aliasedValues++
	b.documentBytes += int64(length)
	b.streamBytes += int64(length)
	switch allowed := freeAliasedValues + aliasedValuesPerWritten*b.writtenValues; {
	case b.aliasedValues > allowed:
		return fmt.Errorf("%w: alias expansion adds more than %d values", ErrLimit, allowed)
	case b.documentBytes > b.limits.MaxDocumentBytes:
		return fmt.Errorf("%w: alias expansion takes the document past %d bytes (MaxDocumentBytes)", ErrLimit, b.limits.MaxDocumentBytes)
	case b.streamBytes > b.limits.MaxStreamBytes:
		return fmt.Errorf("%w: alias expansion takes the stream past %d bytes (MaxStreamBytes)", ErrLimit, b.limits.MaxStreamBytes)
	}
	return nil
}
