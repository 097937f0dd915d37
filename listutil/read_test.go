package listutil_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/listutil"
)

const (
	header     = "apiVersion: v1\nkind: ConfigMap\n"
	jsonHeader = `{"apiVersion": "v1", "kind": "ConfigMap", `
	yamlA      = header + "metadata: {name: a}\n"
	yamlB      = header + "metadata: {name: b}\n"
	jsonA      = jsonHeader + `"metadata": {"name": "a"}}`
	jsonB      = jsonHeader + `"metadata": {"name": "b"}}`
	flowB      = "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}"
	bom        = "\uFEFF"
)

func mustRead(t require.TestingT, input string) []*unstructured.Unstructured {
	objs, err := listutil.Read(strings.NewReader(input))
	require.NoError(t, err)
	return objs
}

func readFile(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func decodeAll(r io.Reader, opts listutil.DecoderOptions) ([]*unstructured.Unstructured, error) {
	decoder := listutil.NewDecoder(r, opts)
	var objs []*unstructured.Unstructured
	for {
		obj, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return objs, nil
		}
		if err != nil {
			return nil, err
		}
		objs = append(objs, obj)
	}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func inUTF32(order binary.AppendByteOrder, text string) string {
	var out []byte
	for _, r := range text {
		out = order.AppendUint32(out, uint32(r))
	}
	return string(out)
}

func TestReadFiles(t *testing.T) {
	const a, b = "v1 ConfigMap shop/a", "v1 ConfigMap shop/b"
	const role = "rbac.authorization.k8s.io/v1 Role "
	files := map[string][]string{
		"two.yaml": {a, b}, "bom-crlf.yaml": {a, b}, "utf16le.yaml": {a, b}, "empty-documents.yaml": {a, b},
		"flow.yaml": {a, b}, "stream.json": {a, b}, "array.json": {a, b}, "items-without-kind.json": {a, b},
		"nested-list.yaml": {a, b}, "anchors.yaml": {a, b},
		"separator-in-string.yaml": {a}, "null-items.yaml": {a}, "named-list.yaml": {a},
		"role-list.yaml": {role + "shop/reader", role + "billing/reader", role + "audit/reader"},
		"scalars.yaml":   {"shop.example.com/v1 Basket shop/mine"},
		"kind-ends-in-list.yaml": {
			"net.example.com/v1 AllowList shop/office", "net.example.com/v1 DenyList shop/bots", "shop.example.com/v1 Basket shop/mine",
		},
	}
	read := map[string][]*unstructured.Unstructured{}
	for file, want := range files {
		read[file] = mustRead(t, readFile(t, filepath.Join("testdata", file)))
		var got []string
		for _, obj := range read[file] {
			got = append(got, obj.GetAPIVersion()+" "+obj.GetKind()+" "+obj.GetNamespace()+"/"+obj.GetName())
		}
		require.Equal(t, want, got, file)
	}
	for _, file := range []string{"two.yaml", "bom-crlf.yaml", "utf16le.yaml"} {
		assert.Equal(t, "grüß dich", tree.Get(read[file][0].Object, "data", "greeting"), file)
	}
	assert.Equal(t, "one\n---\ntwo\n", tree.Get(read["separator-in-string.yaml"][0].Object, "data", "doc"))
	assert.Empty(t, read["named-list.yaml"][0].GetLabels())
	assert.Equal(t, []any{"crawler", "scraper"}, read["kind-ends-in-list.yaml"][1].Object["items"])
	assert.Equal(t,
		map[string]any{"big": int64(9007199254740993), "mode": int64(493), "flag": true, "day": "2026-01-02", "ratio": 0.5},
		read["scalars.yaml"][0].Object["spec"])

	tree.Set(read["anchors.yaml"][0].Object, "changed", "data", "k")
	assert.Equal(t, "v", tree.Get(read["anchors.yaml"][1].Object, "data", "k"), "aliases share no content")
}

func TestReadStreamShapes(t *testing.T) {
	const both = yamlA + "---\n" + yamlB
	want := mustRead(t, both)
	require.Len(t, want, 2)
	for name, input := range map[string]string{
		"no final line end":       strings.TrimSuffix(both, "\n"),
		"lone CR":                 strings.ReplaceAll(both, "\n", "\r"),
		"CRLF":                    strings.ReplaceAll(both, "\n", "\r\n"),
		"UTF-16 BE":               inUTF16(binary.BigEndian, bom+"# 😀\n"+both),
		"UTF-16 LE with CRLF":     inUTF16(binary.LittleEndian, bom+strings.ReplaceAll(both, "\n", "\r\n")),
		"UTF-16 files joined":     inUTF16(binary.LittleEndian, bom+jsonA+bom+jsonB),
		"BOM before a separator":  bom + yamlA + bom + "---\n" + yamlB,
		"BOM after a separator":   bom + yamlA + "---\n" + bom + yamlB,
		"BOM for a separator":     bom + yamlA + bom + yamlB,
		"flow after a separator":  yamlA + "--- " + flowB,
		"JSON after a separator":  "--- " + jsonA + "\n---\t" + jsonB,
		"block after a separator": yamlA + "--- " + yamlB,
		"tag after a separator":   yamlA + "--- !!map\n" + yamlB,
		"comment on a separator":  yamlA + "---# next\n" + yamlB,
		"end markers alone":       yamlA + "...\n" + yamlB + "... # done\n",
		"directives":              "%YAML 1.2\n---\n" + yamlA + "...\n%YAML 1.1\n%TAG !e! tag:example.com,2000:\n---\n" + yamlB,
		"directive mid-stream":    yamlA + "%YAML 1.1\n---\n" + yamlB,
		"indented":                "  " + strings.ReplaceAll(yamlA, "\n", "\n  ") + "\n---\n" + yamlB,
		"JSON on one line":        jsonA + jsonB,
		"JSON with separators":    jsonA + "\n---\n" + jsonB + "\n---\n",
		"JSON with tabs":          "\t" + strings.ReplaceAll(jsonA, " ", "\n\t") + jsonB,
		"JSON with comments":      "# a\n" + jsonA + " # b\n" + jsonB,
		"JSON then YAML":          jsonA + "\n" + yamlB,
		"JSON arrays":             "[" + jsonA + "][][" + jsonB + "]",
		"JSON trailing comma":     "[" + jsonA + "," + jsonB + ",]",
		"YAML sequence":           "- " + jsonA + "\n- " + flowB,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, want, mustRead(t, input))
			trickled, err := decodeAll(iotest.OneByteReader(strings.NewReader(input)), listutil.DecoderOptions{})
			require.NoError(t, err)
			assert.Equal(t, want, trickled)
		})
	}
}

