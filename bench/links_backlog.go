package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/tools/proxy"
)

const (
	backlogTopic = "backlog"
	backlogEvent = 1000 // bytes
	// backlogLasts is how long a backlog would take at the whole of its link's bandwidth.
	backlogLasts = time.Minute
	// A node that reads from "now" is spared a backlog only if that is over 1 MiB and some seconds old.
	minSparedEvents = 1100
	backlogAge      = 7 * time.Second
)

// path is what lies between the publisher of a backlog and its reader.
type path struct {
	name   string
	relays int
	// carrying relays follow the topic for a reader from "now" on the last of them, and so lack the backlog.
	carrying bool
}

// catchUp gives every link of the path that bandwidth, and an equal part of the round trip.
func (p path) catchUp(bitsPerSecond int64, roundTrip time.Duration) func(*rig, context.Context, figures) error {
	links := p.relays + 1
	shapes := slices.Repeat([]proxy.Shape{shaped(bitsPerSecond, roundTrip/time.Duration(links))}, links)
	return func(r *rig, ctx context.Context, got figures) error {
		return r.readBacklog(ctx, got, shapes, p.carrying)
	}
}

// wireThroughRelay has a slow link to the relay, and a fast one from it.
func (r *rig) wireThroughRelay(ctx context.Context, got figures) error {
	return r.readBacklog(ctx, got, []proxy.Shape{shaped(256*kbit, shortTrip), shaped(0, shortTrip)}, false)
}

// readBacklog times a reader from the start at the far end of a line, whose first link is the slowest.
func (r *rig) readBacklog(ctx context.Context, got figures, shapes []proxy.Shape, carrying bool) error {
	bytesPerSecond := float64(shapes[0].BitsPerSecond) / 8
	count := int(bytesPerSecond * backlogLasts.Seconds() / backlogEvent)
	if carrying {
		count = max(count, minSparedEvents)
	}
	backlog := randomEvents(count, backlogEvent)
	l, err := r.lineAfter(ctx, backlog, shapes...)
	if err != nil {
		return err
	}
	if carrying {
		live, err := l.carryFromNow(ctx)
		if err != nil {
			return err
		}
		backlog = append(backlog, live...)
	}
	carried, start := l.meter(), time.Now()
	sub, err := l.last().subscribe(ctx, backlogTopic, "start")
	if err != nil {
		return err
	}
	read, err := backlog.expect(sub)
	got["share"] = 100 * read.bytes() / bytesPerSecond / time.Since(start).Seconds()
	if err == nil {
		got["wire"] = drained(ctx, carried) / read.bytes()
	}
	return err
}

// carryFromNow makes the relays follow the topic without its backlog. It returns what it published.
func (l *line) carryFromNow(ctx context.Context) (events, error) {
	relay := l.nodes[len(l.nodes)-2]
	_, live, err := relay.follow(ctx, l.first(), backlogTopic)
	if err != nil {
		return nil, err
	}
	status, err := relay.Status(ctx)
	if slices.ContainsFunc(status.Topics, func(t hearsay.TopicStatus) bool { return t.Events > uint64(len(live)) }) {
		return nil, errors.New("the relays fetched some of the backlog for a reader from now")
	}
	return live, err
}

// lineAfter starts a line whose first node published a backlog well before the others joined.
func (r *rig) lineAfter(ctx context.Context, backlog events, shapes ...proxy.Shape) (*line, error) {
	l, err := r.line(ctx)
	if err != nil {
		return nil, err
	}
	if err := backlog.publish(ctx, l.first(), backlogTopic); err != nil {
		return nil, err
	}
	task.Sleep(ctx, backlogAge)
	return l, l.extend(ctx, shapes...)
}
