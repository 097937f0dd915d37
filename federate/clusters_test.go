package federate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
)

func TestParseClusters(t *testing.T) {
	const arn = "arn:aws:eks:eu-west-1:123:cluster/shop"
	for spec, want := range map[string]federate.Cluster{
		"eu":                     {Name: "eu"},
		"eu:tier=prod,a.io/b=c":  {Name: "eu", Labels: map[string]string{"tier": "prod", "a.io/b": "c"}},
		"eu:tier=":               {Name: "eu", Labels: map[string]string{"tier": ""}},
		"user=me":                {Name: "user=me"},
		"shop/api:6443/user:one": {Name: "shop/api:6443/user:one"},
		arn:                      {Name: arn},
		arn + ":tier=prod":       {Name: arn, Labels: map[string]string{"tier": "prod"}},
	} {
		got, err := federate.ParseClusters([]string{spec})
		require.NoError(t, err, spec)
		assert.Equal(t, []federate.Cluster{want}, got, spec)
	}
}

func TestParseClustersRefuses(t *testing.T) {
	for _, specs := range [][]string{{""}, {":a=b"}, {"eu:a=b,c"}, {"eu:=b"}, {"eu:a=b c"}, {"eu", "eu:a=b"}} {
		_, err := federate.ParseClusters(specs)
		assert.Error(t, err, "%q", specs)
	}
}
