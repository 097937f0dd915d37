package propagate_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

func placedBy(placement string) string {
	return federatedDeployment("web", "placement: {"+placement+"}")
}

func TestPruningWithoutResourcesIsAnError(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		_, err := s.Sync(s.Context(), nil, propagate.SyncOptions{Set: "shop", Prune: true})
		require.ErrorContains(s, err, "AllowEmpty")
		assert.Equal(s, "a", s.holders(webRef))
	})
}

func TestAPlacementThatSelectsNoClusterRemovesNothing(t *testing.T) {
	for slip, why := range map[string]string{
		"clusterSelector: {matchLabels: {name: typo}}": `the selector "name=typo" matches no cluster`,
		"clusters: [{name: typo}]":                     `names only unknown clusters, such as "typo"`,
	} {
		onStage(t, "ab", func(s *stage) {
			s.install(placedBy("clusterSelector: {}"))
			assert.Contains(s, s.sync(placedBy(slip), propagate.SyncOptions{}), "a=RemovalLimit b=RemovalLimit")
			assert.Contains(s, s.report.Results[0].Message, why)
			assert.Contains(s, s.report.Results[0].Message, "MaxRemovals")
			assert.False(s, s.report.Done())

			limit := 1
			assert.Contains(s, s.sync(placedBy(slip), propagate.SyncOptions{MaxRemovals: &limit, Clusters: []string{"a"}}), "a=Deselected")
			assert.Equal(s, "a=NotSelected b=Deselected", s.sync(placedBy("clusters: []"), propagate.SyncOptions{}))
		})
	}
}

func TestACallWithoutASetLeavesACopyThatIsInOne(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		report, err := s.Sync(s.Context(), fixture.Resources(s, webAt("2")), propagate.SyncOptions{})
		require.ErrorContains(s, err, `belongs to set "shop"`)
		assert.Equal(s, []string{"a Failed/NotOwned"}, summary(report))

		report, err = s.Delete(s.Context(), fixture.Resources(s, webAt("2")), propagate.DeleteOptions{})
		require.NoError(s, err)
		assert.Contains(s, report.Results[0].Message, `belongs to set "shop"`)
		assert.Equal(s, "1", s.version("a", webRef))
	})
}

func TestAnOverrideThatMatchesNoClusterIsAWarning(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(federatedDeployment("web", `placement: {clusterSelector: {}},
 overrides: [{clusterSelector: {matchLabels: {name: typo}}, clusterOverrides: [{path: /spec/replicas, value: 2}]}]`))
		assert.Equal(s, []string{`Deployment.apps/shop/web: overrides[0] has no effect, since its selector "name=typo" matches no cluster`}, s.report.Warnings)
	})
}

func TestAClusterThatOnlyTheRecordsHaveIsAWarning(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		opts := propagate.Options{Tracker: version.NewMemory()}
		s.restart(opts)
		s.install(webAt("1"))
		s.members = s.members[:1]
		s.restart(opts)
		s.install(webAt("1"))
		require.Len(s, s.report.Warnings, 1)
		assert.Contains(s, s.report.Warnings[0], `the records have copies in "b"`)

		s.RemoveCluster("b")
		s.install(webAt("1"))
		assert.Empty(s, s.report.Warnings)
	})
}

func TestACancelledCallReportsTheWritesThatLanded(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		ctx, cancel := context.WithCancel(s.Context())
		var landed atomic.Int64
		s.clusters["a"].Intercept(func(ctx context.Context, request fakecluster.Request, serve func() error) error {
			err := serve()
			if request.Writes() {
				landed.Add(1)
				time.AfterFunc(time.Millisecond, cancel)
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-time.After(100 * time.Millisecond):
				}
			}
			return err
		})
		report, _ := s.Sync(ctx, fixture.Resources(s, fixture.ConfigMaps(20, "x")), propagate.SyncOptions{})
		created := slices.DeleteFunc(summary(report), func(line string) bool { return line != "a Created" })
		assert.NotEmpty(s, created)
		assert.Len(s, created, int(landed.Load()))
	})
}

