package output

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// Printer prints the results of diff, apply and delete.
type Printer struct {
	Out, Err io.Writer
	Format   Format
	// Plan says that the results are yet to happen. It adds diffs, and leaves
	// what is unchanged out of tables and names.
	Plan bool
	// OmitDiffs leaves a plan's diffs out of the table's format.
	OmitDiffs bool
}

// Print prints results and a summary line. In a format for programs, Out gets
// only the results, and Err what is meant for people.
func (p Printer) Print(results []propagate.Result) error {
	out := bufio.NewWriter(p.Out)
	if p.Format == Default {
		if !p.OmitDiffs {
			printDiffs(out, results)
		}
		printTable(out, slices.DeleteFunc(slices.Clone(results), p.isNoNews))
		fmt.Fprintln(out, p.summary(results))
		return out.Flush()
	}
	if p.Format == Name {
		p.printNames(out, results)
	} else if err := p.printValues(out, results); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if p.Format == Name {
		// A list of names cannot show what failed or was skipped, so those go to Err as a table.
		printTable(p.Err, slices.DeleteFunc(slices.Clone(results), func(r propagate.Result) bool { return isCarriedOut(r) || p.isNoNews(r) }))
	}
	fmt.Fprintln(p.Err, p.summary(results))
	return nil
}

func (p Printer) isNoNews(r propagate.Result) bool {
	return r.Reason == propagate.ReasonNotSelected || p.Plan && r.Action == propagate.Unchanged
}

func isCarriedOut(r propagate.Result) bool {
	return r.Action != propagate.Failed && r.Action != propagate.Skipped && r.Reason != propagate.ReasonRolledBack
}

func (p Printer) printNames(w io.Writer, results []propagate.Result) {
	printed := sets.New[federate.Ref]()
	for _, r := range results {
		if isCarriedOut(r) && !p.isNoNews(r) && !printed.Has(r.Ref) {
			printed.Insert(r.Ref)
			fmt.Fprintln(w, oneLine(r.Ref.String()))
		}
	}
}

func (p Printer) printValues(w io.Writer, results []propagate.Result) error {
	for _, r := range results {
		var err error
		if p.Format == JSON {
			err = jsonLine(w, r)
		} else {
			err = yamlDocument(w, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func yamlDocument[T any](w io.Writer, value T) error {
	// The YAML parser that converts it refuses control characters that JSON leaves bare.
	var line strings.Builder
	if err := jsonLine(&line, value); err != nil {
		return err
	}
	document, err := yaml.JSONToYAML([]byte(line.String()))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "---\n%s", document)
	return err
}

func printDiffs(w io.Writer, results []propagate.Result) {
	for _, r := range results {
		if r.Diff != nil {
			fmt.Fprintf(w, "diff %s %s\n%s\n", oneLine(r.Cluster), oneLine(r.Ref.String()), escape(r.Diff.Unified, "\n\t"))
		}
	}
}

// summary counts results by action and, for those that were skipped, by reason.
func (p Printer) summary(results []propagate.Result) string {
	counts := map[propagate.Action]int{}
	skipped, reasons := map[propagate.Reason]int{}, map[propagate.Reason]int{}
	for _, r := range results {
		reasons[r.Reason]++
		counts[r.Action]++
		if r.Action == propagate.Skipped {
			skipped[r.Reason]++
		}
	}
	var parts []string
	for _, action := range []propagate.Action{
		propagate.Created, propagate.Updated, propagate.Unchanged, propagate.Deleted, propagate.Released, propagate.Failed,
	} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
		}
	}
	for _, reason := range sets.List(sets.KeySet(skipped)) {
		parts = append(parts, fmt.Sprintf("%d Skipped (%s)", skipped[reason], reason))
	}
	if len(parts) == 0 {
		parts = []string{"nothing to do"}
	}
	if p.Plan {
		return "Plan: " + strings.Join(parts, ", ")
	}
	if restored, left := reasons[propagate.ReasonRolledBack], reasons[propagate.ReasonNotRolledBack]; restored+left > 0 {
		return fmt.Sprintf("Total: %s; of those, %d rolled back and %d not", strings.Join(parts, ", "), restored, left)
	}
	return "Total: " + strings.Join(parts, ", ")
}

// ResultWarnings prints the results' warnings, each once for all the clusters and objects that gave it.
func ResultWarnings(w io.Writer, results []propagate.Result) {
	type sources struct{ clusters, objects []string }
	var warnings []string
	byWarning := map[string]*sources{}
	for _, r := range results {
		for _, warning := range r.Warnings() {
			if byWarning[warning] == nil {
				warnings = append(warnings, warning)
				byWarning[warning] = &sources{}
			}
			from := byWarning[warning]
			from.clusters = appendNew(from.clusters, r.Cluster)
			from.objects = appendNew(from.objects, r.Ref.String())
		}
	}
	const objectsShown = 3
	for _, warning := range warnings {
		from := byWarning[warning]
		objects := strings.Join(from.objects[:min(len(from.objects), objectsShown)], ", ")
		if more := len(from.objects) - objectsShown; more > 0 {
			objects += fmt.Sprintf(" and %d more", more)
		}
		Warningf(w, "%s: %s: %s", strings.Join(from.clusters, ", "), objects, warning)
	}
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
