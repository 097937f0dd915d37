package output

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
)

// row is one line of a table, which also encodes as JSON.
type row interface {
	cells() []string
	// name is what -o name prints, or nothing.
	name() string
}

// identity is an object's fields in JSON, as a result has them.
type identity struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (i identity) ref() federate.Ref { return federate.Ref(i) }

func printRows[R row](w io.Writer, format Format, header string, rows []R) error {
	out, named := bufio.NewWriter(w), sets.New("")
	var table [][]string
	for _, r := range rows {
		var err error
		switch {
		case format == JSON:
			err = jsonLine(out, r)
		case format == YAML:
			err = yamlDocument(out, r)
		case format == Default:
			table = append(table, r.cells())
		case !named.Has(r.name()):
			named.Insert(r.name())
			fmt.Fprintln(out, oneLine(r.name()))
		}
		if err != nil {
			return err
		}
	}
	printAligned(out, header, table)
	return out.Flush()
}

// printAligned prints nothing if there are no rows. The header's words are the columns.
func printAligned(w io.Writer, header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ReplaceAll(header, " ", "\t"))
	for _, cells := range rows {
		for i := range cells {
			cells[i] = oneLine(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder never fails.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}
