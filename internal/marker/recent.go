package marker

import (
	"encoding/json"
	"hash/maphash"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
)

// One write reads a copy's note several times, and an object's copies mostly have the
// same one. So the notes that were last parsed are kept, each in the slot of its hash.
var (
	recent     [256]atomic.Pointer[parsed]
	recentSeed = maphash.MakeSeed()
)

// parsed is immutable.
type parsed struct {
	text     string
	declared Declared
	// encoded is the text as this release writes it, without the fields that it does not know.
	encoded func() string
}

func parse(text string) *parsed {
	slot := &recent[maphash.String(recentSeed, text)%uint64(len(recent))]
	if known := slot.Load(); known != nil && known.text == text {
		return known
	}
	// The text may be a part of a whole packed object.
	note := &parsed{text: strings.Clone(text)}
	if json.Unmarshal([]byte(text), &note.declared) != nil {
		note.declared = Declared{}
	}
	note.encoded = sync.OnceValue(note.declared.encode)
	slot.Store(note)
	return note
}

// textOver returns a note's text. That takes no encoding if the present note says the same.
func (d *Declared) textOver(present string) string {
	if present == "" {
		return d.encode()
	}
	if known := parse(present); d.Digest == known.declared.Digest && reflect.DeepEqual(d, &known.declared) {
		return known.encoded()
	}
	return d.encode()
}

func (d *Declared) encode() string {
	text, _ := json.Marshal(d) // Strings and numbers always encode.
	return string(text)
}
