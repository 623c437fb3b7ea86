package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/tools/bench"
)

const (
	pipedEvents = 500_000
	idlePeers   = 10
	idleTopics  = 1000
	idleSettle  = 10 * time.Second
	idleFor     = 10 * time.Second
)

// processes measures what needs the real binary: pub to sub beside the library on the same two nodes, and an idle node.
func processes(ctx context.Context, binary string) (figures, error) {
	got := figures{}
	for _, measure := range []func(*rig, context.Context, figures) error{(*rig).pipe, (*rig).library, (*rig).idle} {
		if err := withRig(binary, func(r *rig) error { return measure(r, ctx, got) }); err != nil {
			return nil, err
		}
	}
	return got, nil
}

// pipe times lines from pub at one durable node to sub at another.
func (r *rig) pipe(ctx context.Context, got figures) error {
	if _, err := r.line(ctx, noProxy); err != nil {
		return err
	}
	sub := r.command(ctx, "b", "sub", subject, "--count", fmt.Sprint(pipedEvents), "--timeout", "2m")
	said, err := sub.StderrPipe()
	sub.Stdout = io.Discard
	if err == nil {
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
	line := bytes.Repeat([]byte{'x'}, payloadSize)
	go func() { published <- publish(ctx, a, func() []byte { return line }, pipedEvents) }()
	err = errors.Join(read(ctx, sub, pipedEvents), <-published)
	got["library"] = pipedEvents / time.Since(start).Seconds()
	return err
}

// idle watches a durable node at the centre of a star, when all follow every topic and each topic has had an event.
func (r *rig) idle(ctx context.Context, got figures) error {
	centre, err := r.node(ctx, "idle")
	if err == nil {
		err = r.background(r.command(ctx, "idle", "sub", "bench.*", "--from", "start"))
	}
	for peer := 0; err == nil && peer < idlePeers; peer++ {
		var node *hearsay.Node
		node, err = r.open(ctx, hearsay.Peers(centre.addrs[0]))
		if err == nil {
			_, err = node.Subscribe(ctx, "bench.*")
		}
		for topic := peer; err == nil && topic < idleTopics; topic += idlePeers {
			_, err = node.Publish(ctx, bench.TopicName(topic), make([]byte, payloadSize))
		}
	}
	if err != nil {
		return err
	}
	_, err = centre.await(ctx, func(s hearsay.Status) bool {
		settled := func(t hearsay.TopicStatus) bool { return t.Events == 1 && len(t.Children) == idlePeers }
		return len(s.Topics) == idleTopics && !slices.ContainsFunc(s.Topics, func(t hearsay.TopicStatus) bool { return !settled(t) })
	})
	time.Sleep(idleSettle)
	before := cpuTime(centre.pid)
	time.Sleep(idleFor)
	got["idle cpu"], got["idle memory"] = 100*float64(cpuTime(centre.pid)-before)/float64(idleFor), memoryMiB(centre.pid, "VmRSS")
	return err
}
