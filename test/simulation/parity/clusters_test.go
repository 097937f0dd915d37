package parity_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

var (
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	web         = federate.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

// clusters are those of one driver, by name. They run their Deployments, and a spoiled one fails in the first canary.
type clusters map[string]*fakecluster.Cluster

// place is one object in one cluster.
type place string

func placeOf(cluster, name string) place { return place(cluster + "/" + name) }

func newClusters() clusters {
	all := clusters{}
	for _, name := range clusterNames {
		cluster := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop"}, MaxRequests: -1})
		cluster.Intercept(func(_ context.Context, request fakecluster.Request, serve func() error) error {
			if request.Writes() && request.Resource == deployments {
				time.AfterFunc(time.Second, func() { all.runDeployment(name) })
			}
			return serve()
		})
		all[name] = cluster
	}
	return all
}

// runDeployment does nothing if there is none.
func (c clusters) runDeployment(name string) {
	if name == "canary-1" && strings.HasPrefix(c.contents()[placeOf(name, web.Name)], "spoil") {
		_ = c[name].MarkFailed(web, "it crashes")
	} else {
		_ = c[name].MarkHealthy(web)
	}
}

func (c clusters) contents() map[place]string {
	all := map[place]string{}
	for name, cluster := range c {
		for _, resource := range []schema.GroupVersionResource{deployments, configMaps} {
			// A direct list does not fail.
			list, _ := cluster.DirectClient().Resource(resource).Namespace("shop").List(context.Background(), metav1.ListOptions{})
			for _, obj := range list.Items {
				all[placeOf(name, obj.GetName())] = describe(&obj)
			}
		}
	}
	return all
}

func (c clusters) isEmpty(name string) bool {
	for at, description := range c.contents() {
		if strings.HasPrefix(string(at), name+"/") && strings.HasSuffix(description, set) {
			return false
		}
	}
	return true
}

// describe returns an object's value, and whose it is.
func describe(obj *unstructured.Unstructured) string {
	value, _, _ := unstructured.NestedString(obj.Object, "data", "value")
	node, _, _ := unstructured.NestedString(obj.Object, "spec", "template", "spec", "nodeName")
	return value + node + " in set " + obj.GetLabels()[propagate.LabelSet]
}

// upset does nothing to a ConfigMap that is not there.
func (c clusters) upset(t *testing.T, name, how, target string) {
	cluster := c[name]
	api := cluster.DirectClient().Resource(configMaps).Namespace("shop")
	patch := func(body string) {
		_, _ = api.Patch(t.Context(), target, types.MergePatchType, []byte(body), metav1.PatchOptions{})
	}
	switch how {
	case "down":
		cluster.TakeDown()
	case "refusing":
		cluster.Admit(refuseCopies)
	case "mended":
		cluster.Resume()
		cluster.Admit(nil)
	case "drifted":
		patch(`{"data":{"value":"drifted"}}`)
	case "lost":
		_ = api.Delete(t.Context(), target, metav1.DeleteOptions{})
	case "taken":
		patch(`{"metadata":{"labels":{"fedsync.io/owner":"another"}}}`)
	}
}

// refuseCopies lets a release pass. No plan asks a server about a removal.
func refuseCopies(a fakecluster.Admission) error {
	if a.Object.GetLabels()[propagate.LabelSet] == "" {
		return nil
	}
	return errors.New("a policy forbids it")
}
