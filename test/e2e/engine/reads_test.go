package engine_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/informercache"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestListReads(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	resources := s.load(stream(fixture.ConfigMaps(510, "x"), deployment))
	s.syncWith(resources, propagate.SyncOptions{ListReads: true})
	requests, _ := s.traffic.Take()
	assert.Equal(t, 2+511, requests)

	assert.Equal(t, map[string]int{"m1 Unchanged": 511}, tally(s.syncWith(resources, propagate.SyncOptions{ListReads: true})))
	requests, _ = s.traffic.Take()
	assert.Equal(t, 3, requests, "two pages and one")

	cache := informercache.New(members[0].Client, informercache.Options{Namespace: s.namespace})
	defer cache.Close()
	eventually(t, func(c *assert.CollectT) {
		for _, resource := range resources {
			cached, err := cache.Get(t.Context(), resource.Type().GroupVersionResource(), s.namespace, resource.Ref().Name)
			require.NoError(c, err)
			require.NotNil(c, cached, "a cache lists every page too")
		}
	})
}

func TestInformerCache(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		var changes sync.Map
		client := s.traffic.Watch(members[0]).Client
		cache := informercache.New(members[0].Client, informercache.Options{
			Namespace: s.namespace,
			OnChange:  func(ref federate.Ref) { changes.Store(ref.Kind, true) },
		})
		defer cache.Close()
		d, err := propagate.New([]propagate.Cluster{{Name: "m1", Client: client, Cache: cache}}, s.opts)
		require.NoError(s, err)
		sync := func(manifest string) []string {
			report, _ := d.Sync(s.Context(), s.load(manifest), propagate.SyncOptions{OmitObjects: true})
			return summary(report)
		}
		settle := func(manifest string) {
			eventually(s.T, func(c *assert.CollectT) {
				s.traffic.Take()
				assert.Equal(c, []string{"Unchanged", "Unchanged"}, sync(manifest))
				requests, _ := s.traffic.Take()
				assert.Zero(c, requests)
			})
		}
		change := func(patch string) {
			changes.Clear()
			s.patch(configMap, patch)
			eventually(s.T, func(c *assert.CollectT) {
				_, called := changes.Load("ConfigMap")
				assert.True(c, called)
			})
		}

		manifest := stream(configMap, deployment)
		assert.Equal(s, []string{"Created", "Created"}, sync(manifest))
		settle(manifest)
		change("{data: {a: drifted}}")
		eventually(s.T, func(c *assert.CollectT) { assert.Equal(c, []string{"Updated", "Unchanged"}, sync(manifest)) })
		manifest = strings.Replace(manifest, "web:1", "web:2", 1)
		assert.Equal(s, []string{"Unchanged", "Updated"}, sync(manifest))
		settle(manifest)

		// To the watch this is a deletion, yet the object is there.
		change("{metadata: {labels: {fedsync.io/owner: null}}}")
		eventually(s.T, func(c *assert.CollectT) { assert.Equal(c, []string{"Failed/NotOwned", "Unchanged"}, sync(manifest)) })
	})
}

func TestInformerCacheOfAnUnservedKind(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	cache := informercache.New(members[0].Client, informercache.Options{})
	defer cache.Close()
	s.knowWidgets()
	resource := s.types[0].GroupVersionResource()
	_, err := cache.Get(t.Context(), resource, s.namespace, "one")
	require.Error(t, err)

	s.sync(stream(widgetCRD, widget))
	eventually(t, func(c *assert.CollectT) {
		cached, err := cache.Get(t.Context(), resource, s.namespace, "one")
		assert.NoError(c, err)
		assert.NotNil(c, cached)
	})
}

func TestUnlistedObjectRefusesOurCreateByItsPort(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.Adopt = propagate.AdoptUnowned
	pinned := "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30007}]}}"
	s.create(pinned)
	defer s.remove(pinned)
	assert.Equal(t, []string{"Updated/Adopted"}, summary(s.syncWith(s.load(pinned), propagate.SyncOptions{ListReads: true})))
}
