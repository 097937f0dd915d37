package bench_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/e2e/fleet"
	"github.com/fedsync/fedsync/test/e2e/workload"
)

// A contender sets itself up for one namespace.
type contender func(b *testing.B, members fleet.Fleet, namespace string) preparer

// A preparer gets ready for a phase, untimed, and returns what is timed.
type preparer func(phase string, objs []*unstructured.Unstructured) func(context.Context) error

func inEach(members fleet.Fleet, do func(i int) error) error {
	var group errgroup.Group
	for i := range members {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

func bare(_ *testing.B, members fleet.Fleet, namespace string) preparer {
	return func(phase string, objs []*unstructured.Unstructured) func(context.Context) error {
		return func(ctx context.Context) error {
			switch phase {
			case create:
				return workload.Create(ctx, members, objs)
			case update:
				return workload.Update(ctx, members, objs)
			}
			return inEach(members, func(i int) error {
				_, err := members[i].Client.Resource(workload.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
				return err
			})
		}
	}
}

func flux(b *testing.B, members fleet.Fleet, _ string) preparer {
	var managers []*ssa.ResourceManager
	for _, member := range members {
		c, err := client.New(member.Config, client.Options{})
		require.NoError(b, err)
		manager := ssa.NewResourceManager(c, nil, ssa.Owner{Field: "flux", Group: "example.com"})
		manager.SetConcurrency(workload.Concurrency)
		managers = append(managers, manager)
	}
	return func(_ string, objs []*unstructured.Unstructured) func(context.Context) error {
		// ApplyAll changes its input.
		copies := make([][]*unstructured.Unstructured, len(members))
		for i := range copies {
			for _, obj := range objs {
				copies[i] = append(copies[i], obj.DeepCopy())
			}
		}
		return func(ctx context.Context) error {
			return inEach(members, func(i int) error {
				_, err := managers[i].ApplyAll(ctx, copies[i], ssa.DefaultApplyOptions())
				return err
			})
		}
	}
}

func loadAndSync(d *propagate.Dispatcher, objs []*unstructured.Unstructured) func(context.Context) error {
	return func(ctx context.Context) error {
		resources, err := federate.Load(objs, federate.Options{Placement: federate.Everywhere()})
		if err == nil {
			_, err = d.Sync(ctx, resources, propagate.SyncOptions{ListReads: true, OmitObjects: true})
		}
		return err
	}
}

// clientOf is the client that the docs recommend. The other contenders have client-go's own.
func clientOf(b *testing.B, member *fleet.Server) dynamic.Interface {
	own, err := propagate.NewClient(member.Config)
	require.NoError(b, err)
	return own
}

func withLists(b *testing.B, members fleet.Fleet, _ string) preparer {
	var clusters []propagate.Cluster
	for _, member := range members {
		clusters = append(clusters, propagate.Cluster{Name: member.Name, Client: clientOf(b, member)})
	}
	d, err := propagate.New(clusters, propagate.Options{})
	require.NoError(b, err)
	return func(_ string, objs []*unstructured.Unstructured) func(context.Context) error {
		return loadAndSync(d, objs)
	}
}

func withCache(b *testing.B, members fleet.Fleet, namespace string) preparer {
	var clusters []propagate.Cluster
	var changes atomic.Int64
	for _, member := range members {
		own := clientOf(b, member)
		cache := informercache.New(own, informercache.Options{Namespace: namespace, OnChange: func(federate.Ref) { changes.Add(1) }})
		b.Cleanup(cache.Close)
		clusters = append(clusters, propagate.Cluster{Name: member.Name, Client: own, Cache: cache})
	}
	d, err := propagate.New(clusters, propagate.Options{})
	require.NoError(b, err)
	var written int64
	return func(_ string, objs []*unstructured.Unstructured) func(context.Context) error {
		require.Eventually(b, func() bool { return changes.Load() >= written }, time.Minute, 10*time.Millisecond)
		written += int64(len(objs) * len(members))
		return loadAndSync(d, objs)
	}
}

// fedctl is the whole process, whose requests cannot be counted from here.
func fedctl(b *testing.B, members fleet.Fleet, _ string) preparer {
	dir := b.TempDir()
	binary := fleet.WorkTree.Program(b, "fedctl")
	kubeconfig, manifest := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "input.yaml")
	require.NoError(b, members.WriteKubeconfig(kubeconfig))
	args := []string{"apply", "--kubeconfig", kubeconfig, "-f", manifest}
	for _, member := range members {
		args = append(args, "--cluster", member.Name)
	}
	return func(_ string, objs []*unstructured.Unstructured) func(context.Context) error {
		var text bytes.Buffer
		require.NoError(b, listutil.Write(&text, objs...))
		require.NoError(b, os.WriteFile(manifest, text.Bytes(), 0o600))
		return func(ctx context.Context) error { return exec.CommandContext(ctx, binary, args...).Run() }
	}
}
