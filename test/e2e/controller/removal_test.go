package controller_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

// confirm runs the command that a held object's status gives.
func (s *scene) confirm(held *unstructured.Unstructured) {
	s.Helper()
	_, command, found := strings.Cut(message(held), "confirm with: kubectl ")
	require.True(s, found, message(held))
	s.kubectl(strings.Fields(command)...)
}

func (s *scene) awaitConfirmationUsed() {
	s.Helper()
	await(s, "the confirmation to go", nil, func() map[string]string {
		if annotations := s.get(hub, namespaces, s.system).GetAnnotations(); len(annotations) > 0 {
			return annotations
		}
		return nil
	})
}

func (s *scene) uids(member *fleet.Server) map[string]types.UID {
	uids := map[string]types.UID{}
	for _, obj := range s.list(member, configMaps) {
		uids[obj.GetName()] = obj.GetUID()
	}
	return uids
}

func TestRelabellingIsHeldUntilConfirmed(t *testing.T) {
	t.Parallel()
	const count = 500
	s := newScene(t)
	s.join("cluster1", cluster1, s.token(cluster1, "admin"), "tier: prod")
	const onProd = "placement: {clusterSelector: {matchLabels: {tier: prod}}}"
	s.federateMany(count, data("a")+onProd)
	p := s.startWith()
	s.awaitStatuses(configMaps, map[string]int{"True cluster1": count})
	before := s.uids(cluster1)

	s.patch(hub, kubeFedClusters, "cluster1", `{"metadata":{"labels":{"tier":"prdo"}}}`)
	p.awaitMetric(count, "fedsync_held_removals")
	p.kill()
	// Neither a restart nor an edit of the template lifts the hold.
	s.federate("ConfigMap", itemName(0), data("b")+onProd)
	p = s.startWith()
	p.awaitMetric(count, "fedsync_held_removals")
	s.awaitStatuses(configMaps, map[string]int{"RemovalHeld cluster1=RemovalHeld": count})
	require.Equal(t, before, s.uids(cluster1))

	// An author's own deselection needs no confirmation.
	s.federate("ConfigMap", itemName(1), data("a")+"placement: {clusters: []}")
	s.awaitValue(itemName(1), "", cluster1)
	p.awaitMetric(count-1, "fedsync_held_removals")

	s.confirm(s.get(hub, federated(configMaps), itemName(0)))
	await(s, "the copies to go", 0, func() int { return len(s.uids(cluster1)) })
	s.awaitConfirmationUsed()
}

func TestNarrowingANamespaceIsHeldUntilUndone(t *testing.T) {
	t.Parallel()
	const count = 4
	s := newScene(t)
	s.federateMany(count, data("a")+everywhere)
	// Each cluster loses fewer copies than the limit, and all together more.
	s.start("--max-removals=5")
	s.awaitStatuses(configMaps, map[string]int{allWell: count})
	before := s.uids(cluster2)

	s.federate("Namespace", s.namespace, "placement: {clusters: [{name: cluster1}]}")
	s.awaitStatuses(configMaps, map[string]int{"RemovalHeld cluster1 cluster2=RemovalHeld cluster3=RemovalHeld": count})
	s.awaitStatus(namespaces, s.namespace, "True cluster1")
	assert.Nil(t, s.get(cluster2, namespaces, s.namespace).GetDeletionTimestamp())

	s.federate("Namespace", s.namespace, "placement: {clusters: [{name: cluster1}, {name: cluster2}]}")
	// Whoever mends the clusters one by one must not lose the last one's copies.
	s.awaitStatuses(configMaps, map[string]int{"RemovalHeld cluster1 cluster2 cluster3=RemovalHeld": count})
	s.confirm(s.get(hub, federated(configMaps), itemName(0)))
	s.awaitStatuses(configMaps, map[string]int{"True cluster1 cluster2": count})
	assert.Equal(t, before, s.uids(cluster2))
	assert.Empty(t, s.uids(cluster3))
}

