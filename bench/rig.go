package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/gateway/api"
	"github.com/hearsay/hearsay/internal/process/task"
)

// program returns the path that is given or, if that is empty, of this tree's program,
// built as a release is, in a directory that remove deletes.
func program(ctx context.Context, given string) (path string, remove func(), err error) {
	if given != "" {
		return given, func() {}, nil
	}
	dir, err := os.MkdirTemp("", "hearsay-bench-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	build := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", dir, "./cmd/hearsay")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		remove()
		return "", nil, fmt.Errorf("building hearsay: %w: %s", err, out)
	}
	return filepath.Join(dir, "hearsay"), remove, nil
}

// rig is the real binary, and all that has been started with it.
type rig struct {
	binary, dir string
	cleanup     []func()
}

// withRig calls measure with a new rig, and then stops what it started and removes its files.
func withRig(binary string, measure func(*rig) error) error {
	dir, err := os.MkdirTemp("", "hearsay-bench-")
	if err != nil {
		return err
	}
	r := &rig{binary: binary, dir: dir}
	err = measure(r)
	for _, stop := range slices.Backward(r.cleanup) {
		stop()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (r *rig) command(ctx context.Context, node string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, r.binary, append(args, "--dir", filepath.Join(r.dir, node))...)
}

func (r *rig) background(cmd *exec.Cmd) error {
	err := cmd.Start()
	if err == nil {
		r.cleanup = append(r.cleanup, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	return err
}

// open opens a node in this process.
func (r *rig) open(ctx context.Context, options ...hearsay.Option) (*hearsay.Node, error) {
	node, err := hearsay.Open(ctx, append(options, onTCP)...)
	if err == nil {
		r.cleanup = append(r.cleanup, func() { _ = node.Close() })
	}
	return node, err
}

// nodeProcess is `hearsay node`, and a client of its control socket.
type nodeProcess struct {
	*api.Client
	name  string
	pid   int
	id    identity.Node
	addrs []string
}

// node starts a node, and waits until it answers.
func (r *rig) node(ctx context.Context, name string, args ...string) (*nodeProcess, error) {
	cmd := r.command(ctx, name, append([]string{"node"}, args...)...)
	if err := r.background(cmd); err != nil {
		return nil, err
	}
	n := &nodeProcess{Client: api.NewClient(filepath.Join(r.dir, name)), name: name, pid: cmd.Process.Pid}
	r.cleanup = append(r.cleanup, n.Close)
	status, err := n.await(ctx, func(s hearsay.Status) bool { return len(s.Addrs) > 0 })
	n.id, n.addrs = status.ID, status.Addrs
	return n, err
}

// await asks the node for its status until ready says so.
func (n *nodeProcess) await(ctx context.Context, ready func(hearsay.Status) bool) (hearsay.Status, error) {
	for i := 0; i < 1200 && ctx.Err() == nil; i++ {
		if status, err := n.Status(ctx); err == nil && ready(status) {
			return status, nil
		}
		task.Sleep(ctx, 50*time.Millisecond)
	}
	return hearsay.Status{}, fmt.Errorf("node %s never became ready", n.name)
}
