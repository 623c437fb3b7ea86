package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	newcomersInTurn = 3
	// putsSettle is longer than the 5 s for which events are sent to any new follower.
	putsSettle = 7 * time.Second
	// wireLinger is how long the wire is counted after the last value, so that a history sent behind the values would show.
	wireLinger = time.Second
)

// newcomers fills a durable node, and gives the medians of new nodes that fetch its values, one after another.
func (t table) newcomers(ctx context.Context, r *rig, got figures) error {
	holder, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "holder")))
	if err != nil {
		return err
	}
	if got["fill"], err = perSecond(t.keys*t.writes, func() error { return t.fill(ctx, holder) }); err != nil {
		return err
	}
	syscall.Sync()
	task.Sleep(ctx, putsSettle)
	all := results{}
	for i := range newcomersInTurn {
		one := figures{}
		if err := withRig("", func(r *rig) error { return t.newcomer(ctx, r, holder, one) }); err != nil {
			return fmt.Errorf("newcomer %d: %w", i+1, err)
		}
		all["newcomer"] = append(all["newcomer"], one)
	}
	got["seconds"], got["bytes"] = all.median("newcomer", "seconds"), all.median("newcomer", "bytes")
	return nil
}

func (t table) newcomer(ctx context.Context, r *rig, holder *hearsay.Node, got figures) error {
	start, before := time.Now(), loopback{}.Sent()
	node, err := r.open(ctx, hearsay.Dir(filepath.Join(r.dir, "newcomer")), hearsay.Peers(holder.Addrs()[0]))
	if err != nil {
		return err
	}
	for node.Status().Nodes < 2 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	err = t.expect(ctx, node)
	got["seconds"] = time.Since(start).Seconds()
	task.Sleep(ctx, wireLinger)
	got["bytes"] = float64(loopback{}.Sent() - before)
	return errors.Join(err, ctx.Err())
}
