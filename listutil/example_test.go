package listutil_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/listutil"
)

func ExampleRead() {
	objs, err := listutil.Read(strings.NewReader(`
apiVersion: v1
kind: ConfigMapList
items:
- metadata: {name: colours}
- metadata: {name: prices}
---
{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
`))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, obj := range objs {
		fmt.Println(obj.GetKind(), obj.GetName())
	}
	// Output:
	// ConfigMap colours
	// ConfigMap prices
	// ServiceAccount robot
}

func ExampleFlatten() {
	roles := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "rbac.authorization.k8s.io/v1",
		"kind":       "RoleList",
		"items": []any{
			map[string]any{"metadata": map[string]any{"name": "reader"}},
			map[string]any{"metadata": map[string]any{"name": "writer"}},
		},
	}}
	objs, err := listutil.Flatten(roles)
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, obj := range objs {
		fmt.Println(obj.GetAPIVersion(), obj.GetKind(), obj.GetName())
	}
	// Output:
	// rbac.authorization.k8s.io/v1 Role reader
	// rbac.authorization.k8s.io/v1 Role writer
}

func ExampleDecoder() {
	decoder := listutil.NewDecoder(strings.NewReader(`apiVersion: v1
kind: SecretList
items:
- metadata: {name: token}
- metadata: {name: certificate}
---
apiVersion: v1
metadata: {name: robot}
`), listutil.DecoderOptions{MaxDocumentBytes: 1 << 20})
	for {
		obj, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s: %s\n", decoder.Position(), obj.GetName())
	}
	// Output:
	// document 1, line 4, item 1: token
	// document 1, line 5, item 2: certificate
	// document 2, line 7: the object has no kind
}

func ExampleWrite() {
	err := listutil.Write(os.Stdout, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "ConfigMap",
		"metadata":   map[string]any{"name": "settings", "finalizers": []string{"example.com/keep"}},
		"data":       map[string]string{"debug": "yes", "mode": "0755", "motd": "Hello,\nworld\n"},
	}})
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// ---
	// apiVersion: v1
	// data:
	//   debug: "yes"
	//   mode: "0755"
	//   motd: |
	//     Hello,
	//     world
	// kind: ConfigMap
	// metadata:
	//   finalizers:
	//   - example.com/keep
	//   name: settings
}
