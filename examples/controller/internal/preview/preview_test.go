package preview_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/examples/controller/internal/hub"
	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/examples/controller/internal/preview"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

const (
	systemNamespace = "kube-federation-system"
	everywhere      = "placement: {clusterSelector: {}}"
	gate            = "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedNamespace, metadata: {name: shop, namespace: shop}, spec: {" + everywhere + "}}\n"
	kubeFedsCopy    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: shop, uid: u, resourceVersion: '1', labels: {kubefed.io/managed: 'true'}}, data: {a: old}}"
)

func objects(t *testing.T, manifest string) []*unstructured.Unstructured {
	objs, err := listutil.Read(strings.NewReader(manifest))
	require.NoError(t, err)
	return objs
}

func federated(metadata, spec string) string {
	return "---\n{apiVersion: types.kubefed.io/v1beta1, kind: FederatedConfigMap, metadata: {name: it, namespace: shop, " + metadata + "}, spec: {" + spec + "}}\n"
}

func member(t *testing.T, name, manifest string) fleet.Member {
	identity := "{apiVersion: v1, kind: Namespace, metadata: {name: kube-system, uid: " + name + "}}\n---\n"
	client, err := members.NewClient(serve(t, objects(t, identity+manifest)))
	require.NoError(t, err)
	return fleet.Member{Name: name, Client: client}
}

// run previews a hub that federates Namespaces and ConfigMaps, and allows no unconfirmed removal.
func run(ctx context.Context, t *testing.T, manifest string, all ...fleet.Member) (string, error) {
	configs := federate.TypeConfigs(systemNamespace, federate.DefaultTypes()[:2]...)
	client, err := members.NewClient(serve(t, append(configs, objects(t, manifest)...)))
	require.NoError(t, err)
	var out strings.Builder
	err = preview.Run(logr.NewContext(ctx, logr.Discard()), client, preview.Options{
		Hub:     hub.Options{Namespace: systemNamespace, Shard: labels.Everything()},
		Fleet:   fleet.Options{Dispatch: propagate.Options{LeaveSets: true, KubeFed: true, RequestTimeout: time.Minute}, MaxRemovals: new(0)},
		Members: func(_ context.Context, set func([]fleet.Member) error) error { return set(all) },
	}, &out)
	return out.String(), err
}

func TestRunSaysWhatWouldHappen(t *testing.T) {
	const deleted = "deletionTimestamp: '2026-01-01T00:00:00Z'"
	for name, c := range map[string]struct{ hub, member, want string }{
		"a creation":               {gate + federated("", everywhere), "", `(?m)^eu ConfigMap/shop/it Created`},
		"an update, with its diff": {gate + federated("", everywhere+", template: {data: {a: new}}"), kubeFedsCopy, `(?s)eu ConfigMap/shop/it Updated.*\n    -  a: old\n    \+  a: new\n`},
		"a takeover":               {gate + federated("", everywhere+", template: {data: {a: old}}"), kubeFedsCopy, `eu ConfigMap/shop/it Updated.*, fedsync.io markers only\n`},
		"a held removal": {
			gate + federated(`annotations: {fedsync.io/clusters: '{"clusters":["eu"]}'}`, "placement: {clusters: []}"), kubeFedsCopy,
			`eu ConfigMap/shop/it Deleted.*, once confirmed`,
		},
		"a deletion":            {gate + federated(deleted, everywhere), "", `shop/it is being deleted: its copies would be deleted`},
		"an orphaning":          {gate + federated(deleted+", annotations: {kubefed.io/orphan: 'true'}", everywhere), "", `its copies would be released`},
		"no FederatedNamespace": {federated("", everywhere), "", `shop/it: its namespace has no FederatedNamespace`},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := run(t.Context(), t, c.hub, member(t, "eu", c.member))
			require.NoError(t, err, out)
			assert.Regexp(t, c.want, out)
		})
	}
}

func TestRunFailsIfAnythingWould(t *testing.T) {
	eu := member(t, "eu", "")
	for name, c := range map[string]struct {
		hub   string
		other fleet.Member
		want  string
	}{
		"an invalid object":  {gate + federated("", "typo: 1"), member(t, "us", ""), `shop/it is invalid: .*unknown field "spec.typo"`},
		"a malformed member": {gate, fleet.Member{Name: "us", Err: errors.New("no token")}, `(?s)us ClusterConfigMalformed: no token\n.*us Namespace/shop Failed`},
		"a cluster twice":    {gate, fleet.Member{Name: "us", Client: eu.Client}, `us ClusterDuplicate: it is the same cluster as "eu"`},
	} {
		t.Run(name, func(t *testing.T) {
			out, err := run(t.Context(), t, c.hub, eu, c.other)
			require.ErrorContains(t, err, "the dry run found failures")
			assert.Regexp(t, c.want, out)
			assert.Contains(t, out, "eu Namespace/shop Created", "the rest is still planned")
		})
	}
}

func TestRunPrintsNothingBeforeItHasReadTheHub(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	out, err := run(ctx, t, gate)
	require.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, out)
}
