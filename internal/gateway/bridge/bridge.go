// Package bridge carries payloads both ways between a named Hearsay topic and
// the plain GossipSub topic of that name.
//
// Nothing can loop: an event that a bridge published is marked, and no bridge
// sends a marked event out. Bridges of one topic also try not to double each
// other's work. Each ignores what the others send out, and all but the one with the
// lowest key hold a message for a while, and carry it only if no other has.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/task"
	"github.com/hearsay/hearsay/internal/transport"
	"github.com/hearsay/hearsay/messages"
	"github.com/hearsay/hearsay/router"
)

// Protocol is the protocol name of the events that came from GossipSub.
const Protocol = "hearsay/bridged"

// dropLogPause is the least time between two log lines about drops.
const dropLogPause = 10 * time.Second

// Config says what to bridge, and with which parts of a node.
type Config struct {
	Topic     string
	Router    *router.Router
	PubSub    Directory
	Transport *transport.Transport
	Log       *slog.Logger
}

// Status is hearsay.BridgeStatus, which describes its fields.
type Status struct {
	Topic                   string
	Peers                   int
	Standby                 bool
	In, Out, Spared         uint64
	DroppedIn, DroppedOut   uint64
	OverflowIn, OverflowOut uint64
}

// Bridge carries one topic. Its methods are safe for concurrent use.
type Bridge struct {
	Config
	plain       *transport.PlainTopic
	sub         *router.Subscription
	roster      *roster
	in, out     *lane
	othersCarry atomic.Bool
	tasks       *task.Group

	// Only the goroutine of the lane that comes in uses these.
	publisher *router.Publisher
	accepted  uint64

	dropLog rate.Sometimes
}

// Start bridges a topic from now on. Close the bridge before the Router.
func Start(config Config) (b *Bridge, err error) {
	if identity.IsTopicIdentity(config.Topic) {
		return nil, fmt.Errorf("%w topic to bridge: GossipSub is open to all and goes by names; give a name and not an identity", identity.ErrBadName)
	}
	id, _, err := identity.NamedTopic(config.Topic)
	if err != nil {
		return nil, fmt.Errorf("cannot bridge: %w", err)
	}
	b = &Bridge{Config: config, tasks: task.NewGroup(), dropLog: rate.Sometimes{Interval: dropLogPause}}
	ctx := b.tasks.Context()
	b.roster, err = joinRoster(config.Router, config.PubSub, id)
	if err != nil {
		return nil, err
	}
	b.in, b.out = newLane(b.roster.rank, &b.othersCarry), newLane(b.roster.rank, &b.othersCarry)
	b.sub, err = b.Router.Subscribe(ctx, []string{b.Topic}, router.SubscribeOptions{Name: "bridge"})
	if err == nil {
		b.plain, err = b.Transport.JoinPlain(b.Topic)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	b.tasks.Go(func() { b.readEvents(ctx) })
	b.tasks.Go(func() { b.readPlain(ctx) })
	b.tasks.Go(func() { b.out.run(ctx, b.sendOut) })
	b.tasks.Go(func() { b.in.run(ctx, b.publish) })
	return b, nil
}

func (b *Bridge) readEvents(ctx context.Context) {
	self := b.PubSub.Engine().ID()
	for event, err := range b.sub.Events(ctx) {
		switch gap, missed := errors.AsType[*router.GapError](err); {
		case ctx.Err() != nil:
		case missed:
			b.drop(b.out, gap.Count, err)
		case err != nil:
			b.Log.Warn("the bridge's subscription reports a fault", "topic", b.Topic, "error", err)
		case event.Seq == 0: // of Local scope, so it must not leave the node
		case event.Message().Protocol.Name != Protocol:
			b.out.push(ctx, event.Data)
		case event.Publisher != self:
			b.in.carriedByAnother(event.Data)
		}
	}
}

func (b *Bridge) readPlain(ctx context.Context) {
	for {
		m, err := b.plain.Next(ctx)
		if err != nil {
			return // only closing ends it
		}
		if b.roster.has(m.Node) {
			b.out.carriedByAnother(m.Data)
		} else {
			b.in.push(ctx, m.Data)
		}
	}
}

func (b *Bridge) sendOut(ctx context.Context, data []byte) {
	err := errors.New("no GossipSub peer has joined the topic")
	if b.plain.PeerCount() > 0 {
		err = b.plain.Publish(ctx, data)
	}
	if err != nil {
		b.drop(b.out, 1, err)
	} else {
		b.out.carried.Add(1)
	}
}

func (b *Bridge) publish(ctx context.Context, data []byte) {
	b.in.carried.Add(1)
	b.accepted++
	var err error
	if b.publisher == nil {
		b.publisher, err = b.Router.NewPublisher(b.Topic, router.PublishOptions{Protocol: messages.Protocol{Name: Protocol, Version: 1}})
	}
	if err == nil {
		err = b.publisher.Publish(context.WithoutCancel(ctx), data)
	}
	if err != nil || b.in.idle() {
		b.flushPublisher(err)
	}
}

// flushPublisher waits for what was accepted. A Publisher that has failed takes nothing more, so it is let go.
func (b *Bridge) flushPublisher(err error) {
	if b.publisher != nil {
		err = b.publisher.Flush(context.Background())
		if err != nil {
			b.accepted -= b.publisher.Published()
		}
	}
	if err != nil {
		b.drop(b.in, b.accepted, err)
		b.publisher, b.accepted = nil, 0
	}
}

func (b *Bridge) drop(l *lane, count uint64, cause error) {
	total := l.dropped.Add(count)
	b.dropLog.Do(func() {
		b.Log.Warn("the bridge dropped messages", "topic", b.Topic, "from_gossipsub", l == b.in, "so_far", total, "cause", cause)
	})
}

// Status returns a snapshot of the bridge.
func (b *Bridge) Status() Status {
	s := Status{
		Topic: b.Topic, Peers: b.plain.PeerCount(), Standby: b.roster.rank() > 0, Spared: b.in.spared.Load() + b.out.spared.Load(),
		In: b.in.carried.Load(), Out: b.out.carried.Load(), DroppedIn: b.in.dropped.Load(), DroppedOut: b.out.dropped.Load(),
	}
	s.OverflowIn, s.OverflowOut = b.plain.Dropped()
	return s
}

// Close stops the bridge. What it had begun to publish is durable first.
func (b *Bridge) Close() (err error) {
	b.tasks.Stop()
	b.tasks.Wait()
	b.flushPublisher(nil)
	if waiting := len(b.in.queue) + len(b.out.queue); waiting > 0 {
		b.Log.Warn("the bridge stopped with messages that it had not carried", "topic", b.Topic, "count", waiting)
	}
	if b.plain != nil {
		err = b.plain.Close()
	}
	if b.sub != nil {
		b.sub.Close()
	}
	b.roster.leave()
	return err
}
