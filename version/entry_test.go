package version_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fedsync/fedsync/version"
)

func object(kind, value string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind,
		"metadata": map[string]any{"name": "settings", "namespace": "shop"},
		"data":     map[string]any{"key": value},
	}}
}

// A controller that does its own writing can use a tracker alone.
func ExampleEntry_Current() {
	ctx, tracker := context.Background(), version.NewMemory()
	var live *unstructured.Unstructured

	reconcile := func(desired *unstructured.Unstructured) {
		key := version.KeyOf(desired)
		record, err := tracker.Get(ctx, key)
		if err != nil {
			log.Fatal(err)
		}
		if record.Clusters["eu"].Current(desired, live) {
			fmt.Println("current")
			return
		}
		live = desired.DeepCopy() // Here goes your own create or update.
		change := version.Change{Key: key, Set: map[string]version.Entry{"eu": version.NewEntry(desired, live)}}
		if err := tracker.Update(ctx, change); err != nil {
			log.Fatal(err)
		}
		fmt.Println("written")
	}

	reconcile(object("ConfigMap", "one"))
	live.SetLabels(map[string]string{"added-by": "the-member"})
	reconcile(object("ConfigMap", "one"))
	live.Object["data"] = map[string]any{"key": "drifted"}
	reconcile(object("ConfigMap", "one"))
	reconcile(object("ConfigMap", "two"))
	// Output:
	// written
	// current
	// written
	// written
}

func TestEntryOfASecretCannotBeRecomputedFromTheRecord(t *testing.T) {
	desired, stored := object("Secret", "AAAA"), object("Secret", "AAAA")
	assert.Equal(t, version.Entry{Version: "rv:"}, version.NewEntry(desired, stored))

	stored.SetUID("one")
	entry := version.NewEntry(desired, stored)
	assert.Empty(t, entry.UID)
	assert.True(t, entry.Current(desired, stored))
	assert.False(t, entry.Current(object("Secret", "BBBB"), stored))

	stored.SetUID("another")
	assert.NotEqual(t, entry.DesiredHash, version.NewEntry(desired, stored).DesiredHash)
	assert.NotEqual(t, entry.StoredHash, version.NewEntry(desired, stored).StoredHash)
}
