package federate

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// ParseClusters parses a flag's values of the form NAME[:key=value,...], whose names must differ.
func ParseClusters(specs []string) ([]Cluster, error) {
	var parsed []Cluster
	for _, spec := range specs {
		cluster, err := parseCluster(spec)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(parsed, func(other Cluster) bool { return other.Name == cluster.Name }) {
			return nil, fmt.Errorf("cluster %q is given twice", cluster.Name)
		}
		parsed = append(parsed, cluster)
	}
	return parsed, nil
}

func parseCluster(spec string) (Cluster, error) {
	cluster := Cluster{Name: spec}
	// Context names may hold colons, as the ARNs of EKS do.
	if i := strings.LastIndex(spec, ":"); i >= 0 && strings.Contains(spec[i:], "=") {
		set, err := labels.ConvertSelectorToLabelsMap(spec[i+1:])
		if err != nil {
			return Cluster{}, fmt.Errorf("cluster %q: want NAME[:key=value,...]: %w", spec, err)
		}
		cluster = Cluster{Name: spec[:i], Labels: set}
	}
	if cluster.Name == "" {
		return Cluster{}, fmt.Errorf("cluster %q has no name", spec)
	}
	return cluster, nil
}
