package mqtt

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/names"
	"github.com/hearsay/hearsay/router"
)

const (
	// catchUpTime is how long a subscription waits for other nodes' values, before it takes those that this node has.
	catchUpTime = 10 * time.Second
	// pageBytes is what the node reads of a table at a time, for a pattern.
	pageBytes = 256 << 10
	// maxRemembered is how many values a subscription remembers having sent from tables in doubt. It may send the others twice.
	maxRemembered = 256
)

// scan is how far one connection has got with a subscription's retained messages. It is for the reader's goroutine.
//
// A reader skips what was published before it began, also if that reaches the node later. So when a
// topic is first heard of, or its table stops being in doubt, the values from before then are owed too.
type scan struct {
	since time.Time
	// seen is the serial of the last topic that it has looked at.
	seen uint64
	// doubted are the topics to read again, and sent are the values that it has had from them.
	doubted []string
	sent    []uint64
}

// sendRetained sends the values that the reader's subscriptions are owed. Its events wait meanwhile, so no value follows a later event.
func (r *reader) sendRetained() error {
	for _, sub := range *r.subs.Load() {
		if err := r.sendOwed(sub); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendOwed(sub *subscription) error {
	c, s, tables := r.conn, r.conn.session, &r.conn.gateway.tables
	first := sub.scan == nil
	if first {
		s.mu.Lock()
		owed, since := sub.Retained != 0, sub.Since
		s.mu.Unlock()
		if !owed {
			return nil
		}
		sub.scan = &scan{since: since}
		tables.refresh()
	}
	var topics []string
	topics, sub.scan.seen = tables.after(sub.scan.seen)
	topics = slices.DeleteFunc(topics, func(topic string) bool {
		return len(sub.filter.Keys(topic)) == 0 || c.rights.token != nil && !c.rights.token.Knows(topic)
	})
	// As a whole, the scan counts once in retainedLeft for as long as it runs or has doubts.
	counted := len(sub.scan.doubted) > 0
	sub.scan.doubted = slices.DeleteFunc(sub.scan.doubted, func(topic string) bool {
		settled := !tables.inDoubt(topic)
		if settled {
			topics = append(topics, topic)
		}
		return settled
	})
	if !first && len(topics) == 0 {
		return nil
	}
	s.mu.Lock()
	if sub.Retained == 0 {
		sub.Retained = newScanID()
	}
	if !counted {
		sub.retainedLeft++
	}
	s.mu.Unlock()
	deadline := time.Now().Add(catchUpTime)
	for _, topic := range topics {
		if err := r.sendTopic(sub, topic, first && !sub.resumed, deadline); err != nil {
			return err
		}
	}
	if len(sub.scan.doubted) == 0 {
		sub.scan.sent = nil
		s.mu.Lock()
		defer s.mu.Unlock()
		c.retainedDone(sub)
	}
	return nil
}

func newScanID() uint64 { return rand.Uint64() | 1 }

// retainedDone counts off one of what a subscription's retained messages wait for. Until the last, a new connection starts them again.
// It needs the session's lock.
func (c *conn) retainedDone(sub *subscription) {
	sub.retainedLeft--
	if sub.retainedLeft == 0 {
		sub.Retained = 0
		if c.session.Durable {
			c.gateway.sessions.saveSoon(c.session)
		}
	}
}

// sendTopic sends all of a topic's values, which is for right after the SUBSCRIBE, or else only those that the reader skips.
func (r *reader) sendTopic(sub *subscription, topic string, all bool, deadline time.Time) error {
	if err := r.sender.flush(); err != nil {
		return err
	}
	scan, tables := sub.scan, &r.conn.gateway.tables
	catchingUp, cancel := context.WithDeadline(r.ctx, deadline)
	value, _ := r.conn.gateway.node.Get(catchingUp, topic, names.NoKey) // only for the wait and the doubt
	doubtful := value.Doubt != "" || catchingUp.Err() != nil
	cancel()
	if doubtful {
		scan.doubted = append(scan.doubted, topic)
		tables.doubt(topic)
	}
	isOwed := func(value *hearsay.Event) bool {
		hash := value.ID()
		id := binary.BigEndian.Uint64(hash[:])
		if !all && (value.Time.After(scan.since) || slices.Contains(scan.sent, id)) {
			return false
		}
		if doubtful && len(scan.sent) < maxRemembered {
			scan.sent = append(scan.sent, id)
		}
		return true
	}
	for _, keys := range sub.filter.Keys(topic) {
		if err := r.sendValues(sub, topic, keys, isOwed); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) sendValues(sub *subscription, topic, keys string, isOwed func(*hearsay.Event) bool) error {
	c := r.conn
	if strings.ContainsAny(keys, "*>") {
		if err := c.retained.take(r.ctx, pageBytes, r.sender.flush); err != nil {
			return err
		}
		defer c.retained.give(pageBytes)
	}
	for value, err := range c.gateway.node.Router().Values(r.ctx, topic, keys, router.ValuesOptions{Observer: true}) {
		if errors.Is(err, hearsay.ErrNoValue) || r.ctx.Err() != nil {
			break
		} else if err != nil {
			c.gateway.counts.report(c.client, "cannot read retained messages", err.Error())
			break
		}
		c.retained.give(0)
		key := value.Key()
		if !sub.filter.Matches(topic, key) || !c.rights.mayRead(topic, key) || !isOwed(&value.Event) {
			continue
		}
		value.Topic = topic
		p := publishOf(&value.Event, key, value.Headers(), c.version)
		p.QoS, p.Retain = min(p.QoS, sub.QoS), true
		if sub.ID != 0 {
			p.Properties.SubscriptionIDs = []uint32{sub.ID}
		}
		// Retained does not change while the scan counts in retainedLeft.
		f := &flight{Message: r.identify(&value.Event, sub.Retained), cargo: cargo{retainedFor: sub}}
		if err := r.sender.send(r.ctx, &p, f); err != nil {
			return err
		}
	}
	return r.ctx.Err()
}
