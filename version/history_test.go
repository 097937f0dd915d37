package version_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/version"
	"github.com/fedsync/fedsync/version/versiontest"
)

var secrets = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}

func secretsHub(objs ...runtime.Object) *dynamicfake.FakeDynamicClient {
	return dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{secrets: "SecretList"}, objs...)
}

func historyOn(t *testing.T, hub *dynamicfake.FakeDynamicClient, keep int) version.History {
	history, err := version.NewSecretHistory(hub, "history", version.HistoryOptions{Keep: keep})
	require.NoError(t, err)
	return history
}

func storedSecrets(t *testing.T, hub *dynamicfake.FakeDynamicClient) []unstructured.Unstructured {
	list, err := hub.Resource(secrets).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	return list.Items
}

func TestHistoryContract(t *testing.T) {
	t.Run("Memory", func(t *testing.T) {
		versiontest.RunHistory(t, func(t *testing.T) version.History {
			history, err := version.NewMemoryHistory(version.HistoryOptions{})
			require.NoError(t, err)
			return history
		})
	})
	t.Run("Secrets", func(t *testing.T) {
		versiontest.RunHistory(t, func(t *testing.T) version.History { return historyOn(t, secretsHub(), 0) })
	})
}

func TestAWriterThatIsKilledAtAnyPointLosesNoSecret(t *testing.T) {
	for lastWrite := range 4 {
		synctest.Test(t, func(t *testing.T) {
			hub := secretsHub()
			history := historyOn(t, hub, 1)
			add := func(text string) error {
				_, err := history.Add(t.Context(), "shop", version.Revision{Digest: text}, []byte(text))
				return err
			}
			require.NoError(t, add("first"))
			writesLeft := lastWrite
			hub.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
				if action.GetVerb() != "get" {
					writesLeft--
				}
				return writesLeft < 0, nil, errors.New("killed")
			})
			_ = add("second") // Whether it counts depends on where it was killed.
			writesLeft = 1000

			all, err := history.List(t.Context(), "shop")
			require.NoError(t, err)
			content, err := history.Read(t.Context(), "shop", all[0].Number)
			require.NoError(t, err)
			assert.Equal(t, all[0].Digest, string(content))
			<-time.After(2 * time.Hour)
			require.NoError(t, add("third"))
			assert.Len(t, storedSecrets(t, hub), 2, "killed after %d writes", lastWrite)
			require.NoError(t, history.Delete(t.Context(), "shop"))
			assert.Empty(t, storedSecrets(t, hub))
		})
	}
}

func TestFormat1History(t *testing.T) {
	var stored []runtime.Object
	for _, secret := range readGolden[*unstructured.Unstructured](t, "history.yaml") {
		stored = append(stored, secret)
	}
	hub := secretsHub(stored...)
	history := historyOn(t, hub, 0)
	all, err := history.List(t.Context(), "fedsync/shop")
	require.NoError(t, err)
	assert.Equal(t, []version.Revision{{
		Number: 1, Digest: "0123456789ab", Label: "v1", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Author: "ci", Outcome: version.RolledBack, Message: "it crashes",
	}}, all)
	content, err := history.Read(t.Context(), "fedsync/shop", 1)
	require.NoError(t, err)
	assert.Equal(t, "content", string(content))

	require.NoError(t, history.SetOutcome(t.Context(), "fedsync/shop", 1, version.RolledBack, "it crashes"))
	for _, written := range storedSecrets(t, hub) {
		assert.Contains(t, stored, runtime.Object(&written))
	}
}
