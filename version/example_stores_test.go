package version_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/fedsync/fedsync/version"
)

func ExampleCRStore() {
	ctx := context.Background()
	hub := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())

	store, err := version.NewCRStore(hub, version.CROptions{})
	if err != nil {
		log.Fatal(err)
	}
	key := version.Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
	err = store.Update(ctx, version.Change{Key: key, Set: map[string]version.Entry{"eu": {Version: "gen:3"}}})
	if err != nil {
		log.Fatal(err)
	}

	afterRestart, err := version.NewCRStore(hub, version.CROptions{})
	if err != nil {
		log.Fatal(err)
	}
	record, err := afterRestart.Get(ctx, key)
	fmt.Println(record.Clusters["eu"].Version, err)
	// Output: gen:3 <nil>
}

func ExampleCRDs() {
	for _, crd := range version.CRDs(version.CROptions{}) {
		fmt.Println(crd.GetName())
	}
	// Output:
	// propagatedversions.core.kubefed.io
	// clusterpropagatedversions.core.kubefed.io
}

func ExampleBuffer() {
	ctx := context.Background()
	store := version.NewMemory()
	key := version.Key{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	show := func(name string, tracker version.Tracker) {
		record, err := tracker.Get(ctx, key)
		fmt.Println(name, len(record.Clusters), err)
	}

	buffer := version.NewBuffer(store, version.BufferOptions{CacheFor: 10 * time.Minute})
	for _, cluster := range []string{"eu", "us"} {
		change := version.Change{Key: key, Set: map[string]version.Entry{cluster: {Version: "rv:7"}}}
		if err := buffer.Update(ctx, change); err != nil {
			log.Fatal(err)
		}
	}
	show("buffer:", buffer)
	show("store:", store)

	if err := buffer.Flush(ctx); err != nil { // one write for both clusters
		log.Print(err) // what failed stays pending
	}
	show("store, flushed:", store)
	// Output:
	// buffer: 2 <nil>
	// store: 0 <nil>
	// store, flushed: 2 <nil>
}
