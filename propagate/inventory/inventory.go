// Package inventory finds a fleet's members on a hub: in kubeconfig Secrets, or in the
// objects of Cluster API, ClusterProfile, Argo CD or KubeFed. It imports none of those projects.
//
// An entry that cannot be used stays a member, with an error. So it keeps its place in
// the waves and its share of replicas.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/fedsync/fedsync/propagate/fleet"
)

// Source is a way to describe clusters on a hub.
type Source string

// The sources. A member has the labels of the object that describes it, and a value for
// each of its annotations values.fedsync.io/KEY. A ClusterProfile's properties are values too.
const (
	// Secrets are those labelled sigs.k8s.io/multicluster-runtime-kubeconfig=true, with the
	// key "kubeconfig". A member has its Secret's name.
	Secrets Source = "secrets"
	// ClusterAPI reads Clusters and their kubeconfig Secrets. A member is named namespace/name.
	// It joins once its control plane is up, and leaves when its deletion starts.
	ClusterAPI Source = "clusterapi"
	// ClusterProfile reads ClusterProfiles, and needs Options.ProviderFile. A member is named namespace/name.
	ClusterProfile Source = "clusterprofile"
	// ArgoCD reads Argo CD's cluster Secrets. A member has the name in its Secret, or else its server's address.
	ArgoCD Source = "argocd"
	// KubeFed reads KubeFedClusters and their token Secrets. A member has its KubeFedCluster's name.
	KubeFed Source = "kubefed"
)

// Options configures [Watch].
type Options struct {
	Source Source
	// Namespace is where to look. Whoever can write there can join a cluster, and gets
	// what you propagate. It may be empty, for all, only with ClusterAPI and ClusterProfile.
	Namespace string
	// Selector, if not nil, limits the members by their labels. One that ceases to match leaves.
	Selector labels.Selector
	// ArgoProjects are the projects of Argo CD whose own clusters are members too. Those belong to
	// a team, and are otherwise left out.
	ArgoProjects []string

	// ProviderFile is the path of the JSON file that names the credential plugins for
	// ClusterProfiles. It is read once. Its programs may run without AllowExec.
	ProviderFile string

	// AllowExec lets credentials from the hub run programs, and AllowFiles lets them read
	// files. Both give that power to whoever can write those credentials.
	AllowExec, AllowFiles bool

	// Connect makes a member's client, whenever its address or credentials have changed.
	// The config has no rate limit, and passes warnings on to the results. It defaults to propagate.NewClient.
	Connect func(member string, config *rest.Config) (dynamic.Interface, error)
	// Logger gets the failures of lists and watches. The zero value is silent.
	Logger logr.Logger
}

// entry is a member as the hub describes it.
type entry struct {
	name       string
	labels     map[string]string
	values     map[string]string
	namespaces []string
	// access is nil if err says why there is none.
	access access
	err    error
}

// valuePrefix starts the annotations that are a member's values.
const valuePrefix = "values.fedsync.io/"

// annotationNamespaces limits a member to some namespaces.
const annotationNamespaces = "fedsync.io/namespaces"

func splitNamespaces(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// newEntry returns the entry, still without access, for the object that describes a member.
func newEntry(name string, obj *unstructured.Unstructured) entry {
	e := entry{name: name, labels: obj.GetLabels(), values: map[string]string{}}
	e.namespaces = splitNamespaces(obj.GetAnnotations()[annotationNamespaces])
	for annotation, value := range obj.GetAnnotations() {
		if key, isValue := strings.CutPrefix(annotation, valuePrefix); isValue {
			e.values[key] = value
		}
	}
	return e
}

// access is a member's address and credentials. Values that are deeply equal share a client.
type access interface {
	config(Options) (*rest.Config, error)
}

// source is the watches of one Source, and how to read them.
type source struct {
	watches []*watch
	// entries returns the members, oldest first.
	entries func() []entry
}

// Watch calls set with the whole list of members, at first and after each change, until
// ctx ends. Pass it a Fleet's SetMembers. Older members come first in the list.
//
// It does not call set until the hub has been listed, and keeps the last list while the
// hub cannot be read. Watch returns an error for invalid options, or if set does.
func Watch(ctx context.Context, hub dynamic.Interface, opts Options, set func([]fleet.Member) error) error {
	src, err := newSource(hub, opts)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	// Given a verbose logger, or klog, client-go would log the members' credentials.
	ctx, cancel := context.WithCancel(logr.NewContext(ctx, logr.Discard()))
	defer cancel()

	changed := make(chan struct{}, 1)
	var synced []cache.InformerSynced
	for _, w := range src.watches {
		informer := w.start(changed, opts.Logger)
		running.Go(func() { informer.RunWithContext(ctx) })
		synced = append(synced, informer.HasSynced)
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return nil
	}
	list := lister{opts: opts}
	for {
		if members, isNews := list.next(src.entries()); isNews {
			if err := set(members); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

func newSource(hub dynamic.Interface, opts Options) (source, error) {
	spansNamespaces := opts.Source == ClusterAPI || opts.Source == ClusterProfile
	var src source
	var err error
	switch opts.Source {
	case Secrets:
		src = kubeconfigSecrets(hub, opts)
	case ClusterAPI:
		src = clusterAPI(hub, opts)
	case ClusterProfile:
		src, err = clusterProfiles(hub, opts)
	case ArgoCD:
		src = argoCD(hub, opts)
	case KubeFed:
		src = kubeFed(hub, opts)
	default:
		return src, fmt.Errorf("the source of members is %q, but must be %s, %s, %s, %s or %s", opts.Source, Secrets, ClusterAPI, ClusterProfile, ArgoCD, KubeFed)
	}
	switch {
	case hub == nil:
		return src, errors.New("the hub's client is nil")
	case opts.Namespace == "" && !spansNamespaces:
		return src, fmt.Errorf("the source %s needs a namespace", opts.Source)
	}
	return src, err
}
