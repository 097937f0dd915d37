package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

const snapshotTimeout = 2 * time.Minute

func mirror(ctx context.Context, source dynamic.Interface, name string, target dynamic.Interface, clearAccounts bool) (propagate.Report, error) {
	objs, err := snapshot(ctx, source)
	if err != nil {
		return propagate.Report{}, err
	}
	opts := propagate.Options{Owner: "mirror"}
	// Admission refuses a Pod without these. What a Pod mounts can stay behind.
	needed := []schema.GroupKind{{Group: "scheduling.k8s.io", Kind: "PriorityClass"}, {Group: "node.k8s.io", Kind: "RuntimeClass"}}
	if clearAccounts {
		opts.Transform = propagate.ClearServiceAccount
		objs = append(objs, defaultAccounts(objs)...)
	} else {
		needed = append(needed, schema.GroupKind{Kind: "ServiceAccount"})
	}

	resources, err := federate.Load(objs, federate.Options{
		Placement: federate.Everywhere(),
		// Live objects lose what their cluster assigned, which here is the point of the copy.
		Keep: map[schema.GroupKind][]string{{Kind: "Pod"}: {"/spec/nodeName"}, {Kind: "Node"}: {"/status"}},
	})
	if err != nil {
		return propagate.Report{}, err
	}
	dispatcher, err := propagate.New([]propagate.Cluster{{Name: name, Client: target}}, opts)
	if err != nil {
		return propagate.Report{}, err
	}
	dependencies, err := dispatcher.Dependencies(ctx, source, resources, propagate.DependencyOptions{Kinds: needed})
	if err != nil {
		return propagate.Report{}, err
	}
	return dispatcher.Sync(ctx, append(resources, dependencies...), propagate.SyncOptions{ListReads: true, OmitObjects: true})
}

func snapshot(ctx context.Context, source dynamic.Interface) ([]*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	var objs []*unstructured.Unstructured
	for _, list := range []struct{ resource, fields string }{
		{"namespaces", ""},
		{"nodes", ""},
		// The copy of a finished Pod would take up room again.
		{"pods", "status.phase!=Succeeded,status.phase!=Failed"},
	} {
		found, err := source.Resource(schema.GroupVersionResource{Version: "v1", Resource: list.resource}).
			List(ctx, metav1.ListOptions{FieldSelector: list.fields})
		if err != nil {
			return nil, fmt.Errorf("listing the source's %s: %w", list.resource, err)
		}
		for i := range found.Items {
			objs = append(objs, &found.Items[i])
		}
	}
	return objs, nil
}

// defaultAccounts returns each namespace's default ServiceAccount, which a
// simulator has no controller to make. One that exists already is simply used.
func defaultAccounts(objs []*unstructured.Unstructured) []*unstructured.Unstructured {
	var accounts []*unstructured.Unstructured
	for _, obj := range objs {
		if obj.GetKind() == "Namespace" {
			accounts = append(accounts, &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "ServiceAccount",
				"metadata": map[string]any{"namespace": obj.GetName(), "name": "default"},
			}})
		}
	}
	return accounts
}
