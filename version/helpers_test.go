package version_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fedsync/fedsync/version"
)

func configMap(name string) version.Key {
	return version.Key{Kind: "ConfigMap", Namespace: "shop", Name: name}
}

func setVersion(t *testing.T, tracker version.Tracker, key version.Key, cluster, copyVersion string) {
	t.Helper()
	change := version.Change{Key: key, Set: map[string]version.Entry{cluster: {Version: copyVersion}}}
	require.NoError(t, tracker.Update(t.Context(), change))
}

func getRecord(t *testing.T, tracker version.Tracker, key version.Key) version.Record {
	t.Helper()
	record, err := tracker.Get(t.Context(), key)
	require.NoError(t, err)
	return record
}

func listRecords(t *testing.T, tracker version.Tracker) []version.Record {
	t.Helper()
	records, err := tracker.List(t.Context(), version.ListOptions{})
	require.NoError(t, err)
	return records
}
