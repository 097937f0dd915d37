package fleet_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/fedsync/fedsync/federate"
	"github.com/fedsync/fedsync/listutil"
	"github.com/fedsync/fedsync/propagate/fakecluster"
	"github.com/fedsync/fedsync/propagate/fleet"
)

// One ConfigMap is kept in two members.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	news := make(chan string)
	f, err := fleet.New(fleet.Options{OnStatus: func(key string) {
		select {
		case news <- key:
		case <-ctx.Done():
		}
	}})
	check(err)
	go func() { check(f.Start(ctx)) }()
	check(f.SetMembers([]fleet.Member{
		{Name: "eu", Client: fakecluster.New(fakecluster.Options{}).Client()},
		{Name: "us", Client: fakecluster.New(fakecluster.Options{}).Client()},
	}))

	objs, err := listutil.Read(strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"))
	check(err)
	resources, err := federate.Load(objs, federate.Options{Placement: federate.Everywhere()})
	check(err)
	check(f.Put(fleet.Bundle{Key: "shop", Resources: resources}))

	for key := range news {
		if status, _ := f.Status(key); status.Healthy {
			fmt.Println(status.Results)
			return
		}
	}
	// Output: [eu ConfigMap/default/settings Created us ConfigMap/default/settings Created]
}
