package mqtt

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
	"github.com/hearsay/hearsay/internal/local/delivery"
	"github.com/hearsay/hearsay/messages"
)

// sharedWindow is the most jobs that a client holds of one shared subscription, so that the others get theirs.
const sharedWindow = 32

// reader gives a connection the events for some of its subscriptions: one that is shared, or all the others that have the same
// root. So filters on one topic get its events once and in order, and cost one place in its log however many they are.
type reader struct {
	conn   *conn
	name   string
	source *hearsay.Subscription
	// acknowledges says that source is durable or a queue.
	acknowledges, shared bool
	// subs is replaced, never changed.
	subs atomic.Pointer[[]*subscription]
	// sender is for the goroutine that runs.
	sender sender

	ctx     context.Context
	stop    context.CancelFunc
	started bool
	running sync.WaitGroup
	// endWait ends the present wait for an event.
	endWait atomic.Pointer[context.CancelFunc]
}

func openReader(c *conn, subs []*subscription) (*reader, error) {
	filter := subs[0].filter
	r := &reader{conn: c, name: subs[0].reader, shared: filter.Group != ""}
	r.sender.conn, r.acknowledges = c, r.shared || c.session.Durable
	r.serve(subs)
	options := delivery.Options{Advertised: true}
	if r.shared { // what is a job must not depend on the member
		options.Queue, options.Unordered, options.Selects, options.MaxUnacked = r.name, true, filter.Matches, min(c.terms.window, sharedWindow)
	} else {
		filter = filter.Root(c.session.Depth)
		options.Name, options.Selects = r.name, r.selects
		if r.acknowledges {
			options.Durable = r.name
		}
	}
	source, err := c.gateway.parts.Router.Readers().Subscribe(c.ctx, filter.Topics(), options)
	if err != nil {
		return nil, err
	}
	r.source = (*hearsay.Subscription)(source)
	r.ctx, r.stop = context.WithCancel(c.ctx)
	return r, nil
}

func (r *reader) serve(subs []*subscription) { r.subs.Store(&subs) }

func (r *reader) selects(topic, key string) bool {
	return slices.ContainsFunc(*r.subs.Load(), func(sub *subscription) bool { return sub.filter.Matches(topic, key) }) && r.conn.rights.mayRead(topic, key)
}

// start has the reader send the retained messages that are owed, and then go on with the events.
func (r *reader) start() {
	if r.started {
		r.interrupt()
		return
	}
	r.started = true
	r.running.Go(func() {
		defer r.conn.gateway.tables.watch(r)()
		err := r.run()
		_ = r.sender.flush() // what has its place in the window must go out
		if r.ctx.Err() == nil && !errors.Is(err, errLeft) {
			r.conn.end(err)
		}
	})
}

// interrupt has a reader that runs look for retained messages that are owed.
func (r *reader) interrupt() {
	if endWait := r.endWait.Load(); endWait != nil {
		(*endWait)()
	}
}

func (r *reader) close() {
	r.stop()
	r.running.Wait()
	r.source.Close()
}

func (r *reader) run() error {
	for r.ctx.Err() == nil {
		waiting, endWait := context.WithCancel(r.ctx)
		r.endWait.Store(&endWait)
		err := aside(r.sendRetained)
		for err == nil && waiting.Err() == nil {
			err = r.sendNext(waiting)
		}
		endWait()
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendNext(waiting context.Context) error {
	if !r.source.More() {
		if err := r.sender.flush(); err != nil {
			return err
		}
	}
	event, err := r.source.Next(waiting)
	if err == nil {
		return r.sendEvent(&event)
	}
	c := r.conn
	if gap, ok := errors.AsType[*hearsay.GapError](err); ok {
		if gap.Reason != messages.GapExpired { // that is what its publisher asked for, and the topic counts it
			c.miss(gap.Count, gap.Error())
		}
		return nil
	}
	if waiting.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	if r.source.Err() != nil {
		return err
	}
	c.gateway.counts.report(c.client, "a subscription has a problem", err.Error()) // a fork, or a topic that cannot be read
	return nil
}

// sendEvent sends one copy, at the highest QoS of the subscriptions that match.
func (r *reader) sendEvent(event *hearsay.Event) error {
	c := r.conn
	key, headers := event.Key(), event.Headers()
	if r.shared && !c.rights.mayRead(event.Topic, key) { // another member may
		c.gateway.counts.report(c.client, "passed over a shared message", "its token may not read this part of "+event.Topic+"; widen its scope, or narrow the filter")
		return event.Refuse(time.Minute, "out of the token's scope")
	}
	own := headers[headerSession] == c.session.Mark
	p := publishOf(event, key, headers, c.version)
	matched, granted := false, byte(0)
	for _, sub := range *r.subs.Load() {
		if own && sub.NoLocal || !sub.filter.Matches(event.Topic, key) {
			continue
		}
		matched, granted = true, max(granted, sub.QoS)
		p.Retain = p.Retain || sub.RetainAsPublished && (event.IsPut() || event.Deleted() != "")
		if sub.ID != 0 {
			p.Properties.SubscriptionIDs = append(p.Properties.SubscriptionIDs, sub.ID)
		}
	}
	if !matched {
		return event.Ack()
	}
	p.QoS = min(p.QoS, granted)
	f := &flight{}
	if r.acknowledges {
		f.event, f.reader = event, r
	}
	if !r.shared {
		f.Message = r.identify(event, 0)
	}
	return r.sender.send(r.ctx, &p, f)
}

// miss records messages that the client will never get.
func (c *conn) miss(count uint64, why string) {
	c.gateway.counts.missed.Add(count)
	c.gateway.counts.report(c.client, "a client missed messages", why)
	if c.version == packet.V5 {
		c.session.mu.Lock()
		defer c.session.mu.Unlock()
		c.session.Missed += count
		c.gateway.sessions.saveSoon(c.session)
	}
}
