// Package images rewrites the references of container images. Its errors quote no image.
package images

import (
	"cmp"
	_ "crypto/sha256" // A digest is valid only if its algorithm is linked in.
	_ "crypto/sha512"
	"errors"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fedsync/fedsync/internal/fields"
)

// Parts replace those of an image. An empty one changes nothing.
type Parts struct{ Registry, Repository, Tag, Digest string }

// Paths returns where a built-in kind may have images, with * for a list's items.
func Paths(gk schema.GroupKind) (paths [][]string) {
	for _, spec := range fields.PodSpecPaths(gk) {
		for _, rest := range []string{"containers/*/image", "initContainers/*/image", "ephemeralContainers/*/image", "volumes/*/image/reference"} {
			paths = append(paths, append(spec[:len(spec):len(spec)], strings.Split(rest, "/")...))
		}
	}
	return paths
}

// QuoteGlob returns the glob that matches only text.
var QuoteGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// Matches reports whether a glob matches an image, less its tag and digest. A * also matches slashes.
func Matches(glob, image string) (bool, error) {
	name, _, _ := strings.Cut(image, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name = name[:colon]
	}
	hideSlashes := strings.NewReplacer("/", "\x00").Replace
	matches, err := path.Match(hideSlashes(cmp.Or(glob, "*")), hideSlashes(name))
	if err != nil {
		return false, errors.New("match is not a valid glob")
	}
	return matches, nil
}

// Check refuses a part that no image could have.
func (p Parts) Check() error {
	_, err := p.Rewrite("example.com/image")
	return err
}

// Rewrite returns an image with some parts replaced.
func (p Parts) Rewrite(image string) (string, error) {
	old, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", errors.New("the image is not a valid reference")
	}
	name, err := p.name(image, old)
	if err != nil {
		return "", err
	}
	tag, sum := "", ""
	if tagged, ok := old.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	if digested, ok := old.(reference.Digested); ok && (p.Tag == "" || p.Tag == tag) {
		sum = digested.Digest().String()
	}
	tag, sum = cmp.Or(p.Tag, tag), cmp.Or(p.Digest, sum)
	if tag != "" {
		if _, err := reference.WithTag(old, tag); err != nil {
			return "", errors.New("the tag is not valid")
		}
		name += ":" + tag
	}
	if sum != "" {
		if _, err := digest.Parse(sum); err != nil {
			return "", errors.New("the digest is not valid: write it as sha256:HEX")
		}
		name += "@" + sum
	}
	return name, nil
}

// name returns the new registry and repository. What is not replaced stays as it was written.
func (p Parts) name(image string, old reference.Named) (string, error) {
	domain, repository := reference.Domain(old), reference.Path(old)
	written, _, _ := strings.Cut(image, "/")
	if !strings.Contains(image, "/") || !isHost(written) {
		written = ""
	}
	registry := strings.TrimSuffix(p.Registry, "/")
	if p.Registry == "" {
		registry = written
		// Docker Hub's library/ is added only for a new registry.
		if domain == "docker.io" && !strings.HasPrefix(strings.TrimPrefix(image, written+"/"), "library/") {
			repository = strings.TrimPrefix(repository, "library/")
		}
	} else if host, _, _ := strings.Cut(registry, "/"); !isHost(host) || !isName(registry+"/image") {
		return "", errors.New("the registry is not valid: write a host with a dot or a port, and no scheme, as in mirror.example:5000/team")
	}
	if inRegistry, isThere := strings.CutPrefix(old.Name(), registry+"/"); isThere && p.Registry != "" {
		// A registry's own path is not added twice.
		repository = inRegistry
	}
	name := cmp.Or(p.Repository, repository)
	if registry != "" {
		name = registry + "/" + name
	}
	if !isName(name) {
		return "", errors.New("the repository is not valid, or the name is too long")
	}
	return name, nil
}

// isHost reports whether a runtime reads the first segment of a name as a registry.
func isHost(segment string) bool {
	return strings.ContainsAny(segment, ".:") || segment == "localhost" || segment != strings.ToLower(segment)
}

func isName(name string) bool {
	named, err := reference.ParseNormalizedNamed(name)
	return err == nil && reference.IsNameOnly(named)
}
