package propagate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestACallActsAsItsUser(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		const user = "system:serviceaccount:shop:deployer"
		resources := fixture.Resources(s, named("settings"))
		_, err := s.Sync(s.Context(), resources, propagate.SyncOptions{Impersonate: propagate.ServiceAccount("shop", "deployer")})
		require.NoError(s, err)
		_, err = s.Status(s.Context(), resources, propagate.StatusOptions{Impersonate: user})
		require.NoError(s, err)
		_, err = s.Delete(s.Context(), resources, propagate.DeleteOptions{Impersonate: user})
		require.NoError(s, err)
		requests := s.clusters["a"].TakeRequests()
		require.NotEmpty(s, requests)
		for _, request := range requests {
			assert.Equal(s, user, request.User, request)
		}
	})
}

func TestACallKeepsToAClustersNamespaces(t *testing.T) {
	cluster := fakecluster.New(fakecluster.Options{Namespaces: []string{"shop", "blog"}})
	d, err := propagate.New([]propagate.Cluster{{Name: "eu", Client: cluster.Client(), Namespaces: []string{"shop"}}}, propagate.Options{})
	require.NoError(t, err)
	opts := propagate.SyncOptions{Set: "shop", Prune: true, PruneTypes: federate.DefaultTypes()}
	report, err := d.Sync(t.Context(), fixture.Resources(t, named("old")+strings.ReplaceAll(named("outside"), "shop", "blog")), opts)
	require.ErrorContains(t, err, "limited to some namespaces: shop")
	assert.Equal(t, propagate.ReasonForbidden, report.Results[1].Reason)

	report, err = d.Sync(t.Context(), fixture.Resources(t, named("new")), opts)
	require.NoError(t, err)
	assert.True(t, report.Done(), report)
	_, err = d.Delete(t.Context(), fixture.Resources(t, strings.ReplaceAll(named("outside"), "shop", "blog")), propagate.DeleteOptions{})
	require.ErrorContains(t, err, "widen the member's namespaces")
	for _, request := range cluster.TakeRequests() {
		assert.Equal(t, "shop", request.Namespace, request)
	}
}

func TestAClientThatImpersonatesActsAsNobodyElse(t *testing.T) {
	client, err := propagate.NewClient(&rest.Config{Host: "https://member.invalid", Impersonate: rest.ImpersonationConfig{UserName: "limited"}})
	require.NoError(t, err)
	impersonator, isOne := client.(propagate.Impersonator)
	require.True(t, isOne)
	_, err = impersonator.Impersonate("admin")
	assert.ErrorContains(t, err, `impersonates "limited" already`)
}
