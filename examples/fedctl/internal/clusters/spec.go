// Package clusters turns --cluster flags into clients, and asks the clusters
// which kinds they serve.
package clusters

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/federate"
)

// ParseSpecs parses values of the form NAME[:key=value,...], whose names must differ.
func ParseSpecs(specs []string) ([]federate.Cluster, error) {
	var parsed []federate.Cluster
	for _, spec := range specs {
		cluster, err := parseSpec(spec)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(parsed, func(other federate.Cluster) bool { return other.Name == cluster.Name }) {
			return nil, fmt.Errorf("cluster %q is given twice", cluster.Name)
		}
		parsed = append(parsed, cluster)
	}
	return parsed, nil
}

func parseSpec(spec string) (federate.Cluster, error) {
	cluster := federate.Cluster{Name: spec}
	// Context names may hold colons, as the ARNs of EKS do.
	if i := strings.LastIndex(spec, ":"); i >= 0 && strings.Contains(spec[i:], "=") {
		set, err := labels.ConvertSelectorToLabelsMap(spec[i+1:])
		if err != nil {
			return federate.Cluster{}, fmt.Errorf("cluster %q: want NAME[:key=value,...]: %w", spec, err)
		}
		cluster = federate.Cluster{Name: spec[:i], Labels: set}
	}
	if cluster.Name == "" {
		return federate.Cluster{}, fmt.Errorf("cluster %q has no name", spec)
	}
	return cluster, nil
}
