package config

import (
	"cmp"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/federate"
)

// Cluster is a member, and the kubeconfig context that reaches it.
type Cluster struct {
	federate.Cluster
	Context string
}

var valueKey = regexp.MustCompile(`^[\w./-]+$`)

func (s Setting) clusters() (all []Cluster, _ error) {
	for _, item := range s.Items() {
		cluster, err := item.cluster()
		switch {
		case err != nil:
			return nil, err
		case slices.ContainsFunc(all, func(other Cluster) bool { return other.Name == cluster.Name }):
			return nil, item.Errorf("has the name of an earlier cluster")
		case slices.ContainsFunc(all, func(other Cluster) bool { return other.Context == cluster.Context }):
			return nil, item.Errorf("has the context of an earlier cluster")
		}
		all = append(all, cluster)
	}
	if len(all) == 0 {
		return nil, s.Errorf("is empty")
	}
	return all, nil
}

func (s Setting) cluster() (cluster Cluster, _ error) {
	members, err := s.Members()
	if s.node.Kind != yaml.MappingNode {
		return cluster, s.Errorf("must be a map, as in {name: eu}%s", likelyCause([]byte(s.node.Value)))
	}
	if err != nil {
		return cluster, err
	}
	for _, member := range members {
		switch member.Key {
		case "name":
			cluster.Name, err = member.Text()
		case "context":
			cluster.Context, err = member.Text()
		case "labels":
			cluster.Labels, err = member.Labels()
		case "values":
			cluster.Values, err = member.texts(func(key, _ string) bool { return valueKey.MatchString(key) }, "needs a key of letters, digits and _ . / -")
		default:
			err = member.Errorf("is unknown: a cluster has name, context, labels and values")
		}
		if err != nil {
			return cluster, err
		}
	}
	if cluster.Name == "" {
		return cluster, s.Errorf("has no name")
	}
	cluster.Context = cmp.Or(cluster.Context, cluster.Name)
	return cluster, nil
}

// Labels returns a map of valid labels.
func (s Setting) Labels() (map[string]string, error) {
	return s.texts(func(key, value string) bool {
		return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0
	}, "is not a valid label: use at most 63 letters, digits and _ . -")
}

func (s Setting) texts(isValid func(key, value string) bool, otherwise string) (map[string]string, error) {
	members, err := s.Members()
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, member := range members {
		texts[member.Key], err = member.Text()
		if err != nil {
			return nil, err
		}
		if !isValid(member.Key, texts[member.Key]) {
			return nil, member.Errorf("%s", otherwise)
		}
	}
	return texts, nil
}
