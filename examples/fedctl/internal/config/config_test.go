package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fedsync/fedsync/examples/fedctl/internal/config"
	"github.com/fedsync/fedsync/federate"
)

func read(t *testing.T, content string) (*config.File, error) {
	path := filepath.Join(t.TempDir(), "fleet.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return config.Read(path)
}

func TestEveryWayToSaveTheFileReadsTheSame(t *testing.T) {
	const asYAML = `# The fleet
clusters:
- name: eu
  labels: {tier: 1.10}
  values:
    <<: {zone: 004}
    airgap: no
    motd: |
      grüß
      a/b
set: shop
`
	const asJSON = "{\n\t\"clusters\": [\n\t\t{\"name\":\"eu\", \"labels\": {\"tier\": 1.10}, \"values\": {\"zone\": \"004\", \"airgap\": \"no\", \"motd\": \"gr\\u00fcß\\na\\/b\\n\"}}\n\t],\n\t\"set\": \"shop\"\n}"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asYAML)
	require.NoError(t, err)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, content := range map[string]string{
		"plain": asYAML, "BOM": "\ufeff" + asYAML, "CRLF": crlf(asYAML), "UTF-16": wide, "separators": "---\n" + asYAML + "---\n",
		"JSON": asJSON, "JSON with BOM and CRLF": "\ufeff" + crlf(asJSON),
	} {
		file, err := read(t, content)
		require.NoError(t, err, name)
		assert.Equal(t, []config.Cluster{{Context: "eu", Cluster: federate.Cluster{
			Name: "eu", Labels: map[string]string{"tier": "1.10"}, Values: map[string]string{"zone": "004", "airgap": "no", "motd": "grüß\na/b\n"},
		}}}, file.Clusters, name)
		require.Len(t, file.Settings, 1, name)
		set, err := file.Settings[0].Text()
		require.NoError(t, err)
		assert.Equal(t, "shop", set, name)
	}
}

func TestFaultsNameThePlaceAndQuoteNoValue(t *testing.T) {
	for content, want := range map[string]string{
		"":                          "is empty",
		"hunter2":                   "line 1: the file must be a map",
		"set: a\nset: hunter2":      "line 2: set is given twice",
		"set: a\n---\nset: hunter2": "line 3: a config file has only one document",
		"set: [hunter2":             "line 1: did not find",
		"set: *hunter2":             "put it in quotes",
		"clusters: [{name: a, values: {token=hunter2}}]":     "clusters[0].values.token has no value",
		"clusters:\n\t- name: hunter2":                       "indent with spaces, not tabs",
		"clusters:\n- name: a\n\u00a0\u00a0context: hunter2": "no-break space",
		"set:\u00a0hunter2":                                  "no-break space",
		"clusters: []":                                       "clusters is empty",
		"clusters: [hunter2]":                                "clusters[0] must be a map",
		"clusters: [{context: hunter2}]":                     "clusters[0] has no name",
		"clusters: [{name: a}, {name: a}]":                   "clusters[1] has the name of an earlier",
		"clusters: [{name: a}, {name: b, context: a}]":       "clusters[1] has the context of an earlier",
		"clusters:\n- name: a\n  value: {a: hunter2}":        "line 3: clusters[0].value is unknown",
		"clusters: [{name: a, values: {token:hunter2}}]":     "clusters[0].values.token has no value",
		"clusters: [{name: a, values: {a: [hunter2]}}]":      "clusters[0].values.a must be one value",
		"clusters: [{name: a, values: {a: !hunter2 }}]":      "starts with !",
		"clusters: [{name: a, values: {a b: hunter2}}]":      "needs a key of letters",
		"clusters: [{name: a, labels: {a: 'hunter2 !'}}]":    "clusters[0].labels.a is not a valid label",
		strings.Repeat("#", 16<<20+1):                        "at most 16 MiB",
	} {
		_, err := read(t, content)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
