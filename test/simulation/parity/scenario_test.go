package parity_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/test/fixture"
)

var (
	clusterNames = []string{"canary-1", "canary-2", "eu", "us"}
	objectNames  = []string{"web", "settings", "flags", "routes"}
	placements   = []string{
		"{clusterSelector: {}}",
		"{clusterSelector: {matchLabels: {tier: prod}}}",
		"{clusterSelector: {matchLabels: {tier: prod}}}",
		"{clusterSelector: {matchLabels: {tier: prdo}}}",
		"{clusters: [{name: canary-1}, {name: eu}]}",
		"{clusters: [{name: us}]}",
	}
)

// With waves, this makes the Deployment restart for that ConfigMap.
const readsSettings = "containers: [{name: web, envFrom: [{configMapRef: {name: settings}}]}]"

// scenario is the input and the members' labels, which both drivers share.
type scenario struct {
	*testing.T
	random  *rand.Rand
	objects map[string]*object
	labels  map[string]map[string]string
	waves   []labels.Selector
	pacing  federate.Pacing
	// prunesDespiteFailures is as in SyncOptions.
	prunesDespiteFailures bool
	serial                int
}

// object is a ConfigMap or, if its name is web, a Deployment.
type object struct {
	value, placement    string
	isKept, isSuspended bool
}

func newScenario(t *testing.T, seed uint64) *scenario {
	s := &scenario{T: t, random: rand.New(rand.NewPCG(seed, 0)), objects: map[string]*object{}, labels: map[string]map[string]string{}}
	for _, name := range clusterNames {
		ring, _, _ := strings.Cut(name, "-")
		s.labels[name] = map[string]string{"tier": "prod", "ring": ring}
	}
	for _, name := range objectNames {
		s.objects[name] = &object{value: "first", placement: pick(s, placements[:3]...), isKept: name == "routes"}
	}
	if pick(s, true, true, false) {
		s.waves = []labels.Selector{labels.Set{"ring": "canary"}.AsSelector()}
		s.pacing = pick(s, federate.Pacing{}, federate.Pacing{MaxInFlight: intstr.FromInt32(1)}, federate.Pacing{Soak: 20 * time.Second})
	}
	s.prunesDespiteFailures = pick(s, true, false, false)
	s.Logf("waves %v, pacing %+v, prunes despite failures %t, %v", s.waves, s.pacing, s.prunesDespiteFailures, s.manifest())
	return s
}

func (s *scenario) manifest() (text string) {
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		o := s.objects[name]
		kind := "ConfigMap"
		template := fmt.Sprintf("data: {value: %s}", o.value)
		if name == "web" {
			// The fake has no managed fields, by which a new process would know the server's defaults.
			kind = "Deployment"
			template = fmt.Sprintf("spec: {replicas: 1, revisionHistoryLimit: 10, template: {spec: {nodeName: %s, %s}}}", o.value, readsSettings)
		}
		if o.isKept {
			template += ", metadata: {annotations: {fedsync.io/keep: 'true'}}"
		}
		spec := fmt.Sprintf("template: {%s}, placement: %s", template, o.placement)
		if o.isSuspended {
			spec += ", suspendClusters: [eu]"
		}
		text += fmt.Sprintf("---\n{apiVersion: types.kubefed.io/v1beta1, kind: Federated%s, metadata: {name: %s, namespace: shop}, spec: {%s}}\n", kind, name, spec)
	}
	return text
}

func (s *scenario) resources() []*federate.Resource { return fixture.Resources(s, s.manifest()) }

// edit changes the input.
func (s *scenario) edit() {
	name := pick(s, objectNames...)
	o := s.objects[name]
	s.serial++
	switch how := pick(s, "revise", "revise", "spoil", "place", "place", "drop", "drop", "suspend"); {
	case o == nil:
		s.objects[name] = &object{value: fmt.Sprint("new-", s.serial), placement: pick(s, placements...)}
	case how == "revise", how == "spoil":
		o.value = fmt.Sprint(how, "-", s.serial)
	case how == "place":
		o.placement = pick(s, placements...)
	case how == "suspend":
		o.isSuspended = !o.isSuspended
	case len(s.objects) > 1:
		delete(s.objects, name)
	}
	s.Logf("%s is now %+v", name, s.objects[name])
}

// upset does the same to one cluster of each driver.
func (s *scenario) upset(sides ...clusters) {
	name := pick(s, clusterNames...)
	target := pick(s, objectNames[1:]...)
	how := pick(s, "mistyped tier", "mistyped ring", "down", "refusing", "mended", "mended", "drifted", "lost", "taken")
	// A call learns of a refusal only at that cluster's turn, and a Fleet still knows of an earlier one.
	if s.pacing.MaxInFlight.IntValue() > 0 && (how == "refusing" || how == "taken") {
		how = "mended"
	}
	s.Logf("%s is %s (%s)", name, how, target)
	switch how {
	case "mistyped tier":
		s.labels[name]["tier"] = "typo"
	case "mistyped ring":
		s.labels[name]["ring"] = "typo"
	case "mended":
		s.labels[name]["tier"] = "prod"
		s.labels[name]["ring"], _, _ = strings.Cut(name, "-")
	}
	for _, side := range sides {
		side.upset(s.T, name, how, target)
	}
	if pick(s, true, false) {
		s.edit()
	}
}

func pick[T any](s *scenario, choices ...T) T { return choices[s.random.IntN(len(choices))] }
