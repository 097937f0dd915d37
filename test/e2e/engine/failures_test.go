package engine_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
)

func TestMissingDependency(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		failure := s.syncFails(pod, propagate.ReasonMissingDependency)
		assert.Equal(s, federate.Ref{Kind: "ServiceAccount", Namespace: s.namespace, Name: "robot"}, failure.Missing)
		assert.True(s, failure.Reason.Retryable())
		assert.True(s, apierrors.IsForbidden(&failure))
		assert.ErrorContains(s, &failure, s.expand("m1: Pod/$NS/worker: needs ServiceAccount/$NS/robot"))

		assert.Equal(s, []string{"Created", "Created"}, summary(s.sync(stream(pod, account))))

		other := strings.Replace(pod, "worker", "other", 1)
		for manifest, missing := range map[string]string{
			other + "  priorityClassName: absent\n":                                                  "PriorityClass.scheduling.k8s.io/absent",
			other + "  runtimeClassName: absent\n":                                                   "RuntimeClass.node.k8s.io/absent",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: absent, namespace: absent}}":         "Namespace/absent",
			"{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: absent}, data: null}": "Namespace/absent",
		} {
			assert.Equal(s, missing, s.syncFails(manifest, propagate.ReasonMissingDependency).Missing.String())
		}
	})
}

func TestDependenciesAreBroughtAlong(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.servers = members[:2]
		source := members[2]
		s.createIn(source, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: pull}, {name: absent}]}")
		s.createIn(source, "{apiVersion: v1, kind: Secret, metadata: {name: pull}, stringData: {a: b}}")
		resources := s.loadPlaced(federate.OnClusters("m1"), pod)
		further, err := s.dispatcher().Dependencies(s.Context(), source.Client, resources, propagate.DependencyOptions{})
		require.NoError(s, err)

		report := s.syncWith(append(resources, further...), propagate.SyncOptions{})
		assert.Equal(s, map[string]int{"m1 Created": 3, "m1 Unchanged/Shared": 1, "m2 Skipped/NotSelected": 4}, tally(report))
	})
}

