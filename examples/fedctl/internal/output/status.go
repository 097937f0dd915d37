package output

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
)

type statusRow struct {
	Cluster string `json:"cluster"`
	identity
	Set           string              `json:"set"`
	State         propagate.CopyState `json:"state"`
	Health        health.Status       `json:"health"`
	Well          bool                `json:"well"`
	Message       string              `json:"message,omitempty"`
	HealthMessage string              `json:"healthMessage,omitempty"`
}

func (r statusRow) cells() []string {
	detail := r.Message
	if r.Health != health.Healthy {
		detail = strings.Trim(detail+"; "+r.HealthMessage, "; ")
	}
	return []string{r.Cluster, objectOf(r.ref()), string(r.State), cmp.Or(string(r.Health), "-"), detail}
}

func (r statusRow) name() string {
	if r.Well || r.Name == "" {
		return ""
	}
	return r.ref().String()
}

// WithoutRepeatedOutages returns the statuses with one for all those of an unreachable cluster.
func WithoutRepeatedOutages(statuses []propagate.CopyStatus) (kept []propagate.CopyStatus) {
	isDown := map[string]bool{}
	for _, s := range statuses {
		if s.Reason == propagate.ReasonUnreachable {
			if isDown[s.Cluster] {
				continue
			}
			isDown[s.Cluster], s.Ref = true, identity{}.ref()
		}
		kept = append(kept, s)
	}
	return kept
}

// Statuses prints statuses and a summary line, which goes to stderr in a format for programs.
func Statuses(stdout, stderr io.Writer, format Format, statuses []propagate.CopyStatus) error {
	summary := summarizeStatuses(statuses)
	if format == Default {
		statuses, stderr = WithoutRepeatedOutages(statuses), stdout
	}
	rows := make([]statusRow, len(statuses))
	for i, s := range statuses {
		rows[i] = statusRow{s.Cluster, identity(s.Ref), s.Set, s.State, s.Health.Status, s.IsWell(), s.Message, s.Health.Message}
	}
	if err := printRows(stdout, format, "CLUSTER OBJECT STATE HEALTH DETAIL", rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(stderr, summary)
	return err
}

func summarizeStatuses(statuses []propagate.CopyStatus) string {
	counts, unhealthy := map[propagate.CopyState]int{}, 0
	for _, s := range statuses {
		counts[s.State]++
		if s.Health.Status != "" && s.Health.Status != health.Healthy {
			unhealthy++
		}
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	summary := "Total: " + cmp.Or(strings.Join(parts, ", "), "no copies")
	if unhealthy > 0 {
		summary += fmt.Sprintf("; %d not healthy", unhealthy)
	}
	return summary
}

type setRow struct {
	Set     string `json:"set"`
	Cluster string `json:"cluster"`
	Objects int    `json:"objects"`
	Well    int    `json:"well"`
}

func (r setRow) cells() []string {
	return []string{cmp.Or(r.Set, "(none)"), r.Cluster, strconv.Itoa(r.Objects), strconv.Itoa(r.Well)}
}

func (r setRow) name() string { return r.Set }

// Sets prints how many objects each set has in each cluster.
func Sets(w io.Writer, format Format, statuses []propagate.CopyStatus) error {
	rows := map[[2]string]setRow{}
	for _, s := range statuses {
		if s.Ref.Name == "" {
			continue
		}
		key := [2]string{s.Set, s.Cluster}
		r := rows[key]
		r.Set, r.Cluster, r.Objects = s.Set, s.Cluster, r.Objects+1
		if s.IsWell() {
			r.Well++
		}
		rows[key] = r
	}
	if len(rows) == 0 && format == Default {
		_, err := fmt.Fprintln(w, "No copies were found.")
		return err
	}
	sorted := slices.SortedFunc(maps.Values(rows), func(a, b setRow) int { return cmp.Or(cmp.Compare(a.Set, b.Set), cmp.Compare(a.Cluster, b.Cluster)) })
	return printRows(w, format, "SET CLUSTER OBJECTS WELL", sorted)
}