func TestBrokenUTF16ReadsAsTheReplacementCharacter(t *testing.T) {
	start := inUTF16(binary.BigEndian, bom+header+"a: x")
	for name, c := range map[string]struct{ rest, want string }{
		"first half of a pair":  {"\xd8\x00\x00y", "x\uFFFDy"},
		"second half of a pair": {"\xdc\x00", "x\uFFFD"},
		"odd last byte":         {"\x00", "x\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, mustRead(t, start+c.rest)[0].Object["a"])
		})
	}
}

func TestReadNothing(t *testing.T) {
	for _, input := range []string{"", " ", bom, "\xff\xfe", "# note", "---", "null", "[]", "kind: List", "kind: PodList\nitems: []"} {
		assert.Empty(t, mustRead(t, input), "%q", input)
	}
}

func readLikeKubectl(t require.TestingT, text []byte) any {
	text, err := yaml.YAMLToJSON(text)
	require.NoError(t, err)
	value, err := tree.Decode(text)
	require.NoError(t, err)
	return value
}

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	values := strings.Fields(`y N yes No ON off oN True ~ null nULL 0 -0 +1 0755 0o17 089 0x1F 0b101 -0b11 1_000 _1 1e3 1E+3
		1.0 -0.0 .5 1. 1.10 1.2.3 1e21 1e-7 12e4567 1.2345678901234567e18 9223372036854775807 -9223372036854775808
		9223372036854776000 0x52908400098527886E0F7030069857D2E4169EE7 22:22 2026-01-02 2026-01-02T03:04:05Z = << + . 500m 'yes' "1"`)
	values = append(values, "", "!!str 1", `!!int "1"`, "!!float 1", "!!bool yes", "!!null ~", "!!binary aGk=", "!custom 1",
		"!!timestamp 2026-01-02", ">\n a\n b", "|+\n a\n\n", `"\x41\u00e9"`,
		"{1: a, 0x10: b, on: c, 1.5: d, 1e6: e, 2026-01-02: f, 3.14159265358979: g, '<<': h}",
		"[&a {k: 1, l: 1}, {<<: *a, k: 2}, {<<: [{k: 3}, *a]}, &s text, {*s : *s}]")
	for _, value := range values {
		input := header + "value: " + value + "\n"
		assert.Equal(t, readLikeKubectl(t, []byte(input)), mustRead(t, input)[0].Object, value)
	}
}

