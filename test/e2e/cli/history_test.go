package cli_test

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

func TestRollbackNeedsNoManifests(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]string{"replace": "", "apply": " --server-side"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := newShell(t, hub, eu, us)
			sh.installHub()
			set := " --set $NS --hub hub --hub-namespace $NS --cluster eu --cluster us" + mode
			apply := "fedctl apply -f - -o json --prune --author ci" + set
			assert.Contains(t, sh.run(2, "", "fedctl history"+set).stderr, "has no history")
			sh.run(0, shopAt(1), apply+" --history")
			sh.becomeHealthy(eu, "web:1")
			sh.becomeHealthy(us, "web:1")
			before := map[*fleet.Server]map[string]any{eu: sh.shopContent(eu), us: sh.shopContent(us)}

			sh.run(0, shopAt(2), apply)
			traffic := sh.watch()
			sh.run(0, shopAt(2), apply)
			sh.assertNoWrites(traffic)
			listed := sh.run(0, "", "fedctl history"+set)
			assert.Regexp(t, `(?m)^1 .* ci +Succeeded\n2 .* ci +Started +eu,us$`, listed.stdout)

			assert.Contains(t, sh.run(2, "", "fedctl rollback --to 9"+set).stderr, "the history has 1, 2")
			back := sh.run(0, "", "fedctl rollback -o json"+set)
			assert.Equal(t, counts{"Updated": 4, "Created": 1, "Deleted/Pruned": 1}, back.tally("eu"))
			for server, content := range before {
				assert.Equal(t, content, sh.shopContent(server), server.Name)
				assert.Equal(t, []string{"only-1", "settings"}, sh.names(server, configs))
			}
			everything := sh.run(0, "", "fedctl history -o yaml"+set).stdout + listed.stdout + back.stdout + back.stderr +
				sh.run(0, "", "kubectl --context hub -n $NS get propagatedversions -o yaml").stdout
			assert.NotRegexp(t, "hunter|aHVudGVy", everything)

			sh.run(0, "", "fedctl delete --prune"+strings.TrimSuffix(set, mode))
			assert.Empty(t, sh.names(hub, secrets))
		})
	}
}

// pausedAtDeployment returns a server that holds the first write of a Deployment until resume is called.
func pausedAtDeployment(server *fleet.Server) (_ *fleet.Server, reached <-chan struct{}, resume func()) {
	arrived := make(chan struct{})
	resumed := make(chan struct{})
	var first atomic.Bool
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		response, err := next.RoundTrip(req)
		if req.Method != http.MethodGet && strings.Contains(req.URL.Path, "/deployments") && !first.Swap(true) {
			close(arrived)
			<-resumed
		}
		return response, err
	}), arrived, sync.OnceFunc(func() { close(resumed) })
}

const applyWholeSet = "fedctl apply -f - -o json --set $NS --prune --cluster eu --cluster us"

func TestTwoRunsOfOneSetTakeTurns(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	sh.run(0, shopAt(1), applyWholeSet)
	slow, reached, resume := pausedAtDeployment(eu)
	defer resume()
	sh.use(slow.Proxy(sh), us)
	first := sh.start(shopAt(2), applyWholeSet)
	<-reached
	second := sh.start(shopAt(3), "fedctl apply -f - -o json --set $NS --prune --cluster us --cluster eu")
	second.awaitStderr("waiting for another run")
	resume()
	first.exits(0)
	second.exits(0)
	for _, server := range []*fleet.Server{eu, us} {
		assert.Equal(t, []string{"only-3", "settings"}, sh.names(server, configs))
		assert.Equal(t, "v3", sh.field(server, configs, "settings", "data", "key"))
	}
}

func TestAKilledRunsLockExpires(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu, us)
	slow, reached, resume := pausedAtDeployment(eu)
	defer resume()
	sh.use(slow.Proxy(sh), us)
	killed := sh.start(shopAt(1), applyWholeSet)
	<-reached
	require.NoError(t, killed.cmd.Process.Kill())
	killed.exits(-1)
	assert.Contains(t, sh.run(0, shopAt(2), applyWholeSet).stderr, "waiting for another run")
	assert.Equal(t, []string{"only-2", "settings"}, sh.names(eu, configs))
}

func TestARunWithoutALeaseChecksItsWritesBeforeItPrunes(t *testing.T) {
	t.Parallel()
	sh := newShell(t, eu)
	const apply = "fedctl apply -f - -o json --set $NS --prune --cluster eu"
	noLeases := eu.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.Contains(req.URL.Path, "/namespaces/default/leases") {
			req.Header.Set("Impersonate-User", "nobody")
		}
		return next.RoundTrip(req)
	})
	sh.use(noLeases.Proxy(sh))
	assert.Contains(t, sh.run(0, shopAt(1), apply).stderr, "eu gives no Lease")

	slow, reached, resume := pausedAtDeployment(noLeases)
	defer resume()
	sh.use(slow.Proxy(sh))
	first := sh.start(shopAt(2), apply)
	<-reached
	sh.run(0, shopAt(3), apply)
	resume()
	assert.Contains(t, first.exits(2).stderr, "has changed since this run wrote it")
	assert.Equal(t, []string{"only-3", "settings"}, sh.names(eu, configs))
}
