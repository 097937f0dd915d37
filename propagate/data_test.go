package propagate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
)

const (
	claim       = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce]}}\n"
	volume      = "---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {accessModes: [ReadWriteOnce]}}\n"
	claimingSet = `---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop},
 spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: data}}]}}
`
	databaseCRD = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, served: true, storage: true}]}}
`
	teamNamespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: team}}\n"
)

var (
	claimRef = federate.Ref{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	pruning  = propagate.SyncOptions{Prune: true}
)

func database(namespace string) string {
	return "---\n{apiVersion: example.com/v1, kind: Database, metadata: {name: orders, namespace: " + namespace + "}}\n"
}

// create makes an object in cluster a as someone else would, with owners if any are given.
func (s *stage) create(manifest string, owners ...*unstructured.Unstructured) *unstructured.Unstructured {
	obj := fixture.Object(s, manifest)
	for _, owner := range owners {
		ref := metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), ref))
	}
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	created, err := s.clusters["a"].DirectClient().Resource(resource).Namespace(obj.GetNamespace()).Create(s.Context(), obj, metav1.CreateOptions{})
	require.NoError(s, err)
	return created
}

// delete returns each result's object and action.
func (s *stage) delete(manifest string, opts propagate.DeleteOptions) string {
	opts.Set = "shop"
	s.report, _ = s.Delete(s.Context(), fixture.Resources(s, manifest), opts)
	return s.actions()
}

func (s *stage) actions() string {
	var words []string
	for _, result := range s.report.Results {
		words = append(words, result.Ref.Name+"="+string(result.Action))
	}
	return strings.Join(words, " ")
}

func (s *stage) lastDetail() string { return s.report.Results[len(s.report.Results)-1].Detail() }

func TestPruningReleasesWhatHoldsData(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(named("stays")+named("goes")+claim+volume+claimingSet, pruning)
		s.sync(named("stays"), pruning)
		assert.Equal(s, "stays=Unchanged goes=Deleted disk=Released data=Released db=Released", s.actions())
		assert.Contains(s, s.lastDetail(), "it holds data; if it is to go, delete it by hand (DeleteData deletes such copies)")
	})
}

func TestDeselectionReleasesAClaim(t *testing.T) {
	on := func(clusters string) string {
		return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedPersistentVolumeClaim, metadata: {name: data, namespace: shop}," +
			" spec: {template: {spec: {accessModes: [ReadWriteOnce]}}, placement: {clusters: [" + clusters + "]}}}"
	}
	onStage(t, "a", func(s *stage) {
		s.sync(on("{name: a}"), propagate.SyncOptions{})
		s.sync(on(""), propagate.SyncOptions{})
		assert.Equal(s, "data=Released", s.actions())

		s.sync(on("{name: a}"), propagate.SyncOptions{})
		assert.Equal(s, "data=Deleted", s.delete(on(""), propagate.DeleteOptions{}), "it is still one that we created")
	})
}

func TestDeletionReleasesAnAdoptedClaim(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.create(claim)
		s.restart(propagate.Options{Adopt: propagate.AdoptUnowned})
		s.sync(claim+volume, propagate.SyncOptions{})
		assert.Equal(s, "data=Released disk=Deleted", s.delete(claim+volume, propagate.DeleteOptions{}))
		assert.Equal(s, "a", s.holders(claimRef))
	})
}

func TestPruningReleasesACustomResourceThatOwnsAClaim(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(databaseCRD+database("shop"), pruning)
		s.create(claim, s.report.Results[1].Object)
		s.sync(databaseCRD, pruning)
		assert.Equal(s, "databases.example.com=Unchanged orders=Released", s.actions())
		assert.Contains(s, s.lastDetail(), "would take PersistentVolumeClaim/shop/data with it")
	})
}

func TestAContainerWithOthersObjectsIsReleased(t *testing.T) {
	inTeam := func(manifest string) string {
		return strings.Replace(manifest, "namespace: shop", "namespace: team", 1)
	}
	for name, c := range map[string]struct{ theirs, want, names string }{
		"a claim":           {inTeam(claim), "databases.example.com=Deleted team=Released", "PersistentVolumeClaim/team/data"},
		"a workload":        {inTeam(webAt("1")), "databases.example.com=Deleted team=Released", "Deployment.apps/team/web"},
		"a custom resource": {database("team"), "databases.example.com=Released team=Released", "Database.example.com/team/orders"},
		"only a ConfigMap":  {inTeam(named("theirs")), "databases.example.com=Deleted team=Deleted", ""},
	} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "a", func(s *stage) {
				s.sync(databaseCRD+teamNamespace, propagate.SyncOptions{})
				s.create(c.theirs)
				for _, opts := range []propagate.DeleteOptions{{DryRun: true}, {}} {
					assert.Equal(s, c.want, s.delete(databaseCRD+teamNamespace, opts), "%+v", opts)
					assert.Contains(s, s.lastDetail(), c.names)
				}
			})
		})
	}
}

func TestWhatOurCopiesOwnDoesNotKeepTheirNamespace(t *testing.T) {
	const (
		replicaSet = "{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-1, namespace: team}}"
		pod        = "{apiVersion: v1, kind: Pod, metadata: {name: web-1-a, namespace: team}}"
	)
	ours := teamNamespace + strings.Replace(webAt("1"), "namespace: shop", "namespace: team", 1)
	for name, isForeign := range map[string]bool{"ours": false, "someone else's": true} {
		t.Run(name, func(t *testing.T) {
			onStage(t, "a", func(s *stage) {
				s.sync(ours, propagate.SyncOptions{})
				owner, want := s.report.Results[1].Object, "team=Deleted web=Deleted"
				if isForeign {
					owner, want = s.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: team}}"), "team=Released web=Deleted"
				}
				s.create(pod, s.create(replicaSet, owner))
				assert.Equal(s, want, s.delete(ours, propagate.DeleteOptions{DryRun: true}))
				assert.Equal(s, want, s.delete(ours, propagate.DeleteOptions{}))
			})
		})
	}
}

func TestANamespaceThatWasTakenBackIsDeleted(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(named("stays")+teamNamespace, pruning)
		s.sync(named("stays"), pruning)
		require.Equal(s, "stays=Unchanged team=Released", s.actions())
		s.sync(named("stays")+teamNamespace, pruning)
		assert.Equal(s, "team=Deleted", s.delete(teamNamespace, propagate.DeleteOptions{}))
	})
}

func TestAdoptingAnyMovesANamespaceToTheNewSet(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		_, err := s.Sync(s.Context(), fixture.Resources(s, teamNamespace), propagate.SyncOptions{Set: "old"})
		require.NoError(s, err)
		s.restart(propagate.Options{Adopt: propagate.AdoptAny})
		assert.Equal(s, "a=Adopted", s.sync(teamNamespace, propagate.SyncOptions{}))
		assert.Equal(s, "team=Deleted", s.delete(teamNamespace, propagate.DeleteOptions{}))
	})
}

func TestOtherToolsMarkersProtectAsTheyDoThere(t *testing.T) {
	var marked string
	for name, annotation := range map[string]string{
		"a": "argocd.argoproj.io/sync-options: Delete=false",
		"b": `argocd.argoproj.io/sync-options: "Prune=confirm,Delete=confirm"`,
		"c": "kustomize.toolkit.fluxcd.io/prune: disabled",
		"d": "kustomize.toolkit.fluxcd.io/reconcile: disabled",
		"e": "kustomize.toolkit.fluxcd.io/ssa: Ignore",
	} {
		marked += fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop, annotations: {%s}}}\n", name, annotation)
	}
	onStage(t, "a", func(s *stage) {
		s.sync(named("stays")+marked, pruning)
		s.sync(named("stays"), pruning)
		assert.Equal(s, "stays=Unchanged a=Deleted b=Released c=Released d=Released e=Released", s.actions())

		s.sync(marked, propagate.SyncOptions{})
		assert.Equal(s, 5, strings.Count(s.delete(marked, propagate.DeleteOptions{}), "=Released"))
	})
}

func TestAClaimIsFoundThroughSeveralOwners(t *testing.T) {
	onStage(t, "a", func(s *stage) {
		s.sync(databaseCRD+database("shop"), pruning)
		shard := s.create(strings.Replace(database("shop"), "orders", "shard", 1), s.report.Results[1].Object)
		s.create(claim, shard)

		s.sync(databaseCRD, pruning)
		assert.Contains(s, s.actions(), "orders=Released")
		assert.Contains(s, s.lastDetail(), "would take PersistentVolumeClaim/shop/data with it")
	})
}

func TestWhatAReleasedWorkloadRefersToStays(t *testing.T) {
	db := strings.Replace(claimingSet, "spec: {persistent", "spec: {template: {spec: {containers: [{name: db, envFrom: [{configMapRef: {name: login}}]}]}}, persistent", 1)
	onStage(t, "a", func(s *stage) {
		s.sync(named("stays")+named("goes")+named("login")+db, pruning)
		s.sync(named("stays"), pruning)
		assert.Equal(s, "stays=Unchanged goes=Deleted login=Released db=Released", s.actions())
		assert.Contains(s, s.report.Results[2].Detail(), "StatefulSet.apps/shop/db stays, and refers to it")
		assert.Equal(s, "login=Skipped db=Skipped", s.delete(named("login")+db, propagate.DeleteOptions{}))
		assert.Equal(s, "login=Deleted db=Deleted", s.delete(named("login")+db, propagate.DeleteOptions{DeleteData: true}))
	})
}
