package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/internal/tree"
)

const (
	argsExtension = "clusterprofiles.multicluster.x-k8s.io/exec/additional-args"
	envsExtension = "clusterprofiles.multicluster.x-k8s.io/exec/additional-envs"
	memberIDLabel = "multicluster.x-k8s.io/inventory-member-id"
)

// provider is a credential plugin from the caller's file.
type provider struct {
	Name       string                 `json:"name"`
	ExecConfig clientcmdv1.ExecConfig `json:"execConfig"`
	// These say whether a profile may add arguments and variables.
	ArgsPolicy string `json:"profileSourcedCLIArgsPolicy"`
	EnvsPolicy string `json:"profileSourcedEnvVarsPolicy"`
}

func clusterProfiles(hub dynamic.Interface, opts Options) (source, error) {
	providers, err := readProviders(opts.ProviderFile)
	if err != nil {
		return source{}, err
	}
	// The older version comes first, since only it shows status.credentialProviders.
	profiles := &watch{
		hub: hub, namespace: opts.Namespace,
		resource: schema.GroupResource{Group: "multicluster.x-k8s.io", Resource: "clusterprofiles"}, versions: []string{"v1alpha1", "v1alpha2"},
	}
	return source{watches: []*watch{profiles}, entries: func() (entries []entry) {
		ids := sets.New[string]()
		for _, profile := range profiles.list(opts.Selector) {
			e := newEntry(qualifiedName(profile), profile)
			id := e.labels[memberIDLabel]
			if id != "" && ids.Has(id) {
				opts.Logger.Info("Ignoring a ClusterProfile whose member ID an older one has", "cluster", e.name)
				continue
			}
			ids.Insert(id)
			for _, property := range tree.Maps(profile.Object, "status", "properties") {
				// An annotation is the hub's word, and so beats what the cluster says of itself.
				name := tree.String(property, "name")
				if _, isAnnotated := e.values[name]; !isAnnotated {
					e.values[name] = tree.String(property, "value")
				}
			}
			e.access, e.err = accessTo(profile, providers)
			entries = append(entries, e)
		}
		return entries
	}}, nil
}

func readProviders(path string) ([]provider, error) {
	if path == "" {
		return nil, errors.New("ClusterProfiles hold no credentials, so they need a provider file")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the provider file: %w", err)
	}
	var file struct {
		Providers []provider `json:"providers"`
	}
	if err := yaml.UnmarshalStrict(content, &file); err != nil {
		return nil, fmt.Errorf("provider file %q: %w", path, err)
	}
	if len(file.Providers) == 0 {
		return nil, fmt.Errorf("provider file %q has no providers", path)
	}
	for i, p := range file.Providers {
		if err := p.check(); err != nil {
			return nil, fmt.Errorf("provider file %q: providers[%d]: %w", path, i, err)
		}
	}
	return file.Providers, nil
}

func (p provider) check() error {
	switch {
	case p.Name == "" || p.ExecConfig.Command == "" || p.ExecConfig.APIVersion == "":
		return errors.New("it needs a name, and an execConfig with a command and an apiVersion")
	case !slices.Contains([]string{"", "Ignore", "Append"}, p.ArgsPolicy):
		return fmt.Errorf("profileSourcedCLIArgsPolicy is %q, but must be Ignore or Append", p.ArgsPolicy)
	case !slices.Contains([]string{"", "Ignore", "AppendIfNotExists", "Replace"}, p.EnvsPolicy):
		return fmt.Errorf("profileSourcedEnvVarsPolicy is %q, but must be Ignore, AppendIfNotExists or Replace", p.EnvsPolicy)
	}
	return nil
}

// accessTo uses the first of the caller's providers that the profile also names.
func accessTo(profile *unstructured.Unstructured, providers []provider) (access, error) {
	offered := slices.Concat(tree.Maps(profile.Object, "status", "accessProviders"), tree.Maps(profile.Object, "status", "credentialProviders"))
	for _, p := range providers {
		offer := tree.Find(offered, "name", p.Name)
		if offer == nil {
			continue
		}
		var cluster clientcmdv1.Cluster
		encoded, _ := json.Marshal(offer["cluster"]) // It was decoded from JSON.
		if err := json.Unmarshal(encoded, &cluster); err != nil {
			return nil, fmt.Errorf("its access provider %q: %w", p.Name, err)
		}
		exec, err := p.execFor(cluster)
		if err != nil {
			return nil, fmt.Errorf("its access provider %q: %w", p.Name, err)
		}
		config, err := kubeconfigOf(cluster, clientcmdv1.AuthInfo{Exec: exec})
		config.isOwnProgram = true
		return config, err
	}
	return nil, errors.New("its status.accessProviders has none of the providers in the provider file")
}

// execFor returns a copy of the plugin's configuration, with what a cluster may add to it.
func (p provider) execFor(cluster clientcmdv1.Cluster) (*clientcmdv1.ExecConfig, error) {
	exec := p.ExecConfig.DeepCopy()
	var args []string
	var envs map[string]string
	for _, extension := range cluster.Extensions {
		var err error
		switch {
		case extension.Name == argsExtension && p.ArgsPolicy == "Append":
			err = json.Unmarshal(extension.Extension.Raw, &args)
		case extension.Name == envsExtension && p.EnvsPolicy != "" && p.EnvsPolicy != "Ignore":
			err = json.Unmarshal(extension.Extension.Raw, &envs)
		}
		if err != nil {
			return nil, fmt.Errorf("extension %s: %w", extension.Name, err)
		}
	}
	exec.Args = append(exec.Args, args...)
	for _, name := range slices.Sorted(maps.Keys(envs)) {
		switch i := slices.IndexFunc(exec.Env, func(v clientcmdv1.ExecEnvVar) bool { return v.Name == name }); {
		case i < 0:
			exec.Env = append(exec.Env, clientcmdv1.ExecEnvVar{Name: name, Value: envs[name]})
		case p.EnvsPolicy == "Replace":
			exec.Env[i].Value = envs[name]
		}
	}
	return exec, nil
}