func TestOwnKeyWinsOverLaterMerge(t *testing.T) {
	obj := mustRead(t, header+"data: {k: own, <<: {k: merged, l: merged}}")[0]
	assert.Equal(t, map[string]any{"k": "own", "l": "merged"}, obj.Object["data"])
}

func TestJSONValues(t *testing.T) {
	obj := mustRead(t, jsonHeader+`"v": ["a\/b", "\ud83d\ude00\ufffd\\ud800", 9007199254740993, 2.0, 0.5, null, true, {"<<": {}}]}`)[0]
	assert.Equal(t,
		[]any{"a/b", "😀\uFFFD\\ud800", int64(9007199254740993), int64(2), 0.5, nil, true, map[string]any{"<<": map[string]any{}}},
		obj.Object["v"])
}

// secret stands wherever a parser might echo its input.
const secret = "hunter2"

func faults(t testing.TB) []struct{ input, where, cause string } {
	return []struct{ input, where, cause string }{
		{readFile(t, "testdata/bad-item.yaml"), "document 2, line 13, item 2", "expected an object, found a list"},
		{readFile(t, "testdata/bad-no-kind.yaml"), "document 2, line 7", "no kind"},
		{readFile(t, "testdata/bad-missing-separator.yaml"), "document 1, line 6", `repeated key "apiVersion": perhaps a "---" is missing`},
		{header + "a:\n- b: hunter2\n  b: hunter2", "document 1, line 5", `repeated key "b"`},
		{header + "a: {1: x, '1': x}", "document 1, line 3", `repeated key "1"`},
		{header + "a: {<<: {}, <<: {}}", "document 1, line 3", `repeated key "<<"`},
		{jsonA + "\n" + jsonHeader + "\"a\": [{\"b\": 1,\n\"\\u0062\": 2}]}", "document 2, line 3", `repeated key "b"`},
		{flowB + "\n" + flowB, "document 1, line 2", "content after the end"},
		{"  kind: A\n  apiVersion: v1\ndata: hunter2", "document 1, line 3", "content after the end"},
		{yamlA + "\u2028---\u2028" + yamlB, "document 1, line 5", "content after the end"},
		{jsonA + " hunter2", "document 2, line 1", "found a string"},
		{yamlA + "... hunter2", "document 2, line 4", "found a string"},
		{"%YAML hunter2\n---\n" + yamlA, "document 1, line 1", "directive"},
		{header + "a: hunter2\xe9", "document 1, line 3", "invalid UTF-8"},
		{"# caf\xe9\n" + yamlA, "document 1, line 1", "invalid UTF-8"},
		{jsonHeader + "\n\"a\": \"hunter2\xe9\"}", "document 1, line 2", "invalid UTF-8"},
		{jsonHeader + `"a": "hunter2\ud800"}`, "document 1, line 1", "surrogate"},
		{bom + header + "a: hunter2\xe9", "document 1, line 3", "invalid UTF-8"},
		{header + "a: hunter2\x00", "document 1, line 3", "NUL character"},
		{inUTF32(binary.LittleEndian, bom+yamlA), "document 1, line 1", "UTF-32"},
		{inUTF32(binary.BigEndian, bom+yamlA), "document 1, line 1", "UTF-32"},
		{inUTF16(binary.LittleEndian, bom+header) + "a", "document 1, line 3", "invalid YAML"},
		{inUTF16(binary.LittleEndian, yamlA), "document 1, line 1", "without a byte order mark"},
		{header + "a: hunter2\x1b", "document 1, line 3", "control character"},
		{header + "a: 9223372036854775809", "document 1, line 3", "would be rounded"},
		{header + "a: 0xFFFFFFFFFFFFFFFF", "document 1, line 3", "would be rounded"},
		{jsonHeader + `"a": -123456789012345678901}`, "document 1, line 1", "would be rounded"},
		{jsonHeader + `"a": 1e999}`, "document 1, line 1", "infinite"},
		{header + "a: .inf", "document 1, line 3", "infinite"},
		{header + "a: *hunter2", "document 1, line 3", "no anchor"},
		{header + "a: !hunter2", "document 1, line 3", "YAML tag"},
		{header + "a: !!int hunter2", "document 1, line 3", "does not match its tag"},
		{header + "a: !!binary /w==", "document 1, line 3", "!!binary"},
		{header + "a: {{ hunter2 }}", "document 1, line 3", "template"},
		{header + "~: hunter2", "document 1, line 3", "a key is null"},
		{header + "<<: hunter2", "document 1, line 3", "must be a map"},
		{yamlA + "---\n" + header + "a:\n\tb: hunter2", "document 2, line 8", "not tabs"},
		{"```yaml\n" + yamlA + "```", "document 1, line 1", "Markdown"},
		{"kind:\u00a0hunter2\napiVersion: v1", "document 1, line 2", "no-break space"},
		{"// hunter2\n" + jsonA, "document 1, line 1", "comments"},
		{header + "a:\n  b:\n    c: 1\n   d: hunter2", "document 1, line 6", "did not find expected key"},
		{jsonHeader + "\"a\": \"\\/\"\n\"b\": hunter2}", "document 1, line 2", "invalid JSON: unexpected character"},
		{jsonHeader + "\n\"a\": \"hunter2", "document 1, line 2", "invalid JSON: unexpected end"},
		{jsonHeader + "\"a\": 1 // hunter2\n}", "document 1, line 1", "comments"},
		{"kind: List\nitems: hunter2", "document 1, line 1", "items is not a list"},
		{"kind: SecretList\nitems: {a: hunter2}", "document 1, line 1", "items is not a list"},
		{"kind: List\nItems: [" + flowB + "]", "document 1, line 1", "misspelt"},
		{"kind: List\nitems:\n- kind: List\n  items:\n  - " + flowB + "\n  - null", "document 1, line 6, item 1.2", "found null"},
		{"apiVersion: v1\nkind: List\nitems:\n- kind: Pod", "document 1, line 4, item 1", "no apiVersion"},
		{"[" + jsonA + ",\n{}]", "document 1, line 2, item 2", "no kind"},
		{"---\n---\nkind: [hunter2]", "document 2, line 3", "kind is a list"},
		{"kind: A\napiVersion: a/b/hunter2", "document 1, line 1", "GROUP/VERSION"},
	}
}

