package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

const (
	liveTopic = "live"

	quietSettle = 30 * time.Second
	quietWatch  = 5 * time.Minute
)

// flapping sends the largest event over a link that never stays up for a third of it.
func (r *rig) flapping(ctx context.Context, got figures) error {
	return r.sendLive(ctx, got, randomEvents(1, 1<<20), shaped(512*kbit, shortTrip), 5*time.Second)
}

func (r *rig) similarJSON(ctx context.Context, got figures) error {
	return r.sendLive(ctx, got, jsonEvents(10_000, 1), shaped(2*mbit, shortTrip), 0)
}

// sendLive counts what a link carries for events that are published while its far end reads.
func (r *rig) sendLive(ctx context.Context, got figures, batch events, shape proxy.Shape, resetEvery time.Duration) error {
	l, err := r.line(ctx, shape)
	if err != nil {
		return err
	}
	sub, _, err := l.last().follow(ctx, l.first(), liveTopic)
	if err != nil {
		return err
	}
	l.links[0].Set(func(c *proxy.Conditions) { c.ResetEvery = resetEvery })
	carried, start := l.meter(), time.Now()
	if err := batch.publish(ctx, l.first(), liveTopic); err != nil {
		return err
	}
	_, err = batch.expect(sub)
	got["seconds"] = time.Since(start).Seconds()
	got["wire"] = drained(ctx, carried) / batch.bytes()
	return err
}

// quietLine watches a line of that many links, whose two ends follow a topic on which each has published.
func quietLine(links int) func(*rig, context.Context, figures) error {
	return func(r *rig, ctx context.Context, got figures) error {
		l, err := r.line(ctx, slices.Repeat([]proxy.Shape{shaped(0, shortTrip)}, links)...)
		if err != nil {
			return err
		}
		if _, _, err := l.last().follow(ctx, l.first(), liveTopic); err != nil {
			return err
		}
		if _, _, err := l.first().follow(ctx, l.last(), liveTopic); err != nil {
			return err
		}
		task.Sleep(ctx, quietSettle)
		carried := l.meter()
		task.Sleep(ctx, quietWatch)
		got["kB an hour"] = carried() / 1000 * float64(time.Hour) / float64(quietWatch)
		if err := ctx.Err(); err != nil {
			return err
		}
		// A link can also be silent because it is dead.
		if _, _, err := l.last().follow(ctx, l.first(), "afterwards"); err != nil {
			return errors.Join(errors.New("the link did not work afterwards"), err)
		}
		return nil
	}
}
