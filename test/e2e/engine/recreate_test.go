package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fedsync/fedsync/propagate"
)

const database = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "db:1", resources: {requests: {cpu: 0.5}}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

var reselected = strings.ReplaceAll(deployment, "app: web", "app: new")

func TestDenialNeverRecreates(t *testing.T) {
	t.Parallel()
	for name, deny := range map[string]func(*scene){
		"policy": (*scene).freeze,
		"webhook": func(s *scene) {
			s.webhook("Validating", "UPDATE", "deployments", admissionv1.AdmissionResponse{Result: &metav1.Status{Code: 422, Reason: metav1.StatusReasonInvalid, Message: "no"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.sync(deployment)
				uid := s.get(deployment).GetUID()
				deny(s)
				s.awaitDenial(deployment)
				s.opts.Recreate = true
				s.syncFails(strings.Replace(deployment, "web:1", "web:2", 1), propagate.ReasonForbidden)
				// The server refuses this one before it asks the policy.
				s.syncFails(reselected, propagate.ReasonForbidden)
				assert.Equal(s, uid, s.get(deployment).GetUID())
			})
		})
	}
}

func TestUnchangedInputNeverRecreates(t *testing.T) {
	t.Parallel()
	const claim = "/spec/volumeClaimTemplates/0/spec"
	for name, patch := range map[string]string{
		"a field is added":     `[{"op":"add","path":"` + claim + `/storageClassName","value":"class-777"}]`,
		"a value is rewritten": `[{"op":"replace","path":"` + claim + `/resources/requests/storage","value":"777Gi"}]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inBothModes(t, func(s *scene) {
				s.mutateOnCreation(patch, database, "777")
				s.opts.Recreate = true
				s.sync(database)
				uid := s.get(database).GetUID()
				requireSame := func() {
					// Whether the sync fails is not the point here.
					_, _ = s.dispatcher().Sync(s.Context(), s.load(database), propagate.SyncOptions{})
					require.Equal(s, uid, s.get(database).GetUID())
					require.Nil(s, s.get(database).GetDeletionTimestamp())
				}
				s.patch(database, "[{op: replace, path: /spec/template/spec/containers/0/image, value: drifted}]")
				requireSame()
				s.opts.Tracker = nil
				requireSame()
				s.patch(database, "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'db:1'}]")
				requireSame()
			})
		})
	}
}

func TestRecreateKeepsWhatAnUpdateWould(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		balancer := func(class string) string {
			return "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, loadBalancerClass: " + class + ", ports: [{port: 80}]}}"
		}
		s.sync(stream(deployment, balancer("old")))
		s.patch(deployment, "{metadata: {annotations: {local: note}}, spec: {replicas: 7}}")
		retained := func() []any {
			web, service := s.get(deployment).Object, s.get(balancer("old")).Object
			return []any{at(s.T, web, "/spec/replicas"), at(s.T, web, "/metadata/annotations/local"), at(s.T, service, "/spec/clusterIP"), at(s.T, service, "/spec/ports/0/nodePort")}
		}
		before := retained()

		s.opts.Recreate = true
		next := stream(reselected, balancer("new"))
		assert.Equal(s, []string{"Updated/Recreated", "Updated/Recreated"}, summary(s.sync(next)))
		assert.Equal(s, before, retained())
		s.requireQuiet(next)
		s.sync(strings.Replace(next, "web:1", "web:2", 1))
		assert.Equal(s, before, retained(), "they are still the member's")
	})
}

func TestRecreateSparesWhatIsKeptOrOwnsStorage(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Recreate = true
		s.sync(deployment)
		s.patch(deployment, "{metadata: {annotations: {fedsync.io/keep: 'true'}}}")
		kept := s.syncFails(reselected, propagate.ReasonImmutable)
		assert.ErrorContains(s, &kept, "it is marked fedsync.io/keep")

		crd := strings.Replace(widgetCRD, "size: {type: integer}", "size: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}", 1)
		sized := func(size string) string { return stream(crd, strings.Replace(widget, "size: 1", "size: "+size, 1)) }
		s.sync(sized("1"))
		assert.Equal(s, []string{"Unchanged", "Updated/Recreated"}, summary(s.sync(sized("2"))))
		s.create(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}},
			metadata: {name: data, ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Widget, name: one, uid: %s}]}}`, s.get(sized("2")).GetUID()))
		owner := s.syncFails(sized("3"), propagate.ReasonImmutable)
		assert.ErrorContains(s, &owner, s.expand("would take PersistentVolumeClaim/$NS/data with it"))
	})
}
