package version

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fedsync/fedsync/internal/kinds"
)

// The lengths of a hashed name's parts. Like all of this file, they are part
// of the stored format.
const (
	maxKindPart = 63
	maxNamePart = 63
	hashBytes   = 16
)

// address is where a record is stored. A ClusterPropagatedVersion has no namespace.
type address struct{ namespace, name string }

func (a address) kind() string {
	if a.namespace == "" {
		return clusterKind
	}
	return namespacedKind
}

// addressOf places the record of key: in sharedNamespace or, if that is empty,
// beside the object.
func addressOf(key Key, sharedNamespace string) address {
	home := key.Namespace
	if key.groupKind() == kinds.Namespace && home == "" {
		home = key.Name
	}
	namespace := cmp.Or(sharedNamespace, home)
	plain := address{namespace, strings.ToLower(key.Kind) + "-" + key.Name}
	// Use the plain name only if it maps back to this key. Then no other key can have it.
	if implied, ok := plain.impliedKey(); ok && implied == key && len(validation.IsDNS1123Subdomain(plain.name)) == 0 {
		return plain
	}
	return address{namespace, hashedName(key)}
}

// impliedKey returns the key that a plain name stands for.
func (a address) impliedKey() (Key, bool) {
	prefix, name, _ := strings.Cut(a.name, "-")
	plain, ok := plainKinds[prefix]
	if !ok {
		return Key{}, false
	}
	key := Key{Group: plain.group, Kind: plain.kind, Name: name}
	if key.groupKind() == kinds.Namespace {
		return key, name == a.namespace
	}
	key.Namespace = a.namespace
	return key, plain.namespaced == (a.namespace != "")
}

// hashedName puts a dot after the kind. A plain name has a dash there, so the two cannot collide.
func hashedName(key Key) string {
	var identity []byte
	for _, part := range []string{key.Group, key.Kind, key.Namespace, key.Name} {
		identity = fmt.Appendf(identity, "%d:%s", len(part), part)
	}
	sum := sha256.Sum256(identity)
	kind := strings.ReplaceAll(slug(key.Kind, maxKindPart), "-", "")
	return fmt.Sprintf("%s.%s-%x", kind, slug(key.Name, maxNamePart), sum[:hashBytes])
}

// slug makes a DNS label of text, no longer than limit.
func slug(text string, limit int) string {
	label := strings.Map(func(r rune) rune {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		}
		return '-'
	}, text)
	return cmp.Or(strings.Trim(label[:min(len(label), limit)], "-"), "x")
}
