package mqtt

import (
	"context"
	"errors"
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
)

// sendRetained sends the values that the reader's subscriptions are owed. Its events wait meanwhile, so no value follows a later event.
func (r *reader) sendRetained() error {
	c, s := r.conn, r.conn.session
	for _, sub := range *r.subs.Load() {
		s.mu.Lock()
		owed := sub.Retained != 0 && !sub.retainedBegun
		if owed {
			sub.retainedBegun, sub.retainedLeft = true, 1
		}
		s.mu.Unlock()
		if !owed {
			continue
		}
		deadline := time.Now().Add(catchUpTime)
		for _, topic := range c.gateway.topicsOf(sub.filter) {
			for _, keys := range sub.filter.Keys(topic) {
				if err := r.sendValues(sub, topic, keys, deadline); err != nil {
					return err
				}
			}
		}
		s.mu.Lock()
		c.retainedDone(sub)
		s.mu.Unlock()
	}
	return nil
}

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

// topicsOf returns the known topics in which a filter can match.
func (g *Gateway) topicsOf(filter names.Filter) (topics []string) {
	for _, advert := range g.parts.Router.Topics().Adverts() {
		if advert.Name != "" && len(filter.Keys(advert.Name)) > 0 {
			topics = append(topics, advert.Name)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (r *reader) sendValues(sub *subscription, topic, keys string, deadline time.Time) error {
	c := r.conn
	if err := r.sender.flush(); err != nil {
		return err
	}
	if c.rights.token != nil && !c.rights.token.Knows(topic) {
		return nil
	}
	catchingUp, cancel := context.WithDeadline(r.ctx, deadline)
	_, _ = c.gateway.node.Get(catchingUp, topic, names.NoKey) // only for the wait
	cancel()
	if strings.ContainsAny(keys, "*>") {
		if err := c.retained.take(r.ctx, pageBytes, nil); err != nil {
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
		if !sub.filter.Matches(topic, key) || !c.rights.mayRead(topic, key) {
			continue
		}
		value.Topic = topic
		p := publishOf(&value.Event, key, value.Headers(), c.version)
		p.QoS, p.Retain = min(p.QoS, sub.QoS), true
		if sub.ID != 0 {
			p.Properties.SubscriptionIDs = []uint32{sub.ID}
		}
		// Only this goroutine's count can bring Retained to 0, and it is still held.
		f := &flight{Message: r.identify(&value.Event, sub.Retained), cargo: cargo{retainedFor: sub}}
		if err := r.sender.send(r.ctx, &p, f); err != nil {
			return err
		}
	}
	return r.ctx.Err()
}
