package router

import (
	"cmp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// roundBytes is about how much an inbox takes from its cursors at a time.
const roundBytes = 512 << 10

// inbox gathers topics for one subscription, or for all those of a group. A
// lossless one is filled by its readers, when it is empty. A bounded one has a
// goroutine that fills it as events come, so that its policy can act.
type inbox struct {
	router   *Router
	serial   uint64
	options  SubscribeOptions
	ofEngine bool
	tally    tally
	arrived  chan struct{} // wakes the goroutine of a bounded inbox
	doomed   atomic.Bool   // there is something for reap to do

	// Router.control guards these. To change selectors takes mu as well.
	selectors []selector
	attached  map[identity.Topic]*feed
	ended     map[identity.Topic]bool // what its patterns must not take up again
	counted   int                     // its share of Router.readers

	// mu is held while cursors are read, which can mean the disk.
	mu          sync.Mutex
	feeds       map[identity.Topic]*feed // the first of each topic
	feedCount   int
	queue       queue
	returned    []*claim // what closed readers had not acknowledged
	claims      uint64
	acked       engine.Cursor // the last that moved a stored position
	redelivered uint64
	broken      []*feed
	err         error

	// signal comes after mu, and is all that the Router and PubSub ever wait for.
	signal                  sync.Mutex
	readers                 []*Subscription
	ready                   []*feed
	localEvents, localBytes int
}

func (r *Router) newInbox(options SubscribeOptions) *inbox {
	r.serial++
	options.Name = cmp.Or(options.Name, options.Group, options.Durable, "sub-"+strconv.FormatUint(r.serial, 10))
	in := &inbox{
		router: r, serial: r.serial, options: options,
		attached: map[identity.Topic]*feed{}, ended: map[identity.Topic]bool{}, feeds: map[identity.Topic]*feed{},
	}
	if options.Group != "" {
		r.shared[options.Group] = in
	}
	if options.Durable != "" {
		r.durables[options.Durable] = in
	}
	r.mu.Lock()
	r.inboxes[in] = struct{}{}
	r.mu.Unlock()
	if in.bounded() {
		in.arrived = make(chan struct{}, 1)
		r.background.Go(in.keepFilled)
	}
	return in
}

func (in *inbox) bounded() bool { return in.options.Overflow != "" }

func (in *inbox) acknowledges() bool { return in.options.Durable != "" || in.options.Group != "" }

// add starts reading all the feeds or none. Each waits until any that was left on its topic has been read out.
func (in *inbox) add(all []opened) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err != nil {
		return in.err
	}
	if in.feedCount+len(all) > maxTopics {
		return in.router.limits.Refuse(limits.Topics, "the subscription holds mail of %d topics; read it first", in.feedCount)
	}
	in.feedCount += len(all)
	for _, o := range all {
		f := o.feed
		f.cursor = o.cursor
		last := in.feeds[f.topic.id]
		if last == nil {
			in.feeds[f.topic.id] = f
			f.wake()
			continue
		}
		for last.successor != nil {
			last = last.successor
		}
		last.successor = f
	}
	return nil
}

// stop ends a feed at what has been delivered. A cause is reported after that.
func (in *inbox) stop(f *feed, cause error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if f.cursor != nil {
		f.cursor.Stop()
		f.stopped, f.cause, f.ownUntil = true, cause, f.topic.published.Load()
		f.wake()
	}
}

// retire lets go of a feed that has been read out.
func (in *inbox) retire(f *feed) {
	f.cursor.Close()
	f.cursor = nil
	in.feedCount--
	if f.successor == nil {
		delete(in.feeds, f.topic.id)
		return
	}
	in.feeds[f.topic.id] = f.successor
	f.successor.wake()
}

// advance reports whether the queue starts with something to hand over, and reads more if need be.
func (in *inbox) advance() bool {
	for in.err == nil {
		next := in.queue.front()
		switch {
		case next == nil:
			if !in.pull() {
				return false
			}
		case next.skip:
			in.settle(in.claim(in.queue.pop(next.len())))
		default:
			return true
		}
	}
	return false
}

// pop takes one event or notice off the queue, or as a gap the expired events that start it.
func (in *inbox) pop() span {
	front := *in.queue.front()
	if !front.isEvents() {
		if front.err != nil && front.feed != nil && !in.ofEngine && in.exhausted() {
			front.final = true
			in.fail(front.notice())
			return front
		}
		return in.queue.pop(0)
	}
	expired := 0
	for ; front.from < front.to && front.expired(); front.from++ {
		expired++
	}
	if expired > 0 {
		front.feed.count(countExpired, expired)
		return in.queue.pop(expired).gap(messages.GapExpired)
	}
	front.feed.count(countRead, 1)
	return in.queue.pop(1)
}

// exhausted reports whether the one notice in the queue is all that the inbox will ever get.
func (in *inbox) exhausted() bool {
	ended := in.queue.front().feed.topic.id
	return len(in.feeds) == 0 && len(in.queue.lost)+len(in.queue.spans) == 1 &&
		!slices.ContainsFunc(in.selectors, func(s selector) bool { return s.topic != ended })
}

// pull reads a fair share from each feed that has been woken, and reports whether there was one.
func (in *inbox) pull() bool {
	in.signal.Lock()
	waiting := len(in.ready)
	in.signal.Unlock()
	var round []span
	for i, size := 0, 0; i < waiting && size < roundBytes; i++ {
		in.signal.Lock()
		f := in.ready[0]
		in.ready, f.woken = in.ready[1:], false
		in.signal.Unlock()
		if in.feeds[f.topic.id] == f {
			var n int
			round, n = f.read(round, max(roundBytes/waiting, 4<<10))
			size += n
		}
	}
	if waiting > 1 {
		// No order across topics is promised, but the order of publishing surprises least.
		slices.SortStableFunc(round, func(a, b span) int { return cmp.Compare(a.order, b.order) })
	}
	for _, s := range round {
		switch {
		case !in.bounded():
			in.queue.push(s)
		case in.err != nil:
			s.discard()
		default:
			in.admit(s)
		}
	}
	return waiting > 0
}

func (in *inbox) wakeReaders() {
	in.signal.Lock()
	defer in.signal.Unlock()
	for _, s := range in.readers {
		poke(s.wake)
	}
}