func TestMisplacedField(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		failure := s.syncFails(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: $NS}
spec:
  priorityLevelConfiguration: {name: workload-low}
  rules:
  - subjects: [{kind: ServiceAccount, name: robot}]
    nonResourceRules: [{verbs: [get], nonResourceURLs: [/healthz]}]
`, propagate.ReasonUnknownField)
		assert.Equal(s, []string{"spec.rules[0].subjects[0].name"}, failure.Fields)
		assert.False(s, failure.Reason.Retryable())
	})
}

func TestUnknownFieldsCanBeAllowed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.opts.AllowUnknownFields = true
	manifest := deployment + "  surplus: 1\n"
	s.sync(manifest)
	s.requireQuiet(manifest)
}

func TestImmutableField(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.set = "batch"
		s.sync(job)
		original := s.get(job)
		changed := strings.Replace(job, "run:1", "run:2", 1)
		assert.Contains(s, s.syncFails(changed, propagate.ReasonImmutable).Fields, "spec.template")
		s.opts.Recreate = true
		s.syncFails(strings.Replace(changed, "Never", "Nevr", 1), propagate.ReasonInvalid)
		plan, err := s.dispatcher().Plan(s.Context(), s.load(changed), propagate.PlanOptions{SyncOptions: propagate.SyncOptions{Set: s.set}, DryRun: true})
		require.NoError(s, err)
		assert.Equal(s, []string{"Updated/Recreated"}, summary(plan))
		require.Equal(s, original.GetResourceVersion(), s.get(job).GetResourceVersion())
		assert.Equal(s, []string{"Updated/Recreated"}, summary(s.sync(changed)))
		assert.NotEqual(s, original.GetUID(), s.get(job).GetUID())
		assert.Equal(s, "batch", s.get(job).GetLabels()["fedsync.io/set"])
		assert.Equal(s, "run:2", at(s.T, s.get(job).Object, "/spec/template/spec/containers/0/image"))
		s.requireQuiet(changed)
	})
}

func TestRecreateSparesClaims(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.opts.Recreate = true
		claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
		s.sync(claim)
		s.syncFails(strings.Replace(claim, "Once", "Many", 1), propagate.ReasonImmutable)
		assert.Nil(s, s.get(claim).GetDeletionTimestamp())
	})
}

func TestCRDWithTakenNames(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.sync(widgetCRD)
	s.syncFails(strings.ReplaceAll(widgetCRD, "widgets", "others"), propagate.ReasonNotEstablished)
}

func TestCRDAndObjectGainAFieldTogether(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(stream(widget, widgetCRD))
		grown := stream(strings.Replace(widget, "size", "depth", 1), strings.Replace(widgetCRD, "size", "depth", 1))
		plan, err := s.dispatcher().Plan(s.Context(), s.load(grown), propagate.PlanOptions{DryRun: true})
		require.NoError(s, err)
		assert.True(s, plan.Results[0].Unverified)
		assert.Equal(s, []string{"Updated", "Updated"}, summary(s.sync(grown)))
	})
}

func TestPlan(t *testing.T) {
	t.Parallel()
	inBothModes(t, func(s *scene) {
		s.sync(stream(deployment, configMap))
		s.opts.Tracker = nil
		resources := s.load(stream(
			strings.Replace(deployment, "web:1", "web:2", 1), configMap, account, widgetCRD, widget, pod,
			"{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: inside, namespace: $NS-new}}",
		))
		s.writes()
		plan, err := s.dispatcher().Plan(s.Context(), resources, propagate.PlanOptions{DryRun: true})
		require.NoError(s, err)
		assert.Empty(s, s.writes())

		assert.Equal(s, []string{"Updated", "Unchanged", "Created", "Created", "Created", "Created", "Created", "Created"}, summary(plan))
		assert.Equal(s, []propagate.Change{{Path: "/spec/template/spec/containers/0/image", Old: "web:1", New: "web:2"}}, plan.Results[0].Diff.Changes)
		var unverified []string
		for _, result := range plan.Results {
			if result.Unverified {
				unverified = append(unverified, result.Ref.Name)
			}
		}
		assert.Equal(s, []string{"one", "worker", "inside"}, unverified)

		_, err = s.dispatcher().Plan(s.Context(), s.load(pod), propagate.PlanOptions{DryRun: true})
		assert.ErrorContains(s, err, "needs ServiceAccount", "a dependency that is not in the plan is really missing")
	})
}

// everything returns all the text that can be got out of an error and those it wraps.
func everything(err error) string {
	text := fmt.Sprintf("%v %+v %#v", err, err, err)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		details, _ := json.Marshal(status.ErrStatus)
		text += string(details)
	}
	if many, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range many.Unwrap() {
			text += everything(inner)
		}
	} else if inner := errors.Unwrap(err); inner != nil {
		text += everything(inner)
	}
	return text
}

func TestSecretValuesNeverShow(t *testing.T) {
	t.Parallel()
	const old, updated = "hunter2-old", "hunter2-new"
	secret := func(value, more string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + value + "}" + more + "}"
	}
	inBothModes(t, func(s *scene) {
		var shown strings.Builder
		s.opts.Adopt = propagate.AdoptUnowned
		s.opts.Logger = funcr.New(func(_, line string) { shown.WriteString(line) }, funcr.Options{Verbosity: 9})
		show := func(report propagate.Report, err error) {
			encoded, marshalErr := json.Marshal(report)
			require.NoError(s, marshalErr)
			fmt.Fprintf(&shown, "%s %v %+v", encoded, report, report)
			for _, result := range report.Results {
				fmt.Fprintf(&shown, "%+v", result.Diff)
			}
			if err != nil {
				shown.WriteString(everything(err))
			}
		}
		s.create("{apiVersion: v1, kind: Secret, stringData: {password: " + old + "}, metadata: {name: login, annotations: {kubectl.kubernetes.io/last-applied-configuration: " + old + "}}}")
		for _, dryRun := range []bool{false, true} {
			show(s.dispatcher().Plan(s.Context(), s.load(secret(updated, "")), propagate.PlanOptions{DryRun: dryRun}))
		}
		assert.Contains(s, shown.String(), "(hidden, after)")
		show(s.sync(secret(updated, "")), nil)
		assert.NotContains(s, s.get(secret(old, "")).GetAnnotations(), "kubectl.kubernetes.io/last-applied-configuration")

		// A policy that echoes the object, as a careless webhook would. Such policies came with 1.30.
		if !members[0].IsBefore(s, 30) {
			s.create(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [secrets], resourceNames: [echoed]}]}
  validations: [{expression: "false", messageExpression: "'got ' + string(object.data.password)"}]
`)
			s.create("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}")
			echoed := s.load(strings.Replace(secret(updated, ""), "login", "echoed", 1))
			eventually(s.T, func(c *assert.CollectT) {
				report, err := s.dispatcher().Plan(s.Context(), echoed, propagate.PlanOptions{DryRun: true})
				show(report, err)
				assert.Error(c, err)
			})
		}
		for _, more := range []string{", type: kubernetes.io/tls", ", immutable: " + updated, ", type: [" + updated + "]", ", surplus: " + updated} {
			report, err := s.dispatcher().Sync(s.Context(), s.load(secret(updated, more)), propagate.SyncOptions{})
			require.Error(s, err, more)
			assert.False(s, report.Results[0].Reason.Retryable(), "%v", err)
			show(report, err)
		}
		for _, value := range []string{old, updated} {
			assert.NotContains(s, shown.String(), value)
			assert.NotContains(s, shown.String(), base64.StdEncoding.EncodeToString([]byte(value)))
		}
	})
}
