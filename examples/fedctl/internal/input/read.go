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

const (
	stdinPath = "-"
	// blankSize is the largest size of a file that counts as blank: a byte order mark and a line end.
	blankSize = 6
)

const kustomizeAdvice = "this is input for kustomize, and no manifest: pipe `kubectl kustomize FOLDER` into -f -"

// sourceFiles mark a folder from which another tool makes manifests.
var sourceFiles = map[string]string{
	"kustomization.yaml": kustomizeAdvice,
	"kustomization.yml":  kustomizeAdvice,
	"Chart.yaml":         "this is a Helm chart, and no manifest: pipe `helm template NAME FOLDER` into -f -",
}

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

// Empty is the input that a failed build step may have left so.
type Empty struct {
	// Sources are the paths that have no objects, and the blank files inside a path.
	Sources []string
	// Folders are the empty ones inside a path.
	Folders []string
}

// Read reads files, folders and, for "-", stdin. Its error names every bad file.
// Input without a single object is an error too. In a folder, the files of passOver are not read.
func Read(ctx context.Context, paths []string, stdin io.Reader, passOver ...string) (Manifests, Empty, error) {
	r := reader{stdin: stdin}
	for _, path := range passOver {
		if info, err := os.Stat(path); err == nil {
			r.passOver = append(r.passOver, info)
		}
	}
	// A read from a terminal or a pipe cannot be interrupted, only abandoned.
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, path := range paths {
			r.readSource(path)
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return nil, Empty{}, ctx.Err()
	}
	if err := errors.Join(r.errs...); err != nil {
		return nil, Empty{}, err
	}
	if len(r.manifests) == 0 {
		return nil, Empty{}, fmt.Errorf("no objects in -f %s", strings.Join(paths, " -f "))
	}
	return r.manifests, r.empty, nil
}

type reader struct {
	// stdin is nil once it has been read.
	stdin     io.Reader
	passOver  []os.FileInfo
	manifests Manifests
	empty     Empty
	errs      []error
}

func (r *reader) add(manifests Manifests, err error) {
	r.manifests, r.errs = append(r.manifests, manifests...), append(r.errs, err)
}

// readSource reads a file, whatever its extension, or the manifests under a folder.
func (r *reader) readSource(path string) {
	objects, before := len(r.manifests), r.empty
	name := path
	if path == stdinPath {
		name = "standard input"
		r.readStdin(name)
	} else if info, err := os.Stat(path); err == nil && info.IsDir() {
		r.add(nil, r.readFolder(path, false))
	} else if err == nil {
		r.add(readFile(path))
	} else {
		r.add(nil, err)
	}
	if len(r.manifests) == objects {
		r.empty = Empty{Sources: append(before.Sources, name), Folders: before.Folders}
	}
}

func (r *reader) readStdin(name string) {
	if r.stdin == nil {
		r.add(nil, errors.New("standard input can be read only once"))
		return
	}
	r.add(decode(name, r.stdin))
	r.stdin = nil
}

// readFolder reads a folder recursively. Unlike filepath.WalkDir it follows symbolic
// links, because the objects of a skipped folder would be pruned. The system refuses
// a cycle of links. Empty folders under a hidden one, such as .git, are normal and
// are not reported.
func (r *reader) readFolder(folder string, hidden bool) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	// The other files of a chart or a kustomization would only add misleading errors.
	for _, entry := range entries {
		if sourceFiles[entry.Name()] != "" {
			if _, err := readFile(filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	if len(entries) == 0 && !hidden {
		r.empty.Folders = append(r.empty.Folders, folder)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			return err
		case slices.ContainsFunc(r.passOver, func(other os.FileInfo) bool { return os.SameFile(info, other) }):
		case info.IsDir():
			if err := r.readFolder(path, hidden || strings.HasPrefix(entry.Name(), ".")); err != nil {
				return err
			}
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			manifests, err := readFile(path)
			if len(manifests) == 0 && info.Size() <= blankSize {
				r.empty.Sources = append(r.empty.Sources, path)
			}
			r.add(manifests, err)
		}
	}
	return nil
}

func readFile(path string) (Manifests, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	manifests, err := decode(path, file)
	if advice := sourceFiles[filepath.Base(path)]; err != nil && advice != "" {
		return nil, fmt.Errorf("%s: %s", path, advice)
	}
	return manifests, err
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
