package output

import (
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/fedsync/fedsync/propagate"
)

type revisionRow propagate.Revision

func (r revisionRow) cells() []string {
	return []string{r.name(), r.Digest, r.Time.Format(time.RFC3339), r.Author, string(r.Outcome), strings.Join(r.Clusters, ","), r.Message}
}

func (r revisionRow) name() string { return strconv.FormatInt(r.Number, 10) }

// Revisions prints a row for each revision of a history.
func Revisions(w io.Writer, format Format, revisions []propagate.Revision) error {
	rows := make([]revisionRow, len(revisions))
	for i, revision := range revisions {
		rows[i] = revisionRow(revision)
	}
	return printRows(w, format, "REVISION DIGEST TIME AUTHOR OUTCOME CLUSTERS DETAIL", rows)
}
