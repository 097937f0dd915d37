package engine_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

// The functions down to the test are those of docs/embedding.md.

func join(d *propagate.Dispatcher, name string, labels map[string]string, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.QPS = -1 // Options.Concurrency and the server's own fairness set the pace.
	config.WarningHandlerWithContext = propagate.WarningHandler{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	return d.SetCluster(propagate.Cluster{Name: name, Labels: labels, Client: client})
}

func joinFromSecret(d *propagate.Dispatcher, labels map[string]string, secret *corev1.Secret) error {
	config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["value"])
	if err != nil {
		return fmt.Errorf("secret %s: %w", secret.Name, err)
	}
	return join(d, secret.Labels["cluster.x-k8s.io/cluster-name"], labels, config)
}

func engage(ctx context.Context, d *propagate.Dispatcher, name string, member cluster.Cluster) error {
	context.AfterFunc(ctx, func() { d.RemoveCluster(name) })
	return join(d, name, nil, member.GetConfig())
}

func reconcileTenant(ctx context.Context, d *propagate.Dispatcher, tenant string) (reconcile.Result, error) {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings", Namespace: tenant}}
	resource, err := federate.New(settings, federate.Spec{Placement: federate.Everywhere()}, federate.Options{Scheme: scheme.Scheme})
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err)
	}
	report, err := d.Sync(ctx, []*federate.Resource{resource}, propagate.SyncOptions{Set: tenant, Prune: true})
	if delay := report.RetryAfter(); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil // Put err in your status first.
	}
	return reconcile.Result{}, err
}

func TestEmbeddingInAController(t *testing.T) {
	s := newScene(t)
	d, err := propagate.New(nil, propagate.Options{})
	require.NoError(t, err)

	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, members[:1].WriteKubeconfig(path))
	kubeconfig, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, joinFromSecret(d, nil, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "m1-kubeconfig", Labels: map[string]string{"cluster.x-k8s.io/cluster-name": "m1"}},
		Data:       map[string][]byte{"value": kubeconfig},
	}))
	member, err := cluster.New(members[1].Config)
	require.NoError(t, err)
	require.NoError(t, engage(t.Context(), d, "m2", member))

	result, err := reconcileTenant(t.Context(), d, s.namespace)
	require.NoError(t, err)
	assert.Zero(t, result)
	assert.NotNil(t, s.getIn(members[0], configMap))
	assert.NotNil(t, s.getIn(members[1], configMap))

	result, err = reconcileTenant(t.Context(), d, "absent")
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
}
