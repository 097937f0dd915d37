package federate

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/fedsync/fedsync/internal/digest"
	"github.com/fedsync/fedsync/internal/policy"
	"github.com/fedsync/fedsync/internal/variables"
)

// ErrUnresolved is matched, with errors.Is, by the error for a variable that a cluster
// has no text for, and for a [key=value] that selects no item.
var ErrUnresolved = errors.New("missing")

// missing matches ErrUnresolved, and keeps its own words.
type missing struct{ error }

func (missing) Is(target error) bool { return target == ErrUnresolved }

func (c Cluster) isZero() bool { return c.Name == "" && c.Labels == nil && c.Values == nil }

// resolve is a variables.Resolver.
func (c Cluster) resolve(v variables.Variable) (string, error) {
	text, isSet, what := c.Name, true, "name"
	switch v.Source {
	case variables.Labels:
		text, isSet = c.Labels[v.Key]
		what = fmt.Sprintf("label %q", v.Key)
	case variables.Values:
		text, isSet = c.Values[v.Key]
		what = fmt.Sprintf("value %q", v.Key)
	}
	switch {
	case text == "" && v.HasDefault:
		return v.Default, nil
	case !isSet:
		return "", missing{fmt.Errorf("cluster %q has no %s: give it one, or give the variable a :-default", c.Name, what)}
	case !utf8.ValidString(text):
		return "", fmt.Errorf("the %s of cluster %q is not UTF-8", what, c.Name)
	}
	return text, nil
}

// mostInserted is well above what a server stores in one object.
const mostInserted = 3 << 20

// resolve is the cluster's, up to a limit for the whole object.
func (s *rendering) resolve(v variables.Variable) (string, error) {
	text, err := s.cluster.resolve(v)
	s.inserted += len(text)
	if s.inserted > mostInserted {
		return "", fmt.Errorf("the variables of one object may give at most %d MiB of text", mostInserted>>20)
	}
	return text, err
}

// expandsIn reports whether the object itself opts in, as a cluster's overrides leave it.
func (r *Resource) expandsIn(cluster Cluster) bool {
	setting := r.expand
	for _, o := range r.overrides {
		if o.setsExpand != nil && o.appliesTo(cluster) {
			setting = *o.setsExpand
		}
	}
	return r.expandsWith(setting)
}

func (r *Resource) expandsWith(setting string) bool {
	return setting == "true" || setting == "" && r.expandsByDefault
}

// mayExpand reports whether the object opts in for any cluster.
func (r *Resource) mayExpand() bool {
	return r.expandsWith(r.expand) ||
		slices.ContainsFunc(r.overrides, func(o override) bool { return o.setsExpand != nil && r.expandsWith(*o.setsExpand) })
}

// findVariables checks and notes the variables of the template and of its own patches.
func (r *Resource) findVariables() error {
	if !r.mayExpand() {
		if r.expand == "" && variables.Within(r.body.Unpack()) {
			r.notes = append(r.notes, fmt.Sprintf(`its ${cluster...} is not expanded: annotate it %s: "true", or "false" if that is meant`, policy.Expand))
		}
		return nil
	}
	if variables.In(r.ref.Name) || variables.In(r.typ.Version) {
		return errors.New("its name and apiVersion cannot have a variable, since they are the same in every cluster")
	}
	var err error
	r.variables, err = variables.Find(r.body.Unpack())
	if err != nil {
		return err
	}
	for i := range r.overrides {
		if err := r.overrides[i].findPatchVariables(); err != nil {
			return err
		}
	}
	return nil
}

// valuesVariant is the same for two clusters that give the same text for each variable in use.
func (r *Resource) valuesVariant(cluster Cluster) string {
	var used []variables.Variable
	// Most resources have no variables, and this is called for each cluster.
	hasVariables := func(o override) bool { return len(o.imageVariables)+len(o.patchVariables) > 0 }
	if len(r.variables) == 0 && !slices.ContainsFunc(r.overrides, hasVariables) {
		return ""
	}
	expands := r.expandsIn(cluster)
	if expands {
		used = slices.Clone(r.variables)
	}
	for _, o := range r.overrides {
		if !hasVariables(o) || !o.appliesTo(cluster) {
			continue
		}
		used = append(used, o.imageVariables...)
		if expands || o.policy != "" {
			used = append(used, o.patchVariables...)
		}
	}
	if len(used) == 0 {
		return ""
	}
	texts := make([][2]string, len(used))
	for i, variable := range used {
		text, err := cluster.resolve(variable)
		texts[i] = [2]string{text, fmt.Sprint(err)}
	}
	// A digest, since callers may log a Target.
	return "$" + digest.Of(texts)
}
