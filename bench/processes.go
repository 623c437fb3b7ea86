package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/bench"
)

const (
	pipedEvents = 500_000
	idlePeers   = 10
	idleTopics  = 1000
	idleSettle  = 10 * time.Second
	idleFor     = 10 * time.Second
)

// rig is the real binary, and all that has been started with it.
type rig struct {
	dir     string
	cleanup []func()
}

// processes measures what needs the real binary: pub to sub beside the library on the same two nodes, and an idle node.
func processes(ctx context.Context) (figures, error) {
	dir, err := os.MkdirTemp("", "hearsay-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if out, err := exec.CommandContext(ctx, "go", "-C", "..", "build", "-o", dir, "./cmd/hearsay").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building hearsay: %w: %s", err, out)
	}
	got := figures{}
	for _, measure := range []func(*rig, context.Context, figures) error{(*rig).pipe, (*rig).library, (*rig).idle} {
		r := &rig{dir: dir}
		err := measure(r, ctx, got)
		for _, stop := range slices.Backward(r.cleanup) {
			stop()
		}
		if err != nil {
			return nil, err
		}
	}
	return got, nil
}

func (r *rig) command(ctx context.Context, node string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(r.dir, "hearsay"), append(args, "--dir", filepath.Join(r.dir, node))...)
}

func (r *rig) background(cmd *exec.Cmd) error {
	err := cmd.Start()
	if err == nil {
		r.cleanup = append(r.cleanup, func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() })
	}
	return err
}

// await asks a node for its status until ready says so.
func (r *rig) await(ctx context.Context, node string, ready func(hearsay.Status) bool) (status hearsay.Status, err error) {
	for range 600 {
		out, err := r.command(ctx, node, "status", "--json").Output()
		if err == nil && json.Unmarshal(out, &status) == nil && ready(status) {
			return status, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return status, fmt.Errorf("node %s never became ready", node)
}

func (r *rig) node(ctx context.Context, name string, args ...string) (pid int, addr string, err error) {
	cmd := r.command(ctx, name, append([]string{"node"}, args...)...)
	if err := r.background(cmd); err != nil {
		return 0, "", err
	}
	status, err := r.await(ctx, name, func(s hearsay.Status) bool { return len(s.Addrs) > 0 })
	if err != nil {
		return 0, "", err
	}
	return cmd.Process.Pid, status.Addrs[0], nil
}

func (r *rig) open(ctx context.Context, options ...hearsay.Option) (*hearsay.Node, error) {
	node, err := hearsay.Open(ctx, append(options, onTCP)...)
	if err == nil {
		r.cleanup = append(r.cleanup, func() { _ = node.Close() })
	}
	return node, err
}

// pipe times lines from pub at one durable node to sub at another.
func (r *rig) pipe(ctx context.Context, got figures) error {
	_, addr, err := r.node(ctx, "a")
	if err == nil {
		_, _, err = r.node(ctx, "b", "--peer", addr)
	}
	if err == nil {
		_, err = r.await(ctx, "b", func(s hearsay.Status) bool { return s.Nodes == 2 })
	}
	if err != nil {
		return err
	}
	sub := r.command(ctx, "b", "sub", subject, "--count", fmt.Sprint(pipedEvents), "--timeout", "2m")
	said, err := sub.StderrPipe()
	if sub.Stdout = io.Discard; err == nil {
		err = sub.Start()
	}
	if err != nil {
		return err
	}
	_, _ = bufio.NewReader(said).ReadString('\n') // "subscribed"
	pub := r.command(ctx, "a", "pub", subject)
	pub.Stdin = bytes.NewReader(bytes.Repeat(append(bytes.Repeat([]byte{'x'}, payloadSize), '\n'), pipedEvents))
	start := time.Now()
	err = errors.Join(pub.Run(), sub.Wait())
	got["pipe"] = pipedEvents / time.Since(start).Seconds()
	return err
}

// library is pipe without the processes.
func (r *rig) library(ctx context.Context, got figures) error {
	a, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "c")))
	if err != nil {
		return err
	}
	b, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "d")), hearsay.Peers(a.Addrs()[0]))
	if err != nil {
		return err
	}
	for b.Status().Nodes < 2 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	sub, err := b.Subscribe(ctx, subject)
	if err != nil {
		return err
	}
	start, published := time.Now(), make(chan error, 1)
	go func() { published <- publish(ctx, a, bytes.Repeat([]byte{'x'}, payloadSize), pipedEvents) }()
	err = errors.Join(read(ctx, sub, pipedEvents), <-published)
	got["library"] = pipedEvents / time.Since(start).Seconds()
	return err
}

// idle watches a durable node at the centre of a star, when all follow every topic and each topic has had an event.
func (r *rig) idle(ctx context.Context, got figures) error {
	pid, addr, err := r.node(ctx, "idle")
	if err == nil {
		err = r.background(r.command(ctx, "idle", "sub", "bench.*", "--from", "start"))
	}
	for peer := 0; err == nil && peer < idlePeers; peer++ {
		var node *hearsay.Node
		if node, err = r.open(ctx, hearsay.Peers(addr)); err == nil {
			_, err = node.Subscribe(ctx, "bench.*")
		}
		for topic := peer; err == nil && topic < idleTopics; topic += idlePeers {
			_, err = node.Publish(ctx, bench.TopicName(topic), payload())
		}
	}
	if err != nil {
		return err
	}
	_, err = r.await(ctx, "idle", func(s hearsay.Status) bool {
		settled := func(t hearsay.TopicStatus) bool { return t.Events == 1 && len(t.Children) == idlePeers }
		return len(s.Topics) == idleTopics && !slices.ContainsFunc(s.Topics, func(t hearsay.TopicStatus) bool { return !settled(t) })
	})
	time.Sleep(idleSettle)
	before := cpuTime(pid)
	time.Sleep(idleFor)
	got["idle cpu"], got["idle memory"] = 100*float64(cpuTime(pid)-before)/float64(idleFor), memoryMiB(pid, "VmRSS")
	return err
}
