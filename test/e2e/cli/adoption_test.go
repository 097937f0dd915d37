package cli_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAdoptedInstallationEndsLikeAFreshOne(t *testing.T) {
	t.Parallel()
	const (
		certificate = "---\n{apiVersion: v1, kind: Secret, metadata: {name: certificate}}\n"
		oldLabel    = "metadata: {name: web, labels: {chart: web-1}}"
	)
	settings := func(data string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {" + data + "}}\n" +
			"---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {" + data + "}}\n"
	}
	for installer, install := range map[string]string{
		"kubectl":             "kubectl apply",
		"kubectl server-side": "kubectl apply --server-side",
		"Helm":                "kubectl create --field-manager helm",
		"Argo CD":             "kubectl apply --field-manager argocd-controller",
		"Flux":                "kubectl apply --server-side --field-manager kustomize-controller",
	} {
		for mode, flag := range map[string]string{"replace": "", "apply": " --server-side"} {
			for steps, adoptFirst := range map[string]bool{"then upgraded": true, "and upgraded at once": false} {
				t.Run(installer+"/"+mode+"/"+steps, func(t *testing.T) {
					t.Parallel()
					sh := newShell(t, eu, us)
					older := strings.Replace(sh.read("fields-1.yaml"), "metadata: {name: web}", oldLabel, 1) + certificate + settings("a: b, old: x")
					newer := sh.read("fields-2.yaml") + certificate + settings("a: b")
					sh.run(0, older, install+" --context eu -n $NS -f -")
					sh.patch(eu, secrets, "certificate", `{"data":{"tls.key":"eA=="}}`)

					flags := " -f - -n $NS --adopt unowned" + flag
					if adoptFirst {
						sh.run(0, older, "fedctl apply --cluster eu"+flags)
					}
					sh.run(0, newer, "fedctl apply --cluster eu --cluster us"+flags)
					for name, resource := range map[string]schema.GroupVersionResource{"web": deployments, "settings": configs, "login": secrets} {
						fresh, adopted := sh.get(us, resource, name), sh.get(eu, resource, name)
						assert.Equal(t, fresh.Object["spec"], adopted.Object["spec"])
						assert.Equal(t, fresh.Object["data"], adopted.Object["data"])
						assert.Equal(t, fresh.GetLabels(), adopted.GetLabels())
						assert.Len(t, adopted.GetAnnotations(), len(fresh.GetAnnotations())+1, "only fedsync.io/adopted is more")
					}
					assert.Equal(t, "eA==", sh.field(eu, secrets, "certificate", "data", "tls.key"))

					traffic := sh.watch()
					sh.run(0, newer, "fedctl apply --cluster eu"+flags)
					sh.assertNoWrites(traffic)
				})
			}
		}
	}
}
