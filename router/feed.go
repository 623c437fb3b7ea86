package router

import (
	"errors"
	"io"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/messages"
)

// Messages of Local scope are in no log, so they wait in memory: this many for each inbox.
const (
	maxLocalEvents = 64 << 10
	maxLocalBytes  = 32 << 20
)

// feed is one topic of one inbox.
type feed struct {
	inbox     *inbox
	topic     *topic
	remote    bool   // it makes the node follow the topic at peers
	ownBefore uint64 // topic.published when it was attached

	// inbox.mu guards these.
	cursor    engine.Cursor // nil before it opens and after it ends
	stopped   bool
	cause     error  // why it was stopped, unless by leaving
	ownUntil  uint64 // topic.published when it was stopped
	taken     uint64 // events that the cursor has given, or reported as gaps
	successor *feed  // the same topic, joined again
	label     string
	unnamed   bool
	lastClaim *claim
	secret    *private.Invitation

	// inbox.signal guards these.
	woken      bool
	locals     []span
	ownSkipped uint64
	refused    refusals
}

// wake says that there may be something to read.
func (f *feed) wake() {
	in := f.inbox
	in.signal.Lock()
	defer in.signal.Unlock()
	if !f.woken {
		f.woken, in.ready = true, append(in.ready, f)
	}
	if in.bounded() {
		poke(in.arrived)
		return
	}
	for _, s := range in.readers {
		poke(s.wake)
	}
}

// deliverLocal queues messages that were published with Local scope at a time.
func (f *feed) deliverLocal(msgs []messages.EngineMessage, at int64) {
	in := f.inbox
	s := span{delivery: &delivery{feed: f, topic: f.topic.id, local: msgs, at: at}, to: len(msgs)}
	in.signal.Lock()
	switch size := s.bytes(); {
	case !in.takesOwn():
		f.ownSkipped += uint64(len(msgs))
	case in.localEvents > 0 && (in.localEvents+len(msgs) > maxLocalEvents || in.localBytes+size > maxLocalBytes):
		f.count(countDropped, len(msgs))
		f.refused.add(s)
		f.locals = appendNotice(f.locals, s.gap(messages.GapOverflow))
	default:
		in.localEvents, in.localBytes = in.localEvents+len(msgs), in.localBytes+size
		f.locals = append(f.locals, s)
	}
	in.signal.Unlock()
	f.wake()
}

// read appends about maxBytes from the log to round, with Local messages in
// their places, and returns how many bytes that was.
func (f *feed) read(round []span, maxBytes int) ([]span, int) {
	in := f.inbox
	// A Local message follows all that the log held before it, so count them first.
	in.signal.Lock()
	locals := len(f.locals)
	in.signal.Unlock()
	items, err := f.cursor.Read(maxBytes)
	if f.label == "" || f.unnamed && len(items) > 0 {
		in.router.learnName(f.topic)
		f.label, f.unnamed = f.topic.label(), !f.topic.id.Owned && f.topic.name.Load() == nil
	}
	var order int64
	size := 0
	add := func(s span) {
		order = max(order, s.at)
		s.order, s.label = order, f.label
		round = append(round, s)
	}
	addLocals := func(before func(at int64) bool) {
		in.signal.Lock()
		defer in.signal.Unlock()
		for ; locals > 0 && before(f.locals[0].at); locals-- {
			s := f.locals[0]
			f.locals[0], f.locals = span{}, f.locals[1:]
			in.localEvents, in.localBytes = in.localEvents-s.len(), in.localBytes-s.bytes()
			add(s)
		}
	}
	for _, item := range items {
		s := span{delivery: &delivery{feed: f, topic: f.topic.id, item: item}, from: item.From, to: item.To}
		if run := item.Run; run != nil {
			if locked := f.unlock(item.Slice); locked != nil {
				err = locked
				break
			}
			s.at, size = run.Time, size+len(run.Bytes())
			if locals > 0 {
				addLocals(func(at int64) bool { return at < run.Time })
			}
			s.skip = !in.takes(run.Publisher())
			if s.skip && run.Publisher() == in.router.publisher {
				in.signal.Lock()
				f.ownSkipped += uint64(s.len())
				in.signal.Unlock()
			}
			f.taken += uint64(s.len())
		} else if item.Gap != nil {
			f.taken += item.Gap.Count
		}
		if in.ignores(item) {
			continue
		} else if item.Gap != nil {
			f.count(countMissed, int(item.Gap.Count))
		}
		if f.secret != nil && item.Run != nil && !s.skip {
			f.open(s, add)
		} else {
			add(s)
		}
	}
	if locals > 0 && (len(items) == 0 || err != nil || f.cursor.Lag() == 0) {
		addLocals(func(int64) bool { return true })
	}

	if err == nil {
		if len(items) > 0 {
			f.again()
		}
		return round, size
	}
	in.signal.Lock()
	locals = len(f.locals)
	in.signal.Unlock()
	addLocals(func(int64) bool { return true })
	if errors.Is(err, io.EOF) {
		err = f.cause
	} else {
		in.broken = append(in.broken, f)
		in.doomed.Store(true)
	}
	if err != nil {
		add(span{delivery: &delivery{feed: f, topic: f.topic.id, err: err}})
	}
	in.retire(f)
	return round, size
}

// again keeps the feed among the ready: a cursor wakes only after a read that found nothing.
func (f *feed) again() {
	in := f.inbox
	in.signal.Lock()
	defer in.signal.Unlock()
	if !f.woken {
		f.woken, in.ready = true, append(in.ready, f)
	}
}

// unread returns how many wanted events wait in the log or as Local messages.
// Those of other nodes count as wanted until they have been read and skipped.
func (f *feed) unread() int {
	in := f.inbox
	lag, published := f.cursor.Lag(), f.topic.published.Load()
	if f.stopped {
		published = f.ownUntil
	}
	in.signal.Lock()
	defer in.signal.Unlock()
	if own := published - f.ownBefore; !in.takesOwn() && own > f.ownSkipped {
		lag -= min(lag, own-f.ownSkipped)
	}
	events := int(lag)
	for _, s := range f.locals {
		events += s.len()
	}
	return events
}
