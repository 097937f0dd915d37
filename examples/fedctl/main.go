// Fedctl applies manifests to many Kubernetes clusters at once. It reads plain
// objects and KubeFed's federated ones, and needs no control plane.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/fedsync/fedsync/examples/fedctl/internal/command"
)

func main() {
	// What client-go logs also comes back as an error, which is reported in its place.
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a report of what was done. A second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(command.Run(ctx, os.Args[1:], command.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
