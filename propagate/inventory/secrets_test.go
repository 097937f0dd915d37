package inventory_test

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
	"github.com/fedsync/fedsync/propagate/inventory"
)

const plugin = "exec: {apiVersion: client.authentication.k8s.io/v1, command: login}"

var inA = inventory.Options{Source: inventory.Secrets, Namespace: "a"}

func (s *scene) applySecret(name, tier, content string) {
	s.apply(`{apiVersion: v1, kind: Secret, data: {kubeconfig: %q}, metadata: {name: %s, namespace: a,
		labels: {sigs.k8s.io/multicluster-runtime-kubeconfig: "true", tier: %s}}}`, base64.StdEncoding.EncodeToString([]byte(content)), name, tier)
}

func TestAClientLastsUntilItsCredentialsChange(t *testing.T) {
	opts := inA
	opts.Selector = labels.Set{"tier": "prod"}.AsSelector()
	inScene(t, opts, nil, func(t *testing.T, s *scene) {
		assert.Empty(t, s.latest())
		s.applySecret("us", "prod", kubeconfig("", "token: one"))
		s.all()
		s.applySecret("eu", "prod", kubeconfig("", "token: one"))
		s.applySecret("lab", "lab", kubeconfig("", "token: one"))
		before := s.latest()
		assert.Equal(t, "us eu", s.names(), "the older comes first")
		assert.EqualValues(t, -1, configOf(t, before[0]).QPS)

		calls := len(s.all())
		s.applySecret("lab", "lab", kubeconfig("", "token: two"))
		assert.Len(t, s.all(), calls, "nothing has changed for the members")
		s.applySecret("eu", "prod", kubeconfig("", "token: two"))
		assert.Same(t, before[0].Client, s.latest()[0].Client)
		assert.Equal(t, "two", configOf(t, s.latest()[1]).BearerToken)
	})
}

func TestARefusedListIsNoEmptyFleet(t *testing.T) {
	inScene(t, inA, nil, func(t *testing.T, s *scene) {
		refuse := func(_ context.Context, request fakecluster.Request, _ func() error) error {
			return apierrors.NewForbidden(request.Resource.GroupResource(), "", errors.New("no"))
		}
		s.applySecret("eu", "prod", kubeconfig("", ""))
		s.hub.Intercept(refuse)
		assert.Empty(t, s.all())
		s.hub.Intercept(nil)
		assert.Equal(t, "eu", s.names())

		s.hub.Intercept(refuse)
		s.hub.TakeDown()
		assert.Len(t, s.all(), 1)
	})
}

func TestCredentialsThatReachTooFarAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte("secret"), 0o600))
	for name, c := range map[string]struct{ content, refusal string }{
		"a program":        {kubeconfig("", plugin), "would run a program"},
		"an auth provider": {kubeconfig("", "auth-provider: {name: oidc}"), "would run a program"},
		"a token file":     {kubeconfig("", "tokenFile: "+file), "would read the file"},
		"a key file":       {kubeconfig("", "client-certificate: "+file+", client-key: "+file), "would read the file"},
		"a CA file":        {kubeconfig("certificate-authority: "+file, ""), "would read the file"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, isAllowed := range []bool{false, true} {
				opts := inA
				opts.AllowExec, opts.AllowFiles = isAllowed, isAllowed
				inScene(t, opts, nil, func(t *testing.T, s *scene) {
					s.applySecret("eu", "prod", c.content)
					if isAllowed {
						require.NoError(t, s.latest()[0].Err)
						return
					}
					require.ErrorContains(t, s.latest()[0].Err, c.refusal)
					assert.Nil(t, s.latest()[0].Client)
				})
			}
		})
	}
}

func TestKubeconfigsAsPeopleSaveThem(t *testing.T) {
	clean := kubeconfig("", "token: hunter2")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	twoUsers := strings.Replace(clean, "users: [", "users: [{name: other, user: {"+plugin+"}}, ", 1)
	for name, c := range map[string]struct{ content, refusal string }{
		"a byte order mark":     {content: "\ufeff" + clean},
		"Windows line ends":     {content: strings.ReplaceAll(clean, "\n", "\r\n")},
		"UTF-16":                {content: wide},
		"no current context":    {content: strings.Replace(clean, "current-context: it\n", "", 1)},
		"an unused plugin":      {content: twoUsers},
		"encoded twice":         {base64.StdEncoding.EncodeToString([]byte(clean)), "cannot be parsed"},
		"a value in its fault":  {"users: {hunter2: [", "cannot be parsed"},
		"an unknown context":    {strings.Replace(clean, "current-context: it", "current-context: typo", 1), "typo"},
		"a password in a proxy": {kubeconfig(`proxy-url: "ftp://me:hunter2@proxy.invalid"`, ""), "its proxy is not"},
		"empty":                 {"", `no Secret "eu" with the key "kubeconfig"`},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, inA, nil, func(t *testing.T, s *scene) {
				s.applySecret("eu", "prod", c.content)
				member := s.latest()[0]
				assert.Equal(t, "prod", member.Labels["tier"])
				if c.refusal == "" {
					assert.Equal(t, "hunter2", configOf(t, member).BearerToken)
					return
				}
				require.ErrorContains(t, member.Err, c.refusal)
				assert.NotContains(t, member.Err.Error(), "hunter2")
			})
		})
	}
}

func TestWatchRefusesBadOptionsAndEndsIfSetFails(t *testing.T) {
	hub, refused := fakecluster.New(fakecluster.Options{}).Client(), errors.New("refused")
	for want, opts := range map[string]inventory.Options{
		"must be secrets":      {},
		"needs a namespace":    {Source: inventory.ArgoCD},
		"need a provider file": {Source: inventory.ClusterProfile},
		"no such file":         {Source: inventory.ClusterProfile, ProviderFile: filepath.Join(t.TempDir(), "absent")},
		"refused":              inA,
	} {
		assert.ErrorContains(t, inventory.Watch(t.Context(), hub, opts, func([]fleet.Member) error { return refused }), want)
	}
}
