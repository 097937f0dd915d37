package operator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
	servers "github.com/fedsync/fedsync/test/e2e/fleet"
)

var errKilled = errors.New("the process is dead")

// process is a Fleet, and the states that outlive it.
type process struct {
	*scene
	*fleet.Fleet
	dispatch propagate.Options
	stop     func()
	// bundles are the latest that were put.
	bundles   map[string]fleet.Bundle
	revisions int
	// isDead makes saves fail.
	isDead atomic.Bool
	states sync.Map
}

func newProcess(t *testing.T) *process {
	p := &process{scene: newScene(t), bundles: map[string]fleet.Bundle{}, stop: func() {}}
	p.dispatch.Owner = p.namespace
	t.Cleanup(func() { p.stop() })
	p.restart()
	return p
}

// restart starts a new Fleet, and puts the bundles again. It has no members yet.
func (p *process) restart() {
	p.stop()
	p.isDead.Store(false)
	f, err := fleet.New(fleet.Options{Dispatch: p.dispatch, ProbeInterval: time.Second, Save: func(_ context.Context, key, state string) error {
		if p.isDead.Load() {
			return errKilled
		}
		p.states.Store(key, state)
		return nil
	}})
	require.NoError(p, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- f.Start(ctx) }()
	p.Fleet, p.stop = f, sync.OnceFunc(func() {
		cancel()
		require.NoError(p, <-ended)
	})
	for _, b := range p.bundles {
		p.putAgain(b)
	}
}

func (p *process) putAgain(b fleet.Bundle) {
	p.bundles[b.Key] = b
	if state, saved := p.states.Load(b.Key); saved {
		b.State = state.(string)
	}
	require.NoError(p, p.Put(b))
}

// put places a manifest's objects on the clusters of tier prod.
func (p *process) put(b fleet.Bundle, format string, args ...any) {
	onProd := federate.Matching(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "prod"}})
	resources, err := federate.Load(p.parse(format, args...), federate.Options{Placement: onProd, Namespace: p.namespace})
	require.NoError(p, err)
	p.revisions++
	b.Revision, b.Resources = fmt.Sprint(p.revisions), resources
	p.putAgain(b)
}

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}"

func member(server *servers.Server, tier string) fleet.Member {
	return fleet.Member{Name: server.Name, Labels: map[string]string{"tier": tier, "ring": server.Name}, Client: server.Client}
}

func (p *process) setMembers(members ...fleet.Member) { require.NoError(p, p.SetMembers(members)) }

func (p *process) isDone(key string) bool {
	status, _ := p.Status(key)
	return status.Done
}

func (p *process) awaitDone() {
	p.Helper()
	for key := range p.bundles {
		await(p.scene, key+" to be done", true, func() bool { return p.isDone(key) })
	}
}

// awaitReasons waits until a bundle's results have these reasons, and nothing is pending.
func (p *process) awaitReasons(key string, want ...propagate.Reason) {
	p.Helper()
	await(p.scene, "the results of "+key, want, func() (reasons []propagate.Reason) {
		status, _ := p.Status(key)
		for _, result := range status.Results {
			reasons = append(reasons, result.Reason)
		}
		return reasons
	})
}

func (p *process) awaitState(want fleet.MemberState) {
	p.Helper()
	await(p.scene, "the first member's state", want, func() fleet.MemberState { return p.Members()[0].State })
}

func TestMistypedLabelRemovesNothingUntilConfirmed(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	for i := range 60 {
		p.put(fleet.Bundle{Key: fmt.Sprint(i)}, configMap, fmt.Sprint("item-", i), "a")
	}
	p.setMembers(member(prod, "prod"))
	p.awaitDone()
	for range 2 {
		p.setMembers(member(prod, "prdo"))
		await(p.scene, "the hold", 60, func() int { return p.Members()[0].UnconfirmedRemovals })
		p.restart()
	}
	p.setMembers(member(prod, "prdo"))
	p.awaitReasons("0", propagate.ReasonRemovalLimit)
	assert.Len(t, p.values(prod), 60)

	await(p.scene, "the confirmation", true, func() bool { return p.ConfirmRemovals("prod") })
	p.awaitDone()
	assert.Empty(t, p.values(prod))
}

func TestCanaryWhoseCredentialsBreakKeepsItsGateShut(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	var isRevoked atomic.Bool
	rollout := fleet.Bundle{Key: "shop", Waves: []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}}
	p.setMembers(member(refusing(canary, &isRevoked, new(atomic.Int32)), "prod"), member(prod, "prod"))
	p.put(rollout, configMap, "settings", "a")
	p.awaitDone()

	isRevoked.Store(true)
	p.put(rollout, configMap, "settings", "b")
	p.awaitReasons("shop", propagate.ReasonForbidden, propagate.ReasonWaveWaiting)
	assert.Equal(t, "a", p.values(prod)["settings"])
	isRevoked.Store(false)
	p.awaitDone()
	assert.Equal(t, "b", p.values(prod)["settings"])
}

func TestDeletionWaitsForTheMembersButNotForOneThatWasDownAllAlong(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	relay, err := servers.NewRelay(canary)
	require.NoError(t, err)
	defer relay.Close()
	relay.Freeze()
	members := []fleet.Member{member(relay.Server, "prod"), member(prod, "prod")}
	p.setMembers(members...)
	p.put(fleet.Bundle{Key: "shop"}, configMap, "settings", "a")
	await(p.scene, "the copy", 1, func() int { return len(p.values(prod)) })

	p.bundles["shop"] = fleet.Bundle{Key: "shop", Deleting: true}
	p.restart()
	assert.False(t, p.isDone("shop"))
	p.setMembers(members...)
	p.awaitDone()
	assert.Empty(t, p.values(prod))
}

