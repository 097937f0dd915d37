package engine_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/internal/engine"
	"github.com/fedsync/fedsync/test/fixture"
)

func TestOneWriteForEachChange(t *testing.T) {
	inScene(t, func(s *scene) {
		assert.Equal(s, []string{"settings Created", "web Created"}, s.sync(web+settings))
		assert.Equal(s, []string{"create settings", "create web"}, s.writes())
		assert.Equal(s, []string{"settings Unchanged", "web Updated"}, s.sync(changed(web)+settings))
		assert.Equal(s, []string{"update web"}, s.writes())
		assert.Empty(s, s.us.TakeRequests(), "it is outside the scope")
	})
}

func TestConflictsAreRetriedButNotForEver(t *testing.T) {
	inScene(t, func(s *scene) {
		s.sync(settings)
		s.beforeFirst("update", func() { s.patch(settings, `{"metadata": {"labels": {"theirs": "x"}}}`) })
		assert.Equal(s, []string{"settings Updated"}, s.sync(changed(settings)))
		assert.Equal(s, "x", s.get(settings).GetLabels()["theirs"])

		s.writes()
		s.refuse(apierrors.NewConflict(schema.GroupResource{}, "settings", errors.New("again")), "update configmaps")
		assert.Equal(s, []string{"settings Failed/Conflict"}, s.sync(settings))
		assert.Len(s, s.writes(), 6)
	})
}

// emptyCache has seen no copy of ours.
type emptyCache struct{}

func (emptyCache) Get(context.Context, schema.GroupVersionResource, string, string) (*unstructured.Unstructured, error) {
	return nil, nil
}

func TestRefusedCreateLooksBehindTheCache(t *testing.T) {
	inScene(t, func(s *scene) {
		s.fleet.Members()[0].Cache = emptyCache{}
		s.refuse(errForbidden, "create configmaps")
		assert.Equal(s, []string{"settings Failed/Forbidden"}, s.sync(settings))
		s.create(settings)
		assert.Equal(s, []string{"settings Failed/NotOwned"}, s.sync(settings))
	})
}

func TestObjectWithoutASpecEmptiesNoCopy(t *testing.T) {
	inScene(t, func(s *scene) {
		const cutShort = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: settings, namespace: shop}}\n"
		s.sync(settings)
		assert.Equal(s, []string{"settings Failed/Invalid"}, s.sync(cutShort))
		assert.Equal(s, "one", tree.Get(s.get(settings).Object, "data", "a"))
	})
}

func TestRefusedApplyIsMadeByAnotherVerb(t *testing.T) {
	inScene(t, func(s *scene) {
		s.opts.ServerSide = true
		s.refuse(apierrors.NewBadRequest("duplicate entries"), "patch configmaps")
		assert.Equal(s, []string{"settings Created"}, s.sync(settings))
		assert.Equal(s, []string{"patch settings", "create settings"}, s.writes())
		assert.Equal(s, []string{"settings Updated"}, s.sync(changed(settings)))
		assert.Equal(s, "two", tree.Get(s.get(settings).Object, "data", "a"))
	})
}

func TestFrozenClusterCostsOneRoundOfRequests(t *testing.T) {
	inScene(t, func(s *scene) {
		s.eu.Freeze()
		s.opts.ListReads = true
		start := time.Now()
		for _, line := range s.sync(fixture.ConfigMaps(20, "x") + web) {
			assert.Contains(s, line, "Failed/Unreachable")
		}
		assert.Equal(s, s.opts.RequestTimeout*5/4, time.Since(start))
	})
}

func TestCustomResourceWaitsForItsCRD(t *testing.T) {
	inScene(t, func(s *scene) {
		served := time.Now().Add(2 * time.Second)
		s.eu.Intercept(func(_ context.Context, r fakecluster.Request, serve func() error) error {
			if r.Resource.Resource == "widgets" && time.Now().Before(served) {
				return apierrors.NewGenericServerResponse(404, r.Verb, r.Resource.GroupResource(), "", "", 0, true)
			}
			return serve()
		})
		assert.Equal(s, []string{"widget Failed/KindNotServed"}, s.sync(widget))
		assert.Equal(s, []string{"widget Created", "widgets.example.com Created"}, s.sync(widget+widgets))
	})
}

func TestPlanKnowsWhatItsOwnWritesWouldBring(t *testing.T) {
	inScene(t, func(s *scene) {
		s.opts.Mode = engine.DryRun
		inBlog := strings.Replace(settings, "shop", "blog", 1)
		assert.Equal(s, []string{"settings Failed/MissingDependency", "widget Failed/KindNotServed"}, s.sync(inBlog+widget))

		require.Equal(s, []string{"blog Created", "settings Created", "widget Created", "widgets.example.com Created"}, s.sync(inBlog+widget+blog+widgets))
		for _, result := range s.results {
			assert.Equal(s, result.Ref.Namespace != "", result.Unverified, result.Ref)
		}
		assert.Empty(s, s.writes())
	})
}
