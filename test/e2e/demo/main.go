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
	"sync"
	"syscall"
	"time"

	"github.com/fedsync/fedsync/test/e2e/fleet"
)

const guide = `
A hub, three members and the controller are running.
  cluster1 region=eu tier=prod    cluster2 region=us tier=prod    cluster3 region=us tier=canary

No Pod runs. The demo marks each Deployment as available, or as failed if an image's tag is "broken".
Each Job succeeds, and each load balancer gets a made-up name.

In another terminal, at the repository's root:

  source bin/demo/env

Then follow docs/tutorial-rollout.md, or try the controller:

  kubectl create namespace shop
  kubectl apply -f test/fixture/kubefed/input.yaml
  kubectl get federated -n shop
  kubectl --context cluster2 get deployments,services,configmaps -n shop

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
	root := fleet.Root()
	dir, err := claimDir(filepath.Join(root, "bin", "demo"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dir.remove()) }()

	fmt.Println("Building the controller and fedctl. The first time, this takes a few minutes...")
	if err := dir.build(ctx, root); err != nil {
		return unlessInterrupted(ctx, err)
	}
	fmt.Println("Starting four API servers...")
	servers, err := fleet.Start("hub", "cluster1", "cluster2", "cluster3")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, servers.Stop()) }()
	if err := errors.Join(dir.writeAccess(servers), fleet.PrepareHub(ctx, servers[0])); err != nil {
		return unlessInterrupted(ctx, err)
	}
	return unlessInterrupted(ctx, serve(ctx, dir, servers[1:]))
}

// serve returns when ctx ends or the controller does, once all that it started has ended.
func serve(ctx context.Context, dir workDir, members fleet.Fleet) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, member := range members {
		running.Go(func() { playDeployments(ctx, member) })
		running.Go(func() { playJobs(ctx, member) })
		running.Go(func() { playLoadBalancers(ctx, member) })
		running.Go(func() {
			if err := unlessInterrupted(ctx, deleteNamespaces(ctx, dir, member)); err != nil {
				fmt.Fprintf(os.Stderr, "demo: a deleted Namespace will stay Terminating in %s: %v\n", member.Name, err)
			}
		})
	}
	fmt.Print(guide)
	cmd := command(ctx, dir.file("controller"), "--kubeconfig", dir.file("kubeconfig"), "-v1",
		"--cluster", "cluster1:region=eu,tier=prod", "--cluster", "cluster2:region=us,tier=prod", "--cluster", "cluster3:region=us,tier=canary")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return errors.Join(errors.New("the controller has ended"), cmd.Run())
}

// command gives a program a process group of its own. Ctrl-C then reaches only
// the demo, which would otherwise take the program's end for a failure.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// unlessInterrupted drops the error that Ctrl-C causes.
func unlessInterrupted(ctx context.Context, err error) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return err
}