func TestAnOwnerThatTheMemberLacksIsLeftOut(t *testing.T) {
	onStage(t, "ab", func(s *stage) {
		owner := s.create(named("owner"))
		owned := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop, ownerReferences: ["+
			"{apiVersion: v1, kind: ConfigMap, name: owner, uid: %q}, {apiVersion: example.com/v1, kind: App, name: on-the-hub, uid: abc}]}}", owner.GetUID())
		assert.Equal(s, "a=Created b=Created", s.sync(owned, propagate.SyncOptions{}))
		assert.Len(s, s.get("a", namedRef("it")).GetOwnerReferences(), 1)
		assert.Empty(s, s.get("b", namedRef("it")).GetOwnerReferences())
		assert.Contains(s, strings.Join(s.report.Results[0].Warnings(), ""), `its owner reference to App "on-the-hub" is left out`)
		assert.Equal(s, "a=Unchanged b=Unchanged", s.sync(owned, propagate.SyncOptions{}))
	})
}

func TestAnAddressIsNotQuotedWithItsPassword(t *testing.T) {
	for _, host := range []string{"https://me:hunter2%@127.0.0.1:1", "https://me:1/hunter2@127.0.0.1:1", "https://me:hunter2@127.0.0.1:x"} {
		_, err := propagate.NewClient(&rest.Config{Host: host})
		require.Error(t, err, host)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPruningWaitsForAnObjectWithoutAPlacement(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.install(webAt("1"))
		renamed := federatedDeployment("renamed", "")
		opts := propagate.SyncOptions{Set: "shop", Prune: true}
		assert.Contains(s, s.sync(renamed, opts), "RemovalWaiting")
		assert.Equal(s, "a", s.holders(webRef))

		opts.PruneDespiteFailures = true
		assert.Contains(s, s.sync(renamed, opts), "Pruned")
	})
}

func TestPruningLeavesWhatAnIgnoredCopyRefersTo(t *testing.T) {
	release := func(settings, annotations string) string {
		return fmt.Sprintf(`[{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s, namespace: shop}},
			{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s, namespace: shop}},
			{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: shop, annotations: {%[2]s}},
			 spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: %[1]s}}]}]}}]`, settings, annotations)
	}
	f := newFakes(t, propagate.Options{Tracker: version.NewMemory()})
	opts := propagate.SyncOptions{Clusters: onlyEU.Clusters, Set: "shop", Prune: true}
	f.sync(release("old", "fedsync.io/ignore: 'true'"), opts)

	results := f.sync(release("new", ""), opts)
	assert.ElementsMatch(t, []string{"eu Created", "eu Created", "eu Skipped/Ignored", "eu Skipped/RemovalWaiting", "eu Deleted/Pruned"}, results)
}

func TestAForgottenNamespacePrunesNothing(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(named("settings"), pruning)
		homeless := strings.Replace(named("settings"), "namespace: shop", "namespace: default", 1)
		assert.Contains(s, s.sync(homeless, pruning), "RemovalLimit")
		assert.Equal(s, "a=Unchanged a=Pruned", s.sync(named("settings"), pruning))
	})
}

func TestTheMarkerToIgnoreACopyMayBeSpeltInAnyWay(t *testing.T) {
	for value, want := range map[string]string{"True": "eu Skipped/Ignored", "yes": "eu Skipped/Ignored", "False": "eu Updated"} {
		f := newFakes(t, propagate.Options{})
		f.put(configMaps, existing(tied+"labels: {fedsync.io/owner: fedsync, fedsync.io/ignore: '"+value+"'}"))
		assert.Equal(t, []string{want}, f.sync(federatedConfigMap(everywhere+"template: {data: {a: b}}"), onlyEU), value)
	}
}
