package config_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/examples/controller/internal/config"
	"github.com/fedsync/fedsync/federate"
)

func parse(t *testing.T, args ...string) config.Config {
	t.Helper()
	c, err := config.Parse(args, io.Discard)
	require.NoError(t, err)
	return c
}

func TestDefaultsListenNowhere(t *testing.T) {
	c := parse(t)
	assert.Empty(t, c.MetricsAddr+c.HealthAddr)
	assert.False(t, c.LeaderElect)
	assert.Equal(t, 50, c.MaxRemovals)
}

func TestClusters(t *testing.T) {
	assert.Equal(t, []federate.Cluster{
		{Name: "arn:aws:eks:eu/shop"},
		{Name: "arn:aws:eks:us/shop", Labels: map[string]string{"tier": "prod", "example.test/zone": ""}},
	}, parse(t, "--cluster", "arn:aws:eks:eu/shop", "--cluster", "arn:aws:eks:us/shop:tier=prod,example.test/zone=").Clusters)
}

func TestBadFlags(t *testing.T) {
	for want, args := range map[string][]string{
		"given twice":      {"--cluster=a", "--cluster=a:x=y"},
		"has no name":      {"--cluster=:x=y"},
		`"a:x=y,z"`:        {"--cluster=a:x=y,z"},
		"--shard":          {"--shard=a in b"},
		"--max-removals":   {"--max-removals=-1"},
		"--workers":        {"--workers=0"},
		"--namespace":      {"--namespace=a/b"},
		"--lease-duration": {"--lease-duration=1ms"},
		"must be kubefed":  {"--members=ocm"},
		"either":           {"--members=secrets", "--cluster=a"},
		"need each other":  {"--members=clusterprofile"},
		"unexpected":       {"cluster1"},
	} {
		_, err := config.Parse(args, io.Discard)
		assert.ErrorContains(t, err, want)
	}
}

func TestEachSourceOfMembersHasItsNamespace(t *testing.T) {
	for source, want := range map[string]string{"kubefed": "system", "secrets": "system", "argocd": "argocd", "clusterapi": ""} {
		assert.Equal(t, want, parse(t, "--namespace=system", "--members="+source).Members.Namespace)
		assert.Equal(t, "other", parse(t, "--members-namespace=other", "--members="+source).Members.Namespace)
	}
}

func TestForShard(t *testing.T) {
	assert.Equal(t, "lease", parse(t).ForShard("lease"))
	name := parse(t, "--shard=a=1,b=2").ForShard("lease")
	assert.Regexp(t, `^lease-[0-9a-f]{8}$`, name)
	assert.Equal(t, name, parse(t, "--shard=b=2, a=1").ForShard("lease"))
	assert.NotEqual(t, name, parse(t, "--shard=a=2").ForShard("lease"))
}
