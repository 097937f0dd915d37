package output

import (
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/federate"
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
	unprinted := map[outage]int{}
	for _, r := range results {
		if key, ok := outageOf(r); ok {
			unprinted[key]++
		}
	}
	var rows [][]string
	for _, r := range results {
		object := objectOf(r.Ref)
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
		rows = append(rows, []string{r.Cluster, object, string(r.Action), detail(r)})
	}
	printAligned(w, "CLUSTER OBJECT ACTION DETAIL", rows)
}

func objectOf(ref federate.Ref) string {
	switch {
	case ref.Kind == "":
		return "(all kinds)"
	case ref.Name == "":
		return "(every " + ref.GroupKind().String() + ")"
	}
	return ref.String()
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
