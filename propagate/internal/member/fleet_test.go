package member

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/federate"
)

func fleetOf(names ...string) (fleet Fleet) {
	for _, name := range names {
		fleet = fleet.With(&Member{Cluster: federate.Cluster{Name: name}})
	}
	return fleet
}

func namesOf(members []*Member) (names []string) {
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

func TestSelect(t *testing.T) {
	fleet := fleetOf("us", "asia", "eu")
	assert.Equal(t, []string{"asia", "eu", "us"}, namesOf(fleet.Select(nil)))
	assert.Equal(t, []string{"asia", "us"}, namesOf(fleet.Select([]string{"us", "mars", "asia", "us"})))
	assert.Empty(t, fleet.Select([]string{}))
}

func TestFleetIsImmutable(t *testing.T) {
	before := fleetOf("eu", "us")
	relabelled := federate.Cluster{Name: "us", Labels: map[string]string{"a": "b"}}
	after := before.With(&Member{Cluster: relabelled}).Without("eu").Without("mars")
	assert.Equal(t, []federate.Cluster{relabelled}, after.Clusters())
	assert.False(t, after.Has("eu"))
	assert.Equal(t, []federate.Cluster{{Name: "eu"}, {Name: "us"}}, before.Clusters())
}

func TestSecretUIDsLiveAsLongAsTheirCluster(t *testing.T) {
	secret := federate.Ref{Kind: "Secret", Name: "it"}
	eu := func() *Member { return &Member{Cluster: federate.Cluster{Name: "eu"}} }
	fleet := fleetOf("eu")
	fleet.Members()[0].Secrets.Set(secret, "uid")
	assert.EqualValues(t, "uid", fleet.With(eu()).Members()[0].Secrets.Get(secret))
	assert.Empty(t, fleet.Without("eu").With(eu()).Members()[0].Secrets.Get(secret))

	fleet.Members()[0].Secrets.Set(secret, "")
	assert.Empty(t, fleet.Members()[0].Secrets.Get(secret))
}
