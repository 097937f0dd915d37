package clusters

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
)

func TestTwinsAreRefusedWithoutWaitingForASilentCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eu, us, frozen := fakecluster.New(fakecluster.Options{}), fakecluster.New(fakecluster.Options{}), fakecluster.New(fakecluster.Options{})
		frozen.Freeze()
		fleet := Fleet{timeout: time.Hour, Members: []propagate.Cluster{
			{Name: "eu", Client: eu.Client()}, {Name: "us", Client: us.Client()}, {Name: "alias", Client: eu.Client()}, {Name: "frozen", Client: frozen.Client()},
		}}
		refusals, started := make(chan error, len(fleet.Members)), time.Now()
		fleet.RefuseTwins(t.Context(), func(err error) { refusals <- err })
		assert.Equal(t, identityPatience, time.Since(started))
		assert.Len(t, refusals, 1)
		assert.ErrorContains(t, <-refusals, `contexts "alias" and "eu" are the same cluster`)
	})
}
