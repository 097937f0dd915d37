package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/examples/fedctl/internal/config"
	"github.com/fedsync/fedsync/federate"
)

// pluralKeys has the keys of the flags that can be repeated, by the flag's name.
var pluralKeys = map[string]string{"filename": "paths", "cluster": "clusters", "wave": "waves", "label": "labels"}

// keyOf returns a flag's key in a config file.
func keyOf(flag string) string {
	if key, isPlural := pluralKeys[flag]; isPlural {
		return key
	}
	words := strings.Split(flag, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

// flagsByKey returns the flags of some commands that a config file can set.
func flagsByKey(commands ...*cobra.Command) map[string]*pflag.Flag {
	flags := map[string]*pflag.Flag{}
	for _, cmd := range commands {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// The -n of types is the controller's namespace, and not the objects'.
			if flag.Name != "config" && flag.Name != "help" && (flag.Name != "namespace" || cmd.Name() != "types") {
				flags[keyOf(flag.Name)] = flag
			}
		})
	}
	return flags
}

// configFlag is --config, and the file that it has named.
type configFlag struct {
	configPath string
	// config is nil without the flag.
	config *config.File
	// hasTypedPaths is set if -f is on the command line.
	hasTypedPaths bool
}

func (f *configFlag) bindConfig(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.configPath, "config", "", "`FILE` with the clusters, and a camelCase key for any other flag")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		f.hasTypedPaths = cmd.Flags().Changed("filename")
		if !cmd.Flags().Changed("config") {
			return nil
		}
		f.config, err = config.Read(f.configPath)
		if err != nil {
			return err
		}
		return applyConfig(cmd, f.config)
	}
}

// applyConfig sets the flags that the command line has not. It also checks the keys
// that only other commands use, so that diff refuses what apply would.
func applyConfig(cmd *cobra.Command, file *config.File) error {
	own, spare := flagsByKey(cmd), flagsByKey(newRoot().Commands()...)
	replacesPaths, hasPruneFlag := false, cmd.Flags().Changed("prune")
	for _, setting := range file.Settings {
		flag := own[setting.Key]
		if flag == nil || flag.Changed {
			replacesPaths = replacesPaths || flag != nil && flag.Name == "filename"
			flag = spare[setting.Key]
		}
		if flag == nil {
			return setting.Errorf("is an unknown key%s", suggestKey(setting.Key, spare))
		}
		if err := setFlag(flag, setting, file); err != nil {
			return err
		}
		if flag.Name == "dry-run" && flag.Value.String() == "true" && cmd.Name() == "apply" {
			return setting.Errorf("is only for delete, and apply would write: use diff")
		}
	}
	if prune := own["prune"]; replacesPaths && !hasPruneFlag && prune != nil && prune.Value.String() == "true" && cmd.Name() != "status" {
		return fmt.Errorf("-f replaces the paths of %s, whose prune would remove the rest of the set: add --prune=false, or --prune if that is meant", file.Path)
	}
	return nil
}

func suggestKey(unknown string, known map[string]*pflag.Flag) string {
	simplified := strings.NewReplacer("-", "", "_", "").Replace(unknown)
	for key, flag := range known {
		if strings.EqualFold(simplified, key) || strings.EqualFold(simplified+"s", key) || unknown == flag.Name {
			return ": did you mean " + key + "?"
		}
	}
	return ": the keys are the flags' names in camelCase, and paths for -f"
}

func setFlag(flag *pflag.Flag, setting config.Setting, file *config.File) error {
	flag.Changed = true
	items := []config.Setting{setting}
	switch {
	case flag.Value.Type() == "bool":
		value, err := setting.Bool()
		return errors.Join(err, flag.Value.Set(strconv.FormatBool(value)))
	case flag.Name == "label":
		set, err := setting.Labels()
		return errors.Join(err, flag.Value.Set(labels.Set(set).String()))
	case pluralKeys[flag.Name] != "" || flag.Name == "fleet":
		items = setting.Items()
	}
	for _, item := range items {
		text, err := item.Text()
		if err != nil {
			return err
		}
		if flag.Name == "filename" || flag.Name == "kubeconfig" {
			text = file.Resolve(text)
		}
		// The flag's own error may quote the value.
		if flag.Value.Set(text) != nil {
			return item.Errorf("must be %s", describeValue(flag))
		}
	}
	return nil
}

func describeValue(flag *pflag.Flag) string {
	switch kind := flag.Value.Type(); kind {
	case "int", "int64":
		return "a whole number"
	case "duration":
		return "a duration with its unit, as in 90s or 5m"
	case "N|N%":
		return "a whole number or a percentage, as in 2 or 25%"
	case "SELECTOR":
		return "a label selector that is not empty, as in ring=canary"
	case "NAME":
		return "a valid name, of at most 63 letters, digits and dashes"
	default:
		return "one of " + kind
	}
}

func (f *configFlag) hasClusters() bool { return f.config != nil && len(f.config.Clusters) > 0 }

// members returns the whole fleet, and the names of those to visit. Nil names mean all.
func (f *configFlag) members(specs []string) (fleet []config.Cluster, visited []string, _ error) {
	if !f.hasClusters() {
		parsed, err := federate.ParseClusters(specs)
		for _, cluster := range parsed {
			fleet = append(fleet, config.Cluster{Cluster: cluster, Context: cluster.Name})
		}
		return fleet, nil, err
	}
	names := f.clusterNames()
	for _, spec := range specs {
		if !slices.Contains(names, spec) {
			return nil, nil, fmt.Errorf("--cluster %q: beside %s, give only the name of one of its clusters (%s)", spec, f.config.Path, strings.Join(names, ", "))
		}
	}
	return f.config.Clusters, specs, nil
}

func (f *configFlag) clusterNames() (names []string) {
	for _, cluster := range f.config.Clusters {
		names = append(names, cluster.Name)
	}
	return names
}