// collectGarbageIn starts the controllers by which a namespace takes its contents
// with it. setup-envtest ships none, and then the returned function plays them.
func (s *scene) collectGarbageIn(member *fleet.Server) (finishDeletion func()) {
	manager := fleet.Binary("kube-controller-manager")
	if _, err := os.Stat(manager); err == nil {
		s.connect(member)
		s.spawn(manager, "--kubeconfig", s.kubeconfig, "--secure-port=0", "--leader-elect=false",
			"--controllers=namespace-controller,garbage-collector-controller")
		return func() {}
	}
	return func() {
		await(s, "the namespace's deletion", true, func() bool { return s.get(member, namespaces, s.namespace).GetDeletionTimestamp() != nil })
		require.NoError(s, s.api(member, configMaps).DeleteCollection(s.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
		namespace := s.get(member, namespaces, s.namespace)
		delete(namespace.Object, "spec")
		_, err := s.api(member, namespaces).Update(s.Context(), namespace, metav1.UpdateOptions{}, "finalize")
		require.NoError(s, err)
	}
}

func TestDeletingAFederatedNamespaceIsHeldUntilConfirmed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+everywhere)
	// The hub is a member, and its namespace looks like one that we created.
	s.patch(hub, namespaces, s.namespace, fmt.Sprintf(
		`{"metadata":{"labels":{"kubefed.io/managed":"true","fedsync.io/owner":"fedsync"},"annotations":{"fedsync.io/object":"Namespace/%s"}}}`, s.namespace))
	flags := []string{"--cluster=cluster1", "--cluster=hub"}
	p := s.startWith(flags...)
	s.awaitStatus(configMaps, "settings", "True cluster1 hub")
	finishDeletion := s.collectGarbageIn(cluster1)
	s.connect(hub, cluster1)

	s.remove(hub, federated(namespaces), s.namespace)
	assert.Contains(t, message(s.awaitStatus(namespaces, s.namespace, "DeletionHeld")), "fedsync.io/confirm-deletion")
	s.awaitStatus(configMaps, "settings", "NamespaceNotFederated")
	p.stop()
	assert.Nil(t, s.get(cluster1, namespaces, s.namespace).GetDeletionTimestamp())
	assert.NotNil(t, s.get(cluster1, configMaps, "settings"))

	s.startWith(flags...)
	s.annotate(federated(namespaces), s.namespace, "fedsync.io/confirm-deletion", "true")
	finishDeletion()
	s.awaitGone(hub, federated(namespaces), s.namespace)
	assert.Nil(t, s.get(cluster1, namespaces, s.namespace))
	assert.Nil(t, s.get(cluster1, configMaps, "settings"))
	assert.Nil(t, s.get(hub, namespaces, s.namespace).GetDeletionTimestamp())
}

