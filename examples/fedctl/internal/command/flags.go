package command

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/examples/fedctl/internal/input"
	"github.com/fedsync/fedsync/examples/fedctl/internal/output"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// manifestFlags say what to read, and how to print.
type manifestFlags struct {
	configFlag
	paths     []string
	namespace namespaceValue
	labels    labelsValue
	format    output.Format

	allowEmptySource bool
}

func (f *manifestFlags) bindOutput(cmd *cobra.Command) {
	cmd.Flags().VarP(&f.format, "output", "o", "output format")
}

// bindFiles adds --config, -f and -o.
func (f *manifestFlags) bindFiles(cmd *cobra.Command) {
	f.bindConfig(cmd)
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "`PATH` of a file, a folder (read recursively) or - for stdin; repeatable")
	cmd.Flags().BoolVar(&f.allowEmptySource, "allow-empty-source", false, "go on although a path has no object, or a file in a folder is blank")
	f.bindOutput(cmd)
}

// bind adds those of bindFiles, -n and --label.
func (f *manifestFlags) bind(cmd *cobra.Command) {
	f.bindFiles(cmd)
	cmd.Flags().VarP(&f.namespace, "namespace", "n", "namespace for namespaced objects that have none")
	cmd.Flags().Var(&f.labels, "label", "label to set on every object; repeatable")
}

func (f *manifestFlags) read(cmd *cobra.Command) (input.Manifests, error) {
	manifests, _, err := f.readSources(cmd)
	return manifests, err
}

// readSources also names the empty folders inside the paths.
func (f *manifestFlags) readSources(cmd *cobra.Command) (_ input.Manifests, emptyFolders []string, _ error) {
	if len(f.paths) == 0 {
		return nil, nil, errors.New("no input: give -f PATH")
	}
	manifests, empty, err := input.Read(cmd.Context(), f.paths, cmd.InOrStdin(), f.configPath)
	if err != nil || f.allowEmptySource || !takesInputAsWhole(cmd) {
		return manifests, nil, err
	}
	if len(empty.Sources) > 0 {
		return nil, nil, fmt.Errorf("no objects in %s, so whatever should come from there, such as a policy, is missing; if that is meant, add --allow-empty-source",
			strings.Join(empty.Sources, ", "))
	}
	return manifests, empty.Folders, nil
}

// takesInputAsWhole is false for the commands that only do less where input is missing.
func takesInputAsWhole(cmd *cobra.Command) bool {
	return cmd.Name() != "delete" && cmd.Name() != "status"
}

func (f *manifestFlags) loadOptions() federate.Options {
	return federate.Options{Placement: federate.Everywhere(), Namespace: string(f.namespace), Labels: f.labels}
}

// load makes resources of manifests, and prints their notes.
func load(cmd *cobra.Command, manifests input.Manifests, opts federate.Options) ([]*federate.Resource, error) {
	opts.OnLeftOut = func(ref federate.Ref, why string) {
		output.Notef(cmd.ErrOrStderr(), "%s is left out: %s", ref, why)
	}
	resources, err := manifests.Load(opts)
	for _, resource := range resources {
		for _, note := range resource.Notes() {
			// A note about a policy comes with the first object that it selects.
			if !strings.HasPrefix(note, "FleetPolicy ") {
				note = resource.Ref().String() + ": " + note
			}
			output.Notef(cmd.ErrOrStderr(), "%s", note)
		}
	}
	return resources, err
}

// The types below implement pflag.Value, so that a bad value is refused with its flag's name.

type namespaceValue string

func (v *namespaceValue) String() string { return string(*v) }
func (*namespaceValue) Type() string     { return "NAME" }

func (v *namespaceValue) Set(value string) error {
	if problems := validation.IsDNS1123Label(value); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	*v = namespaceValue(value)
	return nil
}

// markerValue is an owner or a set, which copies carry as a label's value.
type markerValue string

func (v *markerValue) String() string { return string(*v) }
func (*markerValue) Type() string     { return "NAME" }

func (v *markerValue) Set(value string) error {
	// An unset shell variable must not widen a command to other sets or owners.
	if value == "" {
		return errors.New("must not be empty")
	}
	if problems := validation.IsValidLabelValue(value); len(problems) > 0 {
		return errors.New(strings.Join(problems, "; "))
	}
	*v = markerValue(value)
	return nil
}

type labelsValue map[string]string

func (v *labelsValue) String() string { return labels.Set(*v).String() }
func (*labelsValue) Type() string     { return "key=value" }

func (v *labelsValue) Set(value string) error {
	set, err := labels.ConvertSelectorToLabelsMap(value)
	if err != nil {
		return fmt.Errorf("want key=value: %w", err)
	}
	if *v == nil {
		*v = labelsValue{}
	}
	maps.Copy(*v, set)
	return nil
}

type wavesValue []labels.Selector

func (*wavesValue) Type() string { return "SELECTOR" }

func (v *wavesValue) String() string {
	var waves []string
	for _, wave := range *v {
		waves = append(waves, wave.String())
	}
	return strings.Join(waves, "; ")
}

func (v *wavesValue) Set(value string) error {
	selector, err := labels.Parse(value)
	if err != nil {
		return err
	}
	if selector.Empty() {
		return errors.New("an empty selector would put every cluster in one wave")
	}
	*v = append(*v, selector)
	return nil
}

type adoptionValue propagate.Adoption

var adoptionNames = []string{propagate.AdoptNever: "never", propagate.AdoptUnowned: "unowned", propagate.AdoptAny: "any"}

func (v *adoptionValue) String() string { return adoptionNames[*v] }
func (*adoptionValue) Type() string     { return strings.Join(adoptionNames, "|") }

func (v *adoptionValue) Set(value string) error {
	i := slices.Index(adoptionNames, value)
	if i < 0 {
		return errors.New("want never, unowned or any")
	}
	*v = adoptionValue(i)
	return nil
}
