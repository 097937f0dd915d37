package output

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/propagate"
)

// outage is a failure that is not specific to one object, so many results share it.
type outage struct {
	cluster string
	reason  propagate.Reason
}

func outageOf(r propagate.Result) (outage, bool) {
	return outage{r.Cluster, r.Reason}, r.Reason == propagate.ReasonUnreachable || r.Reason == propagate.ReasonCancelled
}

// printTable prints a row for each result, but only one for each outage.
func printTable(w io.Writer, results []propagate.Result) {
	if len(results) == 0 {
		return
	}
	unprinted := map[outage]int{}
	for _, r := range results {
		if key, ok := outageOf(r); ok {
			unprinted[key]++
		}
	}
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CLUSTER\tOBJECT\tACTION\tDETAIL")
	for _, r := range results {
		object := objectOf(r)
		if key, ok := outageOf(r); ok {
			count := unprinted[key]
			if count == 0 {
				continue
			}
			if count > 1 {
				object = fmt.Sprintf("(%d results)", count)
			}
			delete(unprinted, key)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", oneLine(r.Cluster), oneLine(object), r.Action, oneLine(detail(r)))
	}
	_ = table.Flush() // A strings.Builder never fails.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

func objectOf(r propagate.Result) string {
	switch {
	case r.Ref.Kind == "":
		return "(all kinds)"
	case r.Ref.Name == "":
		return "(every " + r.Ref.GroupKind().String() + ")"
	}
	return r.Ref.String()
}

func detail(r propagate.Result) string {
	var parts []string
	if r.Reason != "" {
		parts = append(parts, string(r.Reason))
	}
	if text := shortened(r); text != "" {
		parts = append(parts, text)
	}
	if r.Unverified {
		parts = append(parts, "unverified, as it depends on another change")
	}
	return strings.Join(parts, ": ")
}

// longMessage is the length from which a server's message is mostly a dump of the object.
const longMessage = 400

// shortened returns a result's detail, with the fields' names in place of a long message about them.
func shortened(r propagate.Result) string {
	var failure *propagate.Error
	var answer apierrors.APIStatus
	if !errors.As(r.Err, &failure) || len(failure.Fields) == 0 || !errors.As(r.Err, &answer) || len(answer.Status().Message) < longMessage {
		return r.Detail()
	}
	return strings.Replace(r.Detail(), answer.Status().Message, "the server refuses "+strings.Join(failure.Fields, ", ")+" (-o json has its words)", 1)
}
