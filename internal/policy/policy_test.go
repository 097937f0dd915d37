package policy_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fedsync/fedsync/internal/policy"
)

func object(field, key, value string) map[string]any {
	return map[string]any{"metadata": map[string]any{field: map[string]any{key: value}}}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ field, key, value, want string }{
		{"annotations", "fedsync.io/keep", "true", ""},
		{"annotations", "fedsync.io/keep", "false", ""},
		{"annotations", "fedsync.io/ignore", "true", ""},
		{"annotations", "fedsync.io/name", "x", ""},
		{"annotations", "example.com/keep", "yes", ""},
		{"labels", "fedsync.io/set", "shop", ""},
		{"annotations", "fedsync.io/write", "create", ""},
		{"annotations", "fedsync.io/member-fields", "/spec/replicas,\n/spec/ports/[name=a]/port, /metadata/labels/a~1b,", ""},
		{"annotations", "fedsync.io/write", "Apply", "must be"},
		{"annotations", "fedsync.io/memberfields", "/spec", "did you mean"},
		{"annotations", "fedsync.io/member-fields", "spec.replicas", "spec.replicas"},
		{"annotations", "fedsync.io/member-fields", "/spec/a /spec/b", "put a comma"},
		{"annotations", "fedsync.io/member-fields", "/spec/ports[name=a]/port", "write a list item as /[key=value]"},
		{"annotations", "fedsync.io/member-fields", `/spec/ports/[name="a"]/port`, "without quotes"},
		{"annotations", "fedsync.io/member-fields", "/metadata/labels", "cannot be the member's"},
		{"annotations", "fedsync.io/member-fields", "/metadata/labels/fedsync.io~1owner", "cannot be the member's"},
		{"annotations", "fedsync.io/keep", "yes", `must be "true" or "false"`},
		{"annotations", "fedsync.io/keep", "", `must be "true" or "false"`},
		{"annotations", "fedsync.io/kep", "true", "did you mean"},
		{"annotations", "fedsync.io/Keep", "true", "did you mean"},
		{"annotations", "fedsnyc.io/keep", "true", "did you mean"},
		{"annotations", "fedsync/keep", "true", "did you mean"},
		{"annotations", "fedsync.com/keep", "true", "did you mean"},
		{"labels", "fedsync.io/keep", "true", "write it as the annotation"},
	} {
		err := policy.Check(object(c.field, c.key, c.value))
		if c.want == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.want, c)
		}
	}
}

func TestKeptBy(t *testing.T) {
	for _, c := range []struct {
		field, key, value         string
		fromDeletion, fromPruning bool
	}{
		{"annotations", "fedsync.io/keep", "true", true, true},
		{"annotations", "fedsync.io/keep", "yes", true, true},
		{"labels", "fedsync.io/keep", "true", true, true},
		{"annotations", "fedsync.io/keep", "false", false, false},
		{"annotations", "helm.sh/resource-policy", "keep", true, true},
		{"annotations", "helm.sh/resource-policy", "delete", false, false},
		{"annotations", "argocd.argoproj.io/sync-options", "Replace=true, Prune=false", false, true},
		{"annotations", "argocd.argoproj.io/sync-options", "PruneLast=false", false, false},
		{"annotations", "kustomize.toolkit.fluxcd.io/prune", "disabled", true, true},
		{"labels", "kustomize.toolkit.fluxcd.io/prune", "Disabled", true, true},
		{"annotations", "argocd.argoproj.io/sync-options", "Delete=false", true, false},
		{"annotations", "argocd.argoproj.io/sync-options", "Prune=confirm,Delete=confirm", true, true},
		{"annotations", "kustomize.toolkit.fluxcd.io/reconcile", "disabled", true, true},
		{"annotations", "kustomize.toolkit.fluxcd.io/ssa", "Ignore", true, true},
		{"annotations", "kustomize.toolkit.fluxcd.io/ssa", "Merge", false, false},
		{"labels", "kustomize.toolkit.fluxcd.io/prune", "enabled", false, false},
	} {
		obj := object(c.field, c.key, c.value)
		assert.Equal(t, c.fromDeletion, policy.KeptBy(obj, policy.Deletion) != "", c)
		assert.Equal(t, c.fromPruning, policy.KeptBy(obj, policy.Pruning) != "", c)
	}
}

func TestMemberFieldsCannotNameAnItemByAWord(t *testing.T) {
	obj := object("annotations", "fedsync.io/member-fields", "/spec/ports/*/hosts/web/name")
	obj["spec"] = map[string]any{"ports": []any{map[string]any{"hosts": []any{}}}}
	assert.ErrorContains(t, policy.Check(obj), `"web" falls on a list`)
}

func TestKeysOnAFederatedObjectAreMisplaced(t *testing.T) {
	for _, field := range []string{"annotations", "labels"} {
		assert.ErrorContains(t, policy.Misplaced(object(field, "fedsync.io/kep", "true")), "put fedsync.io/keep under spec.template", field)
		assert.NoError(t, policy.Misplaced(object(field, "fedsync.io/name", "x")), field)
	}
}

func TestMeantToBeKept(t *testing.T) {
	for name, c := range map[string]struct {
		field, key, value string
		want              bool
	}{
		"a misspelt annotation":  {"annotations", "fedsync.io/kep", "true", true},
		"a misspelt label":       {"labels", "fedsync/keep", "yes", true},
		"Helm's annotation":      {"annotations", "helm.sh/resource-policy", "keep", true},
		"a misspelt key, false":  {"annotations", "fedsync.io/kep", "false", false},
		"another project's keep": {"annotations", "example.com/keep", "true", false},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, c.want, policy.MeantToBeKept(object(c.field, c.key, c.value))) })
	}
}

func TestProtects(t *testing.T) {
	for key, want := range map[string]bool{
		"fedsync.io/keep": true, "fedsync.io/ignore": true, "helm.sh/resource-policy": true,
		"fedsync.io/write": false, "meta.helm.sh/release-name": false,
	} {
		assert.Equal(t, want, policy.Protects(key), key)
	}
}

func TestWriteModeIsReadFromTheAnnotationOnly(t *testing.T) {
	assert.Equal(t, policy.Apply, policy.WriteMode(object("annotations", "fedsync.io/write", "apply")))
	assert.Empty(t, policy.WriteMode(object("labels", "fedsync.io/write", "apply")))
}

func TestCheckRefusesBadRulesAndNames(t *testing.T) {
	for key, values := range map[string][]string{
		policy.HealthyWhen: {"", "Ready", "condition=", "condition=Ready=", "jsonpath=.status.phase=", "jsonpath=.status[=Up", "jsonpath={.status[}=Up", "jsonpath={.a}==Up", "jsonpath={.a}="},
		policy.After:       {"", "migrate", "Job/a Job/b", "Job/a\nJob/b", "batch/v1/Job/migrate", "Job/a,,Job/b"},
	} {
		for _, value := range values {
			obj := map[string]any{"metadata": map[string]any{"annotations": map[string]any{key: value}}}
			assert.ErrorContains(t, policy.Check(obj), key, "%q", value)
		}
	}
}