func TestReadFaults(t *testing.T) {
	for _, fault := range faults(t) {
		t.Run(fault.cause, func(t *testing.T) {
			objs, err := listutil.Read(strings.NewReader(fault.input))
			var located *listutil.Error
			require.ErrorAs(t, err, &located)
			assert.Nil(t, objs)
			assert.Equal(t, fault.where, located.Position.String())
			assert.ErrorContains(t, err, fault.cause)
			assert.NotContains(t, err.Error(), secret)
			assert.NotErrorIs(t, err, listutil.ErrLimit)
		})
	}
}

func FuzzRead(f *testing.F) {
	files, err := filepath.Glob("testdata/*.[jy]*")
	require.NoError(f, err)
	for _, file := range files {
		f.Add(readFile(f, file))
	}
	for _, fault := range faults(f) {
		f.Add(fault.input)
	}
	f.Add(header + "a: [1e3, '0755', \" \\t\\n\", !!str no]\nb: |\n  x\n   y\n")
	f.Fuzz(func(t *testing.T, input string) {
		objs, err := listutil.Read(strings.NewReader(input))
		if err != nil {
			require.ErrorAs(t, err, new(*listutil.Error))
			return
		}
		var out bytes.Buffer
		require.NoError(t, listutil.Write(&out, objs...))
		require.Equal(t, objs, mustRead(t, out.String()))
	})
}
