package operator_test

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
)

// grant gives a user or a group every right in a namespace of prod.
func (s *scene) grant(namespace, kind, subject string) {
	s.apply(prod, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant, namespace: %s},
		roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: %s, name: %q}]}`, namespace, kind, subject)
}

func (p *process) setMember(config *rest.Config, namespaces ...string) {
	client, err := propagate.NewClient(config)
	require.NoError(p, err)
	require.NoError(p, p.SetMembers([]fleet.Member{{Name: "prod", Labels: map[string]string{"tier": "prod"}, Client: client, Namespaces: namespaces}}))
}

func (p *process) putAs(b fleet.Bundle, format string, args ...any) {
	var err error
	b.Resources, err = federate.Load(p.parse(format, args...), federate.Options{Placement: federate.Everywhere(), Namespace: p.namespace})
	require.NoError(p, err)
	require.NoError(p, p.Put(b))
}

func (p *process) awaitResults(key, want string) (status fleet.Status) {
	p.Helper()
	await(p.scene, "the results of "+key, want, func() string {
		status, _ = p.Status(key)
		var words []string
		for _, result := range status.Results {
			word := "ok"
			if !result.Done() {
				word = string(result.Reason)
			}
			words = append(words, result.Ref.Name+"="+word)
		}
		return strings.Join(words, " ")
	})
	return status
}

const valueIn = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {value: %s}}\n"

func TestATenantHasOnlyItsOwnRights(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	p.dispatch.Adopt = propagate.AdoptAny
	p.restart()
	p.setMember(prod.Config)
	theirs := newScene(t)
	red := fleet.Bundle{Key: "red", Impersonate: propagate.ServiceAccount(p.namespace, "deployer")}
	blue := fleet.Bundle{Key: "blue", Impersonate: propagate.ServiceAccount(theirs.namespace, "deployer")}
	p.grant(p.namespace, "User", red.Impersonate)
	p.grant(theirs.namespace, "User", blue.Impersonate)
	theirs.apply(prod, valueIn, "foreign", "$NS", "theirs")
	p.putAs(blue, valueIn, "blue", theirs.namespace, "one")
	p.awaitResults("blue", "blue=ok")

	own := fmt.Sprintf(valueIn, "red", "$NS", "own")
	greedy := own + "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}\n"
	for _, name := range []string{"blue", "foreign", "new"} {
		greedy += fmt.Sprintf(valueIn, name, theirs.namespace, "stolen")
	}
	red.IncludeObjects = true
	red.Watches = []fleet.Watch{{Ref: federate.Ref{Kind: "ConfigMap", Namespace: theirs.namespace, Name: "blue"}}}
	p.putAs(red, "%s", greedy)
	status := p.awaitResults("red", "red=ok "+p.namespace+"=Forbidden blue=Forbidden foreign=Forbidden new=Forbidden")
	for _, result := range status.Results[1:] {
		assert.Nil(t, result.Object)
	}
	await(p.scene, "the reading to be refused", true, func() bool {
		status, _ = p.Status("red")
		return status.Readings[0].Err != nil
	})
	assert.Nil(t, status.Readings[0].Object)

	p.putAs(blue, valueIn+valueIn, "blue", theirs.namespace, "two", "new", theirs.namespace, "two")
	p.awaitResults("blue", "blue=ok new=ok")
	red.Deleting = true
	p.putAs(red, "%s", greedy)
	await(p.scene, "the deletion", true, func() bool {
		status, _ = p.Status("red")
		return status.Done
	})
	assert.Empty(t, p.values(prod))
	assert.Equal(t, map[string]string{"blue": "two", "foreign": "theirs", "new": "two"}, theirs.values(prod))

	theirs.kubectl(prod, "delete", "rolebinding", "tenant")
	await(p.scene, "the revocation", "", func() string {
		return theirs.kubectl(prod, "get", "rolebindings", "-o", "name")
	})
	blue.Deleting = true
	require.NoError(t, p.Put(blue))
	status = p.awaitResults("blue", "blue=Forbidden new=Forbidden")
	assert.ErrorContains(t, status.Results[0].Err, `get and delete it, or leave it behind by naming "prod" in Deletion.Abandon`)
	blue.Deletion.Abandon = []string{"prod"}
	require.NoError(t, p.Put(blue))
	await(p.scene, "the deletion", true, func() bool {
		status, _ = p.Status("blue")
		return status.Done
	})
}

func TestAHundredTenantsShareTheWatches(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	p.grant(p.namespace, "Group", "system:serviceaccounts:"+p.namespace)
	var mu sync.Mutex
	watches := sets.New[string]()
	var opened atomic.Int32
	p.setMember(prod.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if query := req.URL.Query(); query.Has("watch") {
			opened.Add(1)
			mu.Lock()
			watches.Insert(req.URL.Path + query.Get("fieldSelector") + req.Header.Get("Impersonate-User"))
			mu.Unlock()
		}
		return next.RoundTrip(req)
	}).Config)
	started := time.Now()
	for i := range 100 {
		name := fmt.Sprint("tenant-", i)
		watch := fleet.Watch{Ref: federate.Ref{Kind: "ConfigMap", Namespace: p.namespace, Name: name}}
		p.putAs(fleet.Bundle{Key: name, Impersonate: propagate.ServiceAccount(p.namespace, name), Watches: []fleet.Watch{watch}}, valueIn, name, "$NS", "x")
	}
	await(p.scene, "the copies", 100, func() int { return len(p.values(prod)) })
	p.kubectl(prod, "delete", "configmap", "tenant-7", "--wait=false")
	await(p.scene, "the repair", 100, func() int { return len(p.values(prod)) })
	p.stop()
	assert.Equal(t, []string{"/api/v1/configmaps"}, sets.List(watches))
	assert.LessOrEqual(t, int(opened.Load()), 1+int(time.Since(started)/(29*time.Second)), "it is renewed twice a minute")
}

func TestAMemberThatGrantsTwoNamespaces(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	second := newScene(t)
	for _, namespace := range []string{p.namespace, second.namespace} {
		p.grant(namespace, "User", p.namespace)
	}
	second.kubectl(prod, "auth", "can-i", "get", "configmaps", "--as", p.namespace)
	var refusals, probes atomic.Int32
	limited := prod.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		req.Header.Set("Impersonate-User", p.namespace)
		response, err := next.RoundTrip(req)
		switch {
		case err != nil:
		case response.StatusCode == http.StatusForbidden:
			refusals.Add(1)
		case req.URL.Path == "/apis/authentication.k8s.io/v1" && response.StatusCode == http.StatusOK:
			probes.Add(1)
		}
		return response, err
	})
	p.setMember(limited.Config, p.namespace, second.namespace)
	p.putAs(fleet.Bundle{Key: "shop"}, valueIn+valueIn+valueIn, "a", "$NS", "x", "b", second.namespace, "x", "c", "default", "x")
	p.awaitResults("shop", "a=ok b=ok c=Forbidden")

	// Without a watch, a repair would take a minute.
	second.kubectl(prod, "patch", "configmap", "b", "-p", `{"data":{"value":"drift"}}`)
	second.kubectl(prod, "wait", "configmap", "b", "--for", "jsonpath={.data.value}=x", "--timeout", "30s")
	await(p.scene, "some probes", true, func() bool { return probes.Load() >= 4 })
	assert.Equal(t, fleet.MemberReady, p.Members()[0].State)
	assert.EqualValues(t, 1, refusals.Load(), "only the question which cluster it is")
}

func TestFedctlActsAsAUser(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.grant(s.namespace, "User", s.namespace)
	apply := func(namespace string) (string, error) {
		cmd := exec.CommandContext(t.Context(), servers.WorkTree.Program(t, "fedctl"), "apply", "-f", "-", "--kubeconfig", s.kubeconfig(prod), "--cluster", "prod", "--as", s.namespace)
		cmd.Stdin = strings.NewReader(fmt.Sprintf(valueIn, "a", namespace, "x"))
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	output, err := apply("default")
	require.Error(t, err)
	assert.Contains(t, output, "Forbidden")
	output, err = apply(s.namespace)
	require.NoError(t, err, output)
}
