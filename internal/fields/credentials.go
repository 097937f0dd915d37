package fields

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/marker"
	"github.com/fedsync/fedsync/internal/tree"
)

func serviceAccountRules() []rule {
	return []rule{{
		retain: func(desired, live map[string]any) {
			declared := marker.DeclaredOn(live)
			RetainAdded(desired, live, "secrets", "name", declared.Secrets)
			RetainAdded(desired, live, "imagePullSecrets", "name", declared.ImagePullSecrets)
		},
		strip: func(account, _ map[string]any) {
			name := tree.String(account, "metadata", "name")
			written := func(secret map[string]any) bool {
				secretName := tree.String(secret, "name")
				return !strings.HasPrefix(secretName, name+"-token-") && !strings.HasPrefix(secretName, name+"-dockercfg-")
			}
			tree.Filter(account, written, "secrets")
			tree.Filter(account, written, "imagePullSecrets")
		},
	}}
}

// RetainAdded merges a list that both the template and the member add to. It keeps
// live's items in live's order, but drops those that an earlier template declared
// (once) and this one does not. Items are identified as by ItemIDs.
func RetainAdded(desired, live map[string]any, list, key string, once []string) {
	if len(tree.List(live, list)) == 0 {
		return
	}
	declared := slices.Clone(tree.List(desired, list))
	var merged []any
	for _, item := range tree.List(live, list) {
		id := itemID(item, key)
		if i := slices.IndexFunc(declared, func(other any) bool { return itemID(other, key) == id }); i >= 0 {
			merged = append(merged, declared[i])
			declared = slices.Delete(declared, i, i+1)
		} else if !slices.Contains(once, id) {
			merged = append(merged, tree.Copy(item))
		}
	}
	desired[list] = append(merged, declared...)
	tree.DeleteIfEmpty(desired, list)
}

// ItemIDs identifies a list's items: a string by itself, a map by its key field.
func ItemIDs(items []any, key string) []string {
	var ids []string
	for _, item := range items {
		ids = append(ids, itemID(item, key))
	}
	return ids
}

func itemID(item any, key string) string {
	if fields, ok := item.(map[string]any); ok {
		item = fields[key]
	}
	id, _ := item.(string)
	return id
}

func secretRules() []rule {
	isToken := func(secret map[string]any) bool { return secret["type"] == "kubernetes.io/service-account-token" }
	return []rule{
		{normalize: foldStringData},
		assigned("data", "token").when(isToken),
		assigned("data", "ca.crt").when(isToken),
		assigned("data", "service-ca.crt").when(isToken),
		assigned("data", "namespace").when(isToken),
		annotation("kubernetes.io/service-account.uid"),
	}
}

// foldStringData moves stringData into data, as a server would. If we left that to
// the server, an apply would never remove a key dropped from stringData, and a type
// error would print the value.
func foldStringData(secret map[string]any) error {
	for _, field := range []string{"data", "stringData"} {
		values, ok := secret[field].(map[string]any)
		if !ok && secret[field] != nil {
			return errors.New(field + " must be a map of strings")
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if len(validation.IsConfigMapKey(key)) > 0 {
				return errors.New(field + " has a key that is not valid (withheld: it may hold a value); is a space missing after a colon?")
			}
			value, ok := values[key].(string)
			if !ok && values[key] != nil {
				return fmt.Errorf("%s[%q] must be a string: put it in quotes", field, key)
			}
			if field == "stringData" {
				tree.Set(secret, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
			} else if _, err := base64.StdEncoding.DecodeString(value); err != nil {
				return fmt.Errorf("data[%q] is not base64: encode it, or move it to stringData", key)
			}
		}
	}
	delete(secret, "stringData")
	return nil
}
