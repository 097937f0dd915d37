// Command demo runs a hub, three members and the controller on loopback, until interrupted.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fedsync/fedsync/test/e2e/controller"
	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const guide = `
A hub, three members and the controller are running. The members have no nodes, so no Pod starts.
  cluster1 region=eu tier=prod    cluster2 region=us tier=prod    cluster3 region=us tier=canary

In another terminal:

  export KUBECONFIG=%s PATH=%s:"$PATH"

  # Federate some objects, and see where they went.
  kubectl create namespace shop
  kubectl apply -f %s
  kubectl get federated -n shop
  kubectl --context cluster2 get deployments,services,configmaps -n shop

  # Delete a copy. It comes back.
  kubectl --context cluster2 delete configmap settings -n shop
  kubectl --context cluster2 get configmap settings -n shop

  # Move an object.
  kubectl patch fcm settings -n shop --type merge -p '{"spec":{"placement":{"clusters":[{"name":"cluster1"}]}}}'
  kubectl get fcm settings -n shop -o yaml

Ctrl-C stops and removes everything. The controller's log follows.

`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "fedsync-demo")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Println("Building the controller, and starting four API servers...")
	root, err := controller.Root(ctx)
	if err != nil {
		return err
	}
	binary, err := controller.Build(ctx, root, dir)
	if err != nil {
		return err
	}
	servers, err := fleet.Start("hub", "cluster1", "cluster2", "cluster3")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	if err := errors.Join(servers.WriteKubeconfig(kubeconfig), controller.PrepareHub(ctx, servers[0])); err != nil {
		return err
	}

	fmt.Printf(guide, quote(kubeconfig), quote(filepath.Dir(fleet.Binary("kubectl"))), quote(filepath.Join(root, "test", "fixture", "kubefed", "input.yaml")))
	cmd := exec.CommandContext(ctx, binary, "--kubeconfig", kubeconfig, "-v1",
		"--cluster", "cluster1:region=eu,tier=prod", "--cluster", "cluster2:region=us,tier=prod", "--cluster", "cluster3:region=us,tier=canary")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Run(); ctx.Err() == nil {
		return errors.Join(errors.New("the controller has ended"), err)
	}
	return nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