func TestAnAddressThatLeadsToAnEmptyClusterIsFilled(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	other, err := rest.TransportFor(canary.Config)
	require.NoError(t, err)
	address, err := url.Parse(canary.Config.Host)
	require.NoError(t, err)
	var hasMoved atomic.Bool
	// The old watches stay open and silent, so only the probe can tell.
	p.setMembers(member(prod.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		if !hasMoved.Load() {
			return next.RoundTrip(req)
		}
		req = req.Clone(req.Context())
		req.URL.Host, req.Host = address.Host, ""
		return other.RoundTrip(req)
	}), "prod"))
	p.put(fleet.Bundle{Key: "shop"}, configMap, "settings", "a")
	p.awaitDone()
	hasMoved.Store(true)
	await(p.scene, "the new cluster to be filled", "a", func() string { return p.values(canary)["settings"] })
}

// counting returns a server whose requests are counted, but for the probes and the renewals of watches.
func counting(server *servers.Server, requests *atomic.Int32) *servers.Server {
	return server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		query := req.URL.Query()
		if !strings.HasSuffix(req.URL.Path, "/kube-system") && !query.Has("fieldSelector") && !query.Has("watch") {
			requests.Add(1)
		}
		return next.RoundTrip(req)
	})
}

func TestWhatDriftAndNewCredentialsCost(t *testing.T) {
	t.Parallel()
	p := newProcess(t)
	relay, err := servers.NewRelay(canary)
	require.NoError(t, err)
	defer relay.Close()
	var inCanary, inProd atomic.Int32
	first, second := member(counting(relay.Server, &inCanary), "prod"), member(counting(prod, &inProd), "prod")
	p.setMembers(first, second)
	p.put(fleet.Bundle{Key: "shop", Waves: []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}}, configMap+"\n---\n"+configMap, "settings", "a", "other", "a")
	p.awaitDone()
	drift := func(server *servers.Server) {
		p.kubectl(server, "patch", "configmap", "settings", "-p", `{"data":{"value":"drifted"}}`)
		await(p.scene, "the repair", "a", func() string { return p.values(server)["settings"] })
	}

	inCanary.Store(0)
	inProd.Store(0)
	drift(canary)
	second = member(counting(prod, &inProd), "prod")
	second.Labels["owner"] = "someone"
	p.setMembers(first, second)
	drift(prod)
	assert.EqualValues(t, 2, inCanary.Load(), "its own repair, and nothing for the other's token and label")

	relay.Cut()
	p.awaitState(fleet.MemberUnreachable)
	relay.Restore()
	drift(canary)
}

// It is not parallel, since it looks at all goroutines.
func TestKilledAtRandomMoments(t *testing.T) {
	const manifest = configMap + `
---
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s}, stringData: {value: %[2]q}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:%[2]s"}]}}}}`
	for _, serverSide := range []bool{false, true} {
		p, seed := newProcess(t), rand.Uint64()
		t.Logf("seed %d", seed)
		p.dispatch.ServerSideApply = serverSide
		random := rand.New(rand.NewPCG(seed, 0))
		var fuse, writes atomic.Int32
		mortal := func(server *servers.Server) fleet.Member {
			return member(server.Intercept(func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				if p.isDead.Load() {
					return nil, errKilled
				}
				if req.Method != http.MethodGet {
					writes.Add(1)
					// The last write lands, and nobody hears of it.
					defer p.isDead.CompareAndSwap(false, fuse.Add(-1) == 0)
				}
				return next.RoundTrip(req)
			}), "prod")
		}
		members, want := []fleet.Member{mortal(canary), mortal(prod)}, map[string]string{"bystander": "a"}
		p.restart()
		p.put(fleet.Bundle{Key: "bystander"}, manifest, "bystander", "a")
		p.setMembers(members...)
		p.awaitDone()
		uids := func() string {
			return p.kubectl(prod, "get", "cm/bystander", "deploy/bystander", "-o", "jsonpath={..uid}")
		}
		before := uids()

		for round := range 8 {
			p.restart()
			for _, key := range []string{"a", "b", "c"} {
				maps.DeleteFunc(want, func(name, _ string) bool { return strings.HasPrefix(name, key+"-") })
				if key != "a" && random.IntN(3) == 0 {
					p.putAgain(fleet.Bundle{Key: key, Deleting: true})
					continue
				}
				name := fmt.Sprint(key, "-", random.IntN(3))
				want[name] = fmt.Sprint(round)
				p.put(fleet.Bundle{Key: key}, manifest, name, want[name])
			}
			// Bundle a alone needs six writes.
			fuse.Store(1 + random.Int32N(6))
			p.setMembers(members...)
			await(p.scene, "the kill", true, p.isDead.Load)
		}
		for range 2 {
			p.restart()
			writes.Store(0)
			p.setMembers(members...)
			p.awaitDone()
		}
		assert.Zero(t, writes.Load(), "the second restart found all converged")
		for _, server := range []*servers.Server{canary, prod} {
			assert.Equal(t, want, p.values(server))
			assert.Len(t, strings.Fields(p.kubectl(server, "get", "secrets,deployments", "-o", "name")), 2*len(want))
		}
		assert.Equal(t, before, uids())

		p.stop()
		stacks := make([]byte, 1<<22)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.NotRegexp(c, `fedsync/(propagate|internal)/|util/workqueue`, string(stacks[:runtime.Stack(stacks, true)]))
		}, 5*time.Second, 50*time.Millisecond)
	}
}
