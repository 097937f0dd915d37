package fakecluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUnusableClusterSaysWhy(t *testing.T) {
	oldVersion := federate.Type{Group: "autoscaling", Version: "v1", Kind: "HorizontalPodAutoscaler", Plural: "horizontalpodautoscalers"}
	for why, cluster := range map[string]*fakecluster.Cluster{
		"does not come from New": {},
		"is served at v2 only":   fakecluster.New(fakecluster.Options{Types: []federate.Type{oldVersion}}),
	} {
		_, err := cluster.Client().Resource(configMaps).List(t.Context(), metav1.ListOptions{})
		assert.ErrorContains(t, err, why)
		assert.ErrorContains(t, cluster.MarkHealthy(federate.Ref{Kind: "Pod"}), why)
	}
}
