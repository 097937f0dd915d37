package federate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const onlyEU = "placement: {clusters: [{name: eu}]}"

func TestPoliciesSelectObjects(t *testing.T) {
	objects := webPod("labels: {app: web}", "nginx") + plainSettings("namespace: shop", "") +
		"---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: it}}\n" +
		"---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedSecret, metadata: {name: it}, spec: {template: {}}}\n"
	for selectors, want := range map[string]string{
		"":                        "[Pod ConfigMap ClusterRole Secret]",
		`objects: [{group: ""}],`: "[Pod ConfigMap Secret]",
		"objects: [{kind: Secret}, {name: web}],":                "[Pod Secret]",
		"objects: [{name: it, namespace: shop}],":                "[ConfigMap]",
		"objects: [{labelSelector: {matchLabels: {app: web}}}],": "[Pod]",
	} {
		var placed []string
		for _, resource := range fixture.Resources(t, objects+fleetPolicy("p", selectors+onlyEU)) {
			if resource.Target(us).Decision == federate.Remove {
				placed = append(placed, resource.Ref().Kind)
			}
		}
		assert.Equal(t, want, fmt.Sprint(placed), selectors)
	}
}

func TestAnObjectsOwnPlacementBeatsAnyPolicy(t *testing.T) {
	resource := fixture.Resources(t, federatedSettings("", "placement: {clusterSelector: {}}")+fleetPolicy("a", onlyEU)+fleetPolicy("b", onlyEU))[0]
	assert.Equal(t, federate.Place, resource.Target(us).Decision)

	opts := federate.Options{Placement: federate.Everywhere(), Policies: []federate.Policy{
		{Name: "eu", Placement: federate.OnClusters("eu")},
		{Name: "others", Placement: federate.OnClusters(), Objects: []federate.ObjectSelector{{Kind: "Secret"}}},
	}}
	for want, own := range map[federate.Decision]federate.Placement{federate.Remove: {}, federate.Place: federate.OnClusters("us")} {
		resource, err := federate.New(fixture.Object(t, plainSettings("", "")), federate.Spec{Placement: own}, opts)
		require.NoError(t, err)
		assert.Equal(t, want, resource.Target(us).Decision)
	}
	_, err := federate.Load(fixture.Objects(t, plainSettings("", "")), opts)
	assert.EqualError(t, err, `FleetPolicy "others": spec.objects selects no object in the input`)
}

func TestPoliciesApplyByNameBeforeOwnOverridesAndAreExplained(t *testing.T) {
	appendTo := func(value string) string {
		return overrideAll(`clusterOverrides: [{op: add, path: /list/-, value: {name: "` + value + `"}}]`)
	}
	resource := fixture.Resources(t, fleetPolicy("b", appendTo("b"))+
		federatedSettings("", `template: {list: [], data: {a: "${cluster.name}"}, metadata: {`+optIn+`}}, `+appendTo("own"))+fleetPolicy("a", appendTo("a")))[0]
	assert.Equal(t, "[map[name:a] map[name:b] map[name:own]]", fmt.Sprint(tree.List(render(t, resource, eu).Object, "list")))
	edits, err := resource.Explain(eu)
	require.NoError(t, err)
	assert.Equal(t, []federate.Edit{
		{Path: "/list/[name=a]", By: `FleetPolicy "a": overrides[0].clusterOverrides[0]`},
		{Path: "/list/[name=b]", By: `FleetPolicy "b": overrides[0].clusterOverrides[0]`},
		{Path: "/list/[name=own]", By: "overrides[0].clusterOverrides[0]"},
		{Path: "/data/a", By: "variables"},
	}, edits)
}

