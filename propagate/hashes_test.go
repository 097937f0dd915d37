package propagate_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fedsync/fedsync/internal/tree"
	"github.com/fedsync/fedsync/propagate"
	"github.com/fedsync/fedsync/test/fixture"
	"github.com/fedsync/fedsync/version"
)

// The hashes are those of the first release. If a later one computed others, it
// would rewrite every copy that is on record.
func TestHashesFormat1(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile("testdata/hashes/" + name)
		require.NoError(t, err)
		return string(content)
	}
	resources, copies := fixture.Resources(t, read("input.yaml")), fixture.Objects(t, read("copies.yaml"))
	for serverSide, want := range map[bool][]string{
		false: {
			"57d78215b2bf3fb1a321d7ef1436c2bb 16747dbd672861fc9be739d3567f294c",
			"b76a33b8e6364b3e27b4fa3585b7206e 4e4d54a190079bbd5322f455fa5829d3",
			"8526910e84215bc5cfd53e73cca558c2 fe85719dc0eb8b4b1716498a10da4324",
		},
		true: {
			"57d78215b2bf3fb1a321d7ef1436c2bb e60de601d79e3e6cdf0a197cb3623f0d",
			"b76a33b8e6364b3e27b4fa3585b7206e 4e4d54a190079bbd5322f455fa5829d3",
			"8526910e84215bc5cfd53e73cca558c2 b7d4737095b324d46a7d998ce4b8dcbb",
		},
	} {
		var got []string
		for i, resource := range resources {
			tracker := version.NewMemory()
			f := newFakes(t, propagate.Options{Owner: "shop", Tracker: tracker, ServerSideApply: serverSide})
			live := copies[i].DeepCopy()
			if !serverSide {
				// That release counted all additions as drift. Now it takes a manager without a name.
				for _, entry := range tree.Maps(live.Object, "metadata", "managedFields") {
					if entry["manager"] == "mesh" || entry["manager"] == "operator" {
						entry["manager"] = "before-first-apply"
					}
				}
			}
			// The server answers every request with the same copy.
			f.eu.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, live.DeepCopy(), nil })
			_, err := f.Sync(t.Context(), resources[i:i+1], onlyEU)
			require.NoError(t, err)
			record, err := tracker.Get(t.Context(), version.Key(resource.Ref()))
			require.NoError(t, err)
			got = append(got, record.Clusters["eu"].DesiredHash+" "+record.Clusters["eu"].StoredHash)
		}
		assert.Equal(t, want, got, "server-side: %t", serverSide)
	}
}
