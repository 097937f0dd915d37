package members_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fedsync/fedsync/examples/controller/internal/members"
	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/propagate/fleet"
)

func TestContextWithABadCertificateStaysAMember(t *testing.T) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: filepath.Join(t.TempDir(), "kubeconfig")}
	require.NoError(t, os.WriteFile(rules.ExplicitPath, []byte(`{
		contexts: [{name: eu, context: {cluster: eu}}, {name: us, context: {cluster: us}}],
		clusters: [{name: eu, cluster: {server: "https://eu.invalid"}}, {name: us, cluster: {server: "https://us.invalid", certificate-authority-data: AAAA}}]}`), 0o600))
	source, err := members.Contexts(rules, []federate.Cluster{{Name: "eu", Labels: map[string]string{"a": "b"}}, {Name: "us"}})
	require.NoError(t, err)
	var all []fleet.Member
	require.NoError(t, source(t.Context(), func(given []fleet.Member) error {
		all = given
		return nil
	}))
	require.Len(t, all, 2)
	require.NoError(t, all[0].Err)
	assert.Equal(t, "b", all[0].Labels["a"])
	require.ErrorContains(t, all[1].Err, "root certificates")

	_, err = members.Contexts(rules, []federate.Cluster{{Name: "absent"}})
	require.ErrorContains(t, err, `cluster "absent"`)
}
