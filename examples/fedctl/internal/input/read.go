// Package input reads the manifests that -f names, and remembers where each
// object came from so that errors can point there.
package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/listutil"
)

const stdinPath = "-"

// Manifests are objects, with lists expanded, in the order of their files.
type Manifests []Manifest

// Manifest is one object and its place in the input.
type Manifest struct {
	Object   *unstructured.Unstructured
	File     string
	Position listutil.Position
}

// Objects returns the objects alone.
func (m Manifests) Objects() []*unstructured.Unstructured {
	objs := make([]*unstructured.Unstructured, len(m))
	for i := range m {
		objs[i] = m[i].Object
	}
	return objs
}

// Read reads files, folders and, for "-", stdin. Its error names every bad file.
// Input without a single object is an error too.
func Read(ctx context.Context, paths []string, stdin io.Reader) (Manifests, error) {
	var (
		manifests Manifests
		err       error
	)
	// A read from a terminal or a pipe cannot be interrupted, only abandoned.
	done := make(chan struct{})
	go func() {
		defer close(done)
		manifests, err = readAll(paths, stdin)
	}()
	select {
	case <-done:
		return manifests, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func readAll(paths []string, stdin io.Reader) (Manifests, error) {
	var (
		all  Manifests
		errs []error
	)
	add := func(manifests Manifests, err error) {
		all, errs = append(all, manifests...), append(errs, err)
	}
	for i, path := range paths {
		switch {
		case path != stdinPath:
			files, err := filesAt(path)
			add(nil, err)
			for _, file := range files {
				add(readFile(file))
			}
		case slices.Contains(paths[:i], stdinPath):
			add(nil, errors.New("standard input can be read only once"))
		default:
			add(decode("standard input", stdin))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no objects in -f %s", strings.Join(paths, " -f "))
	}
	return all, nil
}

// filesAt returns path itself, whatever its extension, or the manifests under it.
func filesAt(path string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	return filesUnder(path)
}

// filesUnder follows symbolic links, unlike filepath.WalkDir: a folder that was
// passed over would have its objects pruned. The system refuses a cycle of links.
func filesUnder(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			return nil, err
		case info.IsDir():
			nested, err := filesUnder(path)
			if err != nil {
				return nil, err
			}
			files = append(files, nested...)
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			files = append(files, path)
		}
	}
	return files, nil
}

func readFile(path string) (Manifests, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decode(path, file)
}

func decode(name string, r io.Reader) (Manifests, error) {
	var manifests Manifests
	decoder := listutil.NewDecoder(r, listutil.DecoderOptions{})
	for {
		obj, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			return manifests, nil
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		manifests = append(manifests, Manifest{Object: obj, File: name, Position: decoder.Position()})
	}
}
