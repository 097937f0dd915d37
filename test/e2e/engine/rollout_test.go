package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func selector(key, value string) metav1.LabelSelector {
	return metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

// becomeHealthy plays the deployment controller.
func (s *scene) becomeHealthy(member *fleet.Server) {
	s.patchIn(member, deployment, fmt.Sprintf(`{status: {observedGeneration: %d, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
  conditions: [{type: Available, status: "True"}, {type: Progressing, status: "True", reason: NewReplicaSetAvailable}]}}`,
		s.getIn(member, deployment).GetGeneration()), "status")
}

func TestWaves(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.servers, s.opts.Tracker = members, nil
		s.sync(deployment)
		for _, member := range members {
			s.becomeHealthy(member)
		}
		next := s.load(strings.Replace(deployment, "web:1", "web:2", 1))
		opts := propagate.SyncOptions{Waves: []labels.Selector{labels.Set{"name": "m2"}.AsSelector(), labels.Set{"name": "m1"}.AsSelector()}}
		const waiting = "Skipped/WaveWaiting"

		report := s.syncWith(next, opts)
		assert.Equal(s, []string{waiting, "Updated", waiting}, summary(report), "the previous version's health opens no gate")
		assert.Contains(s, report.Results[2].Message, s.expand("wave 1, where Deployment.apps/$NS/web in m2 is Progressing"))
		assert.False(s, report.Done())

		opts.Wait = 50 * time.Millisecond
		report, err := s.dispatcher().Sync(s.Context(), next, opts)
		require.Error(s, err)
		assert.Equal(s, []string{waiting, "Failed/Unhealthy", waiting}, summary(report))

		s.becomeHealthy(members[1])
		opts.Wait = 0
		assert.Equal(s, []string{"Updated", "Unchanged", waiting}, summary(s.syncWith(next, opts)))

		opts.Wait = time.Minute
		done := make(chan propagate.Report)
		go func() {
			report, _ := s.dispatcher().Sync(s.Context(), next, opts)
			done <- report
		}()
		s.becomeHealthy(members[0])
		eventually(s.T, func(c *assert.CollectT) { assert.EqualValues(c, 2, s.getIn(members[2], deployment).GetGeneration()) })
		s.becomeHealthy(members[2])
		assert.Equal(s, []string{"Unchanged", "Unchanged", "Updated"}, summary(<-done))
	})
}
