package controller_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAMembersAnnotationsFillVariablesAndImages(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.connect(cluster1)
	kubeconfig, err := os.ReadFile(s.kubeconfig)
	require.NoError(t, err)
	join := func(annotations string) {
		s.applyTo(hub, s.parse(`{apiVersion: v1, kind: Secret, stringData: {kubeconfig: %q}, metadata: {name: cluster1, namespace: %s,
			labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true"}, annotations: {%s}}}`, kubeconfig, s.system, annotations)...)
	}
	join("")
	s.applyTo(hub, s.object("ConfigMap", "it", `template: {metadata: {annotations: {fedsync.io/expand: "true"}}, data: {host: "${cluster.values.region}.example", image: "nginx:1"}},
		overrides: [{clusterSelector: {}, images: [{path: /data/image, registry: "mirror.${cluster.values.region}"}]}], `+everywhere))
	s.connect(hub)
	s.startWith("--members=secrets")
	for _, region := range []string{"eu", "us"} {
		join("values.fedsync.io/region: " + region)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			live, err := cluster1.Client.Resource(configMaps).Namespace(s.namespace).Get(t.Context(), "it", metav1.GetOptions{})
			require.NoError(c, err)
			assert.Equal(c, map[string]any{"host": region + ".example", "image": "mirror." + region + "/library/nginx:1"}, live.Object["data"])
		}, time.Minute, 50*time.Millisecond)
	}
}
