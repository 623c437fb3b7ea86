package router

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/messages"
)

// tellRefused tells each reader of a topic, once, that a relay has no room for it.
func (r *Router) tellRefused(refusal limits.TopicRefused) {
	r.control.Lock() // so that a reader whose cursor has opened is among the feeds
	defer r.control.Unlock()
	r.mu.Lock()
	t := r.topics[refusal.Topic]
	var untold []*feed
	switch {
	case t == nil:
	case refusal.Err == nil:
		t.toldRefused = nil
	default:
		untold = slices.DeleteFunc(slices.Clone(t.feeds), func(f *feed) bool { return !f.remote || slices.Contains(t.toldRefused, f) })
		t.toldRefused = t.feeds
	}
	r.mu.Unlock()
	for _, f := range untold {
		r.learnName(t)
		f.inbox.cannotRead(t.id, t.label(), refusal.Err)
	}
}

func (in *inbox) cannotFollow(advert *messages.TopicAdvert, cause error) {
	in.cannotRead(advert.Topic, cmp.Or(advert.Name, advert.Topic.String()), cause)
}

// cannotRead tells the readers of a topic that they want and do not get. Once many
// notices wait unread, one more stands for all further topics.
func (in *inbox) cannotRead(id identity.Topic, label string, cause error) {
	const mostWaiting = 1024
	in.mu.Lock()
	defer in.mu.Unlock()
	told := func(topic identity.Topic) bool {
		return slices.ContainsFunc(in.queue.lost, func(s span) bool { return s.err != nil && s.topic == topic })
	}
	notice := &delivery{label: label, topic: id, err: cause}
	if len(in.queue.lost) >= mostWaiting && !told(id) {
		notice = &delivery{err: fmt.Errorf("too many to name, of which the first is %s: %w", notice.label, cause)}
	}
	if in.err == nil && !told(notice.topic) {
		in.queue.lost = append(in.queue.lost, span{delivery: notice})
		in.wakeReaders()
	}
}

// fail ends the inbox and its readers. What was unread is dropped, unless a durable reader will be back for it.
func (in *inbox) fail(cause error) {
	if in.err != nil {
		return
	}
	in.err = cause
	in.signal.Lock()
	readers := slices.Clone(in.readers)
	in.signal.Unlock()
	for _, s := range readers {
		s.settleNotice()
		s.end(cause)
	}
	if in.options.Durable == "" {
		in.eachQueued(func(f *feed, events int) { f.count(countDropped, events) })
	}
	for _, f := range in.feeds {
		for ; f != nil; f = f.successor {
			f.cursor.Close()
			f.cursor = nil
		}
	}
	in.feeds, in.queue, in.returned = nil, queue{}, nil
	in.doomed.Store(true)
	poke(in.arrived)
}

// reap tells the Router of a feed or an inbox that has failed. That takes
// Router.control, so it cannot be done where the failure is found.
func (in *inbox) reap() {
	if !in.doomed.Swap(false) {
		return
	}
	r := in.router
	r.control.Lock()
	defer r.control.Unlock()
	in.mu.Lock()
	broken, err := in.broken, in.err
	in.broken = nil
	in.mu.Unlock()
	for _, f := range broken {
		r.endFeed(f, nil)
	}
	if err != nil {
		if errors.Is(err, ErrSlowReader) {
			r.log.Warn("closed a slow subscription", "name", in.options.Name)
		}
		r.closeInbox(in, err)
	}
}
