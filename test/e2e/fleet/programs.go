package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Version is a state of the project, whose programs can be built.
type Version string

// The releases are read from the git history, so a shallow clone will not do.
const (
	FirstRelease  Version = "aa07d89"
	SecondRelease Version = "fadb8e8"
	WorkTree      Version = "work-tree"
)

// Root returns the repository's root.
func Root() string { return root }

// A test may change its folder later, and a build with -trimpath does not know its source.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "e2e", "fleet")); err == nil {
			break
		}
	}
	return dir
}()

// built has a func() (string, error) for each program that this process has asked for.
var built sync.Map

// Program returns the path of a program in examples, such as "fedctl", and builds it at the
// first call. The work tree's programs have the race detector if the caller has it.
func (v Version) Program(t testing.TB, name string) string {
	t.Helper()
	// Other tests share the build, so it must not end with this one.
	ctx := context.WithoutCancel(t.Context())
	once, _ := built.LoadOrStore(string(v)+"/"+name, sync.OnceValues(func() (string, error) { return v.build(ctx, name) }))
	program, err := once.(func() (string, error))()
	require.NoError(t, err)
	return program
}

// build uses one path for every package and run, so Go links a program only if it has changed.
func (v Version) build(ctx context.Context, name string) (string, error) {
	dir, err := v.buildDir()
	if err != nil {
		return "", err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()

	source, err := v.source(ctx, dir)
	if err != nil {
		return "", err
	}
	program := filepath.Join(dir, name)
	// From its own folder, for the dependencies that `go install` would use.
	args := []string{"-C", filepath.Join(source, folderOf(name)), "build", "-buildvcs=false", "-o", program}
	if v == WorkTree && hasRaceDetector() {
		args = append(args, "-race")
	}
	return program, execute(ctx, "go", args...)
}

func folderOf(program string) string {
	if program == "apps" {
		return filepath.Join("propagate", "operator", "examples", program)
	}
	return filepath.Join("examples", program)
}

// buildDir keeps a release outside the checkout, where no tool takes its source for ours.
func (v Version) buildDir() (string, error) {
	if v != WorkTree {
		cache, err := os.UserCacheDir()
		return filepath.Join(cache, "fedsync", "release-"+string(v)), err
	}
	if hasRaceDetector() {
		return filepath.Join(Root(), "bin", "test-race"), nil
	}
	return filepath.Join(Root(), "bin", "test"), nil
}

// source returns the version's root. It unpacks a release under dir, once.
func (v Version) source(ctx context.Context, dir string) (string, error) {
	if v == WorkTree {
		return Root(), nil
	}
	source := filepath.Join(dir, "source")
	if _, err := os.Stat(source); err == nil {
		return source, nil
	}
	// Under another name until it is whole, in case we are killed.
	archive := filepath.Join(dir, "source.tar")
	if err := execute(ctx, "git", "-C", Root(), "archive", "--prefix=unpacking/", "-o", archive, string(v)); err != nil {
		return "", fmt.Errorf("reading release %s needs a clone with the whole git history: %w", v, err)
	}
	if err := execute(ctx, "tar", "-xf", archive, "-C", dir); err != nil {
		return "", err
	}
	return source, os.Rename(filepath.Join(dir, "unpacking"), source)
}

// lockDir makes a folder, and waits until no other process builds in it. Closing the result unlocks it.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return lock, nil
}

func hasRaceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func execute(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// Env returns env for a program that a test starts. Many share the cores, and each idle
// thread spins before it sleeps, so it gets only one. A benchmark's program runs as it is shipped.
func Env(env ...string) []string {
	if isBenchmark() {
		return env
	}
	return append(env, "GOMAXPROCS=1")
}