func TestBadPoliciesAreRefused(t *testing.T) {
	for policies, want := range map[string]string{
		fleetPolicy("p", "objects: [{kind: Deploymnet}], "+onlyEU):                                                          "FleetPolicy.fedsync.io/p: spec.objects selects no object",
		fleetPolicy("p", "objects: [], "+onlyEU):                                                                            "selects no object",
		fleetPolicy("p", "objects: null, "+onlyEU):                                                                          "spec.objects is empty",
		fleetPolicy("p", "objects: [null], "+onlyEU):                                                                        "spec.objects[0] is empty",
		fleetPolicy("p", "objects: [{kinds: Pod}], "+onlyEU):                                                                `unknown field "spec.objects[0].kinds"`,
		fleetPolicy("p", "objects: [{labelSelector: {matchLabels: {a: '!'}}}], "+onlyEU):                                    "objects[0].labelSelector",
		fleetPolicy("p", "objects: [{}], "+onlyEU):                                                                          "spec.objects[0] is empty",
		fleetPolicy("p", "objects: [{kind: Pod, name: }], "+onlyEU):                                                         "spec.objects[0].name is empty",
		fleetPolicy("p", "objects: [{kind: ''}], "+onlyEU):                                                                  "spec.objects[0].kind is empty",
		fleetPolicy("p", overrideAll("clusterOverrides: [{path: /a}]")):                                                     "clusterOverrides[0] has no value",
		fleetPolicy("p", "placement: {}"):                                                                                   "needs clusters or a clusterSelector",
		fleetPolicy("p", ""):                                                                                                "needs a placement or overrides",
		fleetPolicy("p", "overrides: [{"+toMirror+"}]"):                                                                     "overrides[0]: needs either clusterName or clusterSelector",
		fleetPolicy("p", overrideAll("images: [{registries: hunter2}]")):                                                    `unknown field "spec.overrides[0].images[0].registries"`,
		fleetPolicy("p", overrideAll("images: [{match: nginx}]")):                                                           "images[0]: needs a registry",
		fleetPolicy("p", overrideAll("images: [{tag: 1.20}]")):                                                              "tag has the wrong type",
		fleetPolicy("p", overrideAll("images: [{registry: hunter2}]")):                                                      "the registry is not valid",
		fleetPolicy("p", overrideAll("images: [{tag: a, match: '['}]")):                                                     "not a valid glob",
		fleetPolicy("p", overrideAll("images: [{tag: a, path: spec}]")):                                                     "must start with a slash",
		fleetPolicy("p", overrideAll("images: [{tag: '${cluster.hunter2}'}]")):                                              "a variable must be",
		fleetPolicy("p", overrideAll("clusterOverrides: [{path: /metadata/annotations/fedsync.io~1keep, value: hunter2}]")): `FleetPolicy "p": overrides[0]: annotation`,
		fleetPolicy("p", onlyEU) + fleetPolicy("p", overrideAll(toMirror)):                                                  "another policy has the same name",
		fleetPolicy("a", onlyEU) + fleetPolicy("b", onlyEU):                                                                 `FleetPolicy "a" and FleetPolicy "b" both place it`,
		"---\n{apiVersion: fedsync.io/v1, kind: FleetPolicy, metadata: {name: p}}":                                          "must be fedsync.io/v1alpha1",
		"---\n{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: p}, overrides: []}":                     `unknown field "overrides"`,
	} {
		_, err := federate.Load(fixture.Objects(t, webPod("", "nginx")+policies), federate.Options{})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPartsOfAPolicyThatHaveNoEffectAreNoted(t *testing.T) {
	resource := fixture.Resources(t, webPod("", "nginx")+fleetPolicy("p, namespace: shop", "objects: [{kind: Pod}, {kind: Pdo}], "+onlyEU))[0]
	assert.Regexp(t, `objects\[1\] selects no object.*its own namespace has no effect`, fmt.Sprint(resource.Notes()))
}

func TestAFederatedObjectTakesItsPoliciesAlong(t *testing.T) {
	resources := fixture.Resources(t, webPod("", "nginx")+plainSettings("", "")+fleetPolicy("p", onlyEU+", "+overrideAll(toMirror)))
	for _, resource := range resources {
		federated, err := resource.Federated()
		require.NoError(t, err)
		assert.Equal(t, resource.Ref().Kind == "Pod", tree.Get(federated[0].Object, "spec", "overrides") != nil)
		reloaded, err := federate.Load(federated, federate.Options{})
		require.NoError(t, err)
		assert.Equal(t, render(t, resource, mirrored), render(t, reloaded[0], mirrored))
		assert.Equal(t, federate.Remove, reloaded[0].Target(us).Decision)
	}
}
