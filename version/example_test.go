package version_test

import (
	"context"
	"fmt"
	"log"

	"github.com/fedsync/fedsync/version"
)

// A record has an entry for each cluster that has a copy.
func Example() {
	ctx := context.Background()
	tracker := version.NewMemory()
	key := version.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	if err := tracker.Update(ctx, version.Change{Key: key, Set: map[string]version.Entry{"eu": {Version: "gen:3"}}}); err != nil {
		log.Fatal(err)
	}
	record, err := tracker.Get(ctx, key)
	fmt.Println(record.Clusters["eu"].Version, err)
	// Output: gen:3 <nil>
}
