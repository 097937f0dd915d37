package federate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/test/fixture"
)

const toMirror = `images: [{registry: "${cluster.values.registry}"}]`

var mirrored = withValues("eu", "registry", "m.example")

func fleetPolicy(name, spec string) string {
	return "---\n{apiVersion: fedsync.io/v1alpha1, kind: FleetPolicy, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func overrideAll(entry string) string { return "overrides: [{clusterSelector: {}, " + entry + "}]" }

func webPod(metadata, image string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: web, %s}, spec: {containers: [{name: web, image: %q, args: [--v=2, --helper=quay.io/helper:1]}]}}\n", metadata, image)
}

func TestImagesReachEveryContainerOfEveryBuiltInPodSpec(t *testing.T) {
	const spec = "{containers: [{image: a}, {name: none}], initContainers: [{image: b}], ephemeralContainers: [{image: c}], volumes: [{image: {reference: d}}]}"
	const workload = "spec: {template: {spec: " + spec + "}}"
	for head, body := range map[string]string{
		"v1, kind: Pod": "spec: " + spec, "v1, kind: PodTemplate": "template: {spec: " + spec + "}", "v1, kind: ReplicationController": workload,
		"apps/v1, kind: Deployment": workload, "apps/v1, kind: StatefulSet": workload, "apps/v1, kind: DaemonSet": workload, "apps/v1, kind: ReplicaSet": workload,
		"batch/v1, kind: Job": workload, "batch/v1, kind: CronJob": "spec: {jobTemplate: {" + workload + "}}",
	} {
		resource := fixture.Resources(t, fleetPolicy("p", overrideAll(toMirror))+"---\n{apiVersion: "+head+", metadata: {name: it}, "+body+"}")[0]
		assert.Equal(t, 4, strings.Count(fmt.Sprint(render(t, resource, mirrored)), "m.example/library/"), head)
	}
	custom, err := federate.Load(fixture.Objects(t, fleetPolicy("p", overrideAll(toMirror))+"---\n{apiVersion: example.com/v1, kind: Job, metadata: {name: it}, "+workload+"}"),
		federate.Options{Types: []federate.Type{{Group: "example.com", Version: "v1", Kind: "Job", Plural: "jobs", Federated: schema.GroupKind{Group: "x.io", Kind: "X"}}}})
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(render(t, custom[0], withValues("needs-no-value"))), "m.example")
	assert.Equal(t, []string{`FleetPolicy "p": overrides[0].images[0] matches no image in a template`}, custom[0].Notes())
}

func TestImageEntries(t *testing.T) {
	for _, c := range []struct{ entries, metadata, image, want string }{
		{`{registry: m.example}, {match: nginx, tag: "2"}`, "", "nginx:1", "image:m.example/library/nginx:2"},
		{`{match: "quay.io/*", registry: "${cluster.values.none}"}`, "", "nginx:1", "image:nginx:1"},
		{`{registry: "${cluster.values.none:-}"}`, "", "nginx:1", "image:nginx:1"},
		{`{match: "m.example/*", tag: "2"}`, optIn, "${cluster.values.registry}/web:1", "image:m.example/web:2"},
		{`{path: "/spec/containers/[name=web]/args/*", match: "quay.io/*", registry: m.example}`, "", "nginx", "[--v=2 --helper=m.example/helper:1] image:nginx"},
	} {
		resource := fixture.Resources(t, fleetPolicy("p", overrideAll("images: ["+c.entries+"]"))+webPod(c.metadata, c.image))[0]
		assert.Contains(t, fmt.Sprint(render(t, resource, mirrored)), c.want)
	}
}

func TestImageFailuresNameThePlaceAndQuoteNoValue(t *testing.T) {
	for _, c := range []struct{ entry, image, want string }{
		{`{registry: "${cluster.values.registry}"}`, "nginx", "images[0]: /spec/containers/0/image: the registry is not valid"},
		{`{tag: "${cluster.values.tag}"}`, "nginx", `cluster "eu" has no value "tag"`},
		{`{tag: "1"}`, "hunter2 !", "the image is not a valid reference"},
		{`{path: /spec/imag, tag: "1"}`, "nginx", `there is no image at "/spec/imag"`},
		{`{path: "/spec/containers/[name=x]/image", tag: "1"}`, "nginx", "has no item [name=x]"},
		{`{path: /metadata/name, tag: "1"}`, "nginx", "must not change"},
	} {
		_, err := fixture.Resources(t, fleetPolicy("p", overrideAll("images: ["+c.entry+"]"))+webPod("", c.image))[0].Render(withValues("eu", "registry", "hunter2"))
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestARewrittenImageParsesAndKeepsItsDigest(t *testing.T) {
	part := func(pattern string) *rapid.Generator[string] {
		return rapid.OneOf(rapid.Just(""), rapid.Just(""), rapid.StringMatching(pattern), rapid.StringMatching(pattern), awkwardText())
	}
	const host, repository, tag, sum = `[a-z]{1,5}(\.io|:5000)`, `[a-z]{1,5}(/[a-z]{1,5}){0,2}`, `[a-z0-9][a-z0-9.]{0,4}`, `sha256:[a-f0-9]{64}`
	rewritten := 0
	fixture.Check(t, 1, func(t *rapid.T) {
		image := rapid.StringMatching(`(`+host+`/)?`+repository+`(:`+tag+`)?(@`+sum+`)?`).Draw(t, "image")
		values := map[string]string{"registry": part(host).Draw(t, "registry"), "repository": part(repository).Draw(t, "repository"), "tag": part(tag).Draw(t, "tag"), "digest": part(sum).Draw(t, "digest")}
		resource := fixture.Resources(t, webPod("", image)+fleetPolicy("p", overrideAll(
			`images: [{registry: "${cluster.values.registry}", repository: "${cluster.values.repository}", tag: "${cluster.values.tag}", digest: "${cluster.values.digest}"}]`)))[0]
		obj, err := resource.Render(federate.Cluster{Name: "eu", Values: values})
		if err != nil {
			assert.ErrorContains(t, err, "is not valid")
			return
		}
		rewritten++
		got := tree.String(tree.Maps(obj.Object, "spec", "containers")[0], "image")
		named, err := reference.ParseNormalizedNamed(got)
		require.NoError(t, err)
		if values["registry"] != "" {
			assert.True(t, strings.HasPrefix(values["registry"], reference.Domain(named)), got)
		}
		if values["tag"] == "" && values["digest"] == "" {
			_, before, _ := strings.Cut(image, "@")
			_, after, _ := strings.Cut(got, "@")
			assert.Equal(t, before, after)
		}
	})
	assert.Positive(t, rewritten)
}
