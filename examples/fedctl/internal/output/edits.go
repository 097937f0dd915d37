package output

import (
	"io"

	"github.com/fedsync/fedsync/federate"
)

// Edit is one edit of one object.
type Edit struct {
	identity
	Path string `json:"path"`
	By   string `json:"by"`
}

// NewEdit returns an object's edit, ready to print.
func NewEdit(ref federate.Ref, edit federate.Edit) Edit {
	return Edit{identity: identity(ref), Path: edit.Path, By: edit.By}
}

func (e Edit) cells() []string { return []string{e.name(), e.Path, e.By} }

func (e Edit) name() string { return e.ref().String() }

// Edits prints what changed which path.
func Edits(w io.Writer, format Format, edits []Edit) error {
	return printRows(w, format, "OBJECT PATH BY", edits)
}
