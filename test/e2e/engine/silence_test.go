package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/internal/managed"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/health"
	"github.com/fedsync/fedsync/propagate/informercache"
)

// The status ends as it began, so only the server's managed fields show that the operator has seen the change.
func TestAStatusThatIsWrittenAgainCounts(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		const shown = "served: true\n    subresources: {status: {}}\n    additionalPrinterColumns: [{name: Phase, type: string, jsonPath: .status.phase}]"
		s.sync(strings.Replace(widgetCRD, "served: true", shown, 1))
		s.knowWidgets()
		cache := informercache.New(members[0].Client, informercache.Options{Namespace: s.namespace})
		s.Cleanup(cache.Close)
		d, err := propagate.New([]propagate.Cluster{{Name: "m1", Client: members[0].Client, Cache: cache}}, s.opts)
		require.NoError(s, err)
		sync := func(manifest string) {
			_, err := d.Sync(s.Context(), s.load(manifest), propagate.SyncOptions{})
			require.NoError(s, err)
		}
		healthOf := func(manifest string) health.Status {
			statuses, err := d.Status(s.Context(), s.load(manifest), propagate.StatusOptions{})
			require.NoError(s, err)
			return statuses[0].Health.Status
		}

		sync(widget)
		assert.Equal(s, health.Progressing, healthOf(widget))
		s.patch(widget, "{status: {phase: Ready}}", "status")
		eventually(s.T, func(c *assert.CollectT) { assert.Equal(c, health.Healthy, healthOf(widget)) })
		writtenAt := managed.Of(s.get(widget).Object).StatusWrittenAt()

		grown := strings.Replace(widget, "size: 1", "size: 2", 1)
		sync(grown)
		s.patch(grown, "{metadata: {labels: {seen: by-someone-else}}}")
		assert.Equal(s, health.Progressing, healthOf(grown))

		// The server counts whole seconds.
		eventually(s.T, func(c *assert.CollectT) {
			s.patch(grown, "{status: {phase: Updating}}", "status")
			s.patch(grown, "{status: {phase: Ready}}", "status")
			assert.Greater(c, managed.Of(s.get(grown).Object).StatusWrittenAt(), writtenAt)
		})
		eventually(s.T, func(c *assert.CollectT) { assert.Equal(c, health.Healthy, healthOf(grown)) })
	})
}
