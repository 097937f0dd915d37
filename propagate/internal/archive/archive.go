// Package archive turns revisions into what a version.History stores, and back.
package archive

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/internal/inside"
	"github.com/fedsync/fedsync/internal/kinds"
)

// contentFormat is that of [stored], which later releases must keep reading.
const contentFormat = 1

// The lengths of a digest's two parts.
const (
	publicLength = 12
	randomLength = 8
)

// Content is what one revision consists of.
type Content struct {
	Resources []*federate.Resource
	// Waves are those of the whole call or bundle.
	Waves []labels.Selector
}

type stored struct {
	Format    int               `json:"format"`
	Waves     []string          `json:"waves,omitempty"`
	Resources []json.RawMessage `json:"resources"`
}

// NewDigest identifies the content. A Secret's values could be guessed from any hash, so content with a Secret
// gets a random part instead, and a new one each time. Label tells placement functions apart.
func (c Content) NewDigest(label string) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", c.waves())
	random := ""
	for _, resource := range c.sorted() {
		if resource.Ref().GroupKind() == kinds.Secret {
			random = "-" + strings.ToLower(rand.Text()[:randomLength])
			fmt.Fprintln(hash, resource.Ref())
			continue
		}
		data, err := resource.MarshalBinary()
		hash.Write(data)
		if err != nil {
			fmt.Fprintf(hash, "%q", label)
		}
	}
	return hex.EncodeToString(hash.Sum(nil))[:publicLength] + random
}

// MayBeSame reports whether two digests are of contents that differ at most in their Secrets.
func MayBeSame(a, b string) bool {
	publicA, _, _ := strings.Cut(a, "-")
	publicB, _, _ := strings.Cut(b, "-")
	return a != "" && publicA == publicB
}

// Equal does not compare placement functions.
func (c Content) Equal(other Content) bool {
	isSameSize := len(c.Resources) == len(other.Resources)
	return isSameSize && slices.Equal(c.waves(), other.waves()) && slices.EqualFunc(c.sorted(), other.sorted(), storeAlike)
}

// storeAlike allows for what storing loses, such as the difference between an empty map and none.
func storeAlike(a, b *federate.Resource) bool {
	if a.Equal(b) {
		return true
	}
	if a.Ref() != b.Ref() || inside.Of(a).Origin() != inside.Of(b).Origin() {
		return false
	}
	// Of a function, they have that there is one.
	dataOfA, _ := a.MarshalBinary()
	dataOfB, _ := b.MarshalBinary()
	return bytes.Equal(dataOfA, dataOfB)
}

// Without returns the content less the objects of some resources.
func (c Content) Without(resources []*federate.Resource) Content {
	refs := sets.New[federate.Ref]()
	for _, resource := range resources {
		refs.Insert(resource.Ref())
	}
	c.Resources = slices.DeleteFunc(slices.Clone(c.Resources), func(resource *federate.Resource) bool { return refs.Has(resource.Ref()) })
	return c
}

func (c Content) sorted() []*federate.Resource {
	return slices.SortedFunc(slices.Values(c.Resources), func(x, y *federate.Resource) int {
		a := x.Ref()
		b := y.Ref()
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (c Content) waves() (texts []string) {
	for _, wave := range c.Waves {
		texts = append(texts, wave.String())
	}
	return texts
}

// Encode fails with federate.ErrFunction for content that cannot be stored.
func (c Content) Encode() ([]byte, error) {
	out := stored{Format: contentFormat, Waves: c.waves()}
	for _, resource := range c.sorted() {
		data, err := resource.MarshalBinary()
		if err != nil {
			return nil, err
		}
		out.Resources = append(out.Resources, data)
	}
	return json.Marshal(out)
}

// Decode reads what Encode has written, in this release or an earlier one.
func Decode(data []byte) (c Content, _ error) {
	var in stored
	// The decoder's error could quote a Secret.
	if json.Unmarshal(data, &in) != nil {
		return Content{}, errors.New("its content is damaged")
	}
	if in.Format != contentFormat {
		return Content{}, fmt.Errorf("its content has format %d, which this release does not know", in.Format)
	}
	for _, text := range in.Waves {
		wave, err := labels.Parse(text)
		if err != nil {
			return Content{}, err
		}
		c.Waves = append(c.Waves, wave)
	}
	for _, data := range in.Resources {
		resource := &federate.Resource{}
		if err := resource.UnmarshalBinary(data); err != nil {
			return Content{}, err
		}
		c.Resources = append(c.Resources, resource)
	}
	return c, nil
}
