package fleet

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sideBySide is how many tests run at once, unless -parallel says otherwise.
// Go's default is one for each core, but these tests mostly wait.
const sideBySide = "6"

// Main is the TestMain of a package whose tests share one server for each name.
// It hands the servers to prepare, runs the tests, and stops the servers.
func Main(m *testing.M, prepare func(context.Context, Fleet) error, names ...string) {
	if err := runTests(m, prepare, names); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M, prepare func(context.Context, Fleet) error, names []string) (err error) {
	if err := flag.Set("test.parallel", sideBySide); err != nil {
		return err
	}
	flag.Parse()
	servers, err := Start(names...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if err := prepare(context.Background(), servers); err != nil {
		return err
	}
	m.Run()
	return nil
}

// StartFor starts servers that one test has to itself, and stops them at its end.
func StartFor(t testing.TB, names ...string) Fleet {
	t.Helper()
	servers, err := Start(names...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, servers.Stop()) })
	return servers
}