func TestUnlistedCopyIsRemovedOnlyOnceConfirmed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+"placement: {clusters: [{name: cluster1}]}")
	s.start()
	s.awaitStatus(namespaces, s.namespace, allWell)
	s.applyTo(cluster2, s.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %s, labels: {kubefed.io/managed: "true"}}}`, s.namespace)...)
	held := s.awaitStatus(configMaps, "settings", "RemovalHeld cluster1 cluster2=RemovalHeld")
	require.NotNil(t, s.get(cluster2, configMaps, "settings"))

	s.confirm(held)
	s.awaitGone(cluster2, configMaps, "settings")
	s.awaitStatus(configMaps, "settings", "True cluster1")
}

func TestReleasedCopyHoldsItsNamespace(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.federate("ConfigMap", "settings", data("a")+"placement: {clusters: [{name: cluster2}]}")
	s.start()
	s.awaitStatus(configMaps, "settings", "True cluster2")
	s.awaitStatus(namespaces, s.namespace, allWell)
	s.annotate(federated(configMaps), "settings", "kubefed.io/orphan", "true")
	s.remove(hub, federated(configMaps), "settings")
	s.awaitGone(hub, federated(configMaps), "settings")

	s.remove(hub, federated(namespaces), s.namespace)
	held := s.awaitStatus(namespaces, s.namespace, "CheckClusters cluster1=WaitingForRemoval cluster2=DeletionHeld cluster3=WaitingForRemoval")
	assert.Contains(t, message(held), "would delete ConfigMap/"+s.namespace+"/settings")
	assert.Nil(t, s.get(cluster2, namespaces, s.namespace).GetDeletionTimestamp())

	s.annotate(federated(namespaces), s.namespace, "fedsync.io/confirm-deletion", "true")
	await(s, "the deletion", true, func() bool {
		namespace := s.get(cluster2, namespaces, s.namespace)
		return namespace == nil || namespace.GetDeletionTimestamp() != nil
	})
}

func TestInvalidObjectKeepsTrackOfItsCopies(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	for _, name := range []string{"replaced", "misversioned"} {
		s.federate("ConfigMap", name, data("a")+everywhere)
	}
	p := s.start()
	s.awaitStatuses(configMaps, map[string]int{allWell: 2})
	p.stop()
	// As "kubectl replace" leaves it: no finalizer and no list, but the old status.
	s.patch(hub, federated(configMaps), "replaced", `{"metadata":{"finalizers":null,"annotations":null},"spec":{"typo":1}}`)
	s.patch(hub, federated(configMaps), "misversioned", `{"spec":{"template":{"apiVersion":"v1beta1"}}}`)
	s.start()
	s.awaitStatus(configMaps, "replaced", "ComputePlacementFailed")

	for _, name := range []string{"replaced", "misversioned"} {
		s.remove(hub, federated(configMaps), name)
		s.awaitGone(hub, federated(configMaps), name)
		s.awaitValue(name, "", cluster1, cluster2, cluster3)
	}
}

var memberWrite = regexp.MustCompile(`msg=(Created|Updated|Deleted) `)

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	// Each round adds objects that go everywhere, so it always has that many writes to interrupt.
	const added, rounds = 6, 8
	const count = added * rounds
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	s := newScene(t)

	// placed holds, for each object that exists, whether each member should have it.
	placed := map[string][]bool{}
	// The bystander's copies must survive every kill as the very same objects.
	s.federate("ConfigMap", "bystander", data("a")+everywhere)
	first := s.start()
	s.awaitStatus(configMaps, "bystander", allWell)
	first.kill()
	bystanders := []types.UID{s.uids(cluster1)["bystander"], s.uids(cluster2)["bystander"], s.uids(cluster3)["bystander"]}
	for round := range rounds {
		for i := range added * (round + 1) {
			name, fresh := itemName(i), i >= added*round
			if placed[name] != nil && random.IntN(4) == 0 {
				s.remove(hub, federated(configMaps), name)
				delete(placed, name)
				continue
			}
			if placed[name] == nil && s.get(hub, federated(configMaps), name) != nil {
				// An earlier deletion has not yet been finished.
				continue
			}
			placed[name] = []bool{fresh || random.IntN(2) == 0, fresh || random.IntN(2) == 0, fresh || random.IntN(2) == 0}
			var clusters []string
			for m, member := range members {
				if placed[name][m] {
					clusters = append(clusters, "{name: "+member.Name+"}")
				}
			}
			s.federate("ConfigMap", name, data(fmt.Sprint(round))+"placement: {clusters: ["+strings.Join(clusters, ",")+"]}")
		}
		// The kill follows a random number of writes, so it lands mid-work on a machine of any speed.
		p, writes := s.start("-v1"), 1+random.IntN(added*len(members))
		deadline := time.Now().Add(patience)
		for len(memberWrite.FindAllString(p.log(), -1)) < writes {
			require.True(t, time.Now().Before(deadline), "too few writes")
			<-time.After(5 * time.Millisecond)
		}
		p.kill()
	}

	s.start()
	want := map[string]int{allWell: 1}
	for _, in := range placed {
		status := "True"
		for m, member := range members {
			if in[m] {
				status += " " + member.Name
			}
		}
		want[status]++
	}
	s.awaitStatuses(configMaps, want)
	for m, member := range members {
		copies := s.uids(member)
		assert.Equal(t, bystanders[m], copies["bystander"])
		for i := range count {
			in := placed[itemName(i)]
			assert.Equal(t, in != nil && in[m], copies[itemName(i)] != "", "%s in %s", itemName(i), member.Name)
		}
	}
}
