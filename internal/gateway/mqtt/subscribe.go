package mqtt

import (
	"cmp"
	"slices"
	"time"

	"github.com/hearsay/hearsay/internal/gateway/mqtt/names"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
	"github.com/hearsay/hearsay/internal/process/limits"
)

const (
	maxSubscriptions = 1024
	// maxReaders keeps one client from taking all the node's subscriptions.
	maxReaders = 64
)

// subscription is one filter of a session. A SUBSCRIBE for the same filter replaces it.
type subscription struct {
	Filter            string `json:"filter"`
	QoS               byte   `json:"qos"`
	NoLocal           bool   `json:"no_local,omitempty"`
	RetainAsPublished bool   `json:"retain_as_published,omitempty"`
	ID                uint32 `json:"id,omitempty"`

	// Since is when it began. The log gives it what was published later.
	Since time.Time `json:"since"`
	// resumed says that an earlier connection made it.
	resumed bool

	// The session's lock guards Since and the next two. Retained is 0 once the client has the
	// retained messages. Until then it is random, and tells their flights from those of another time.
	Retained uint64 `json:"retained,omitempty"`
	// retainedLeft counts their flights, and one more until all have gone.
	retainedLeft int
	// scan is nil until the present connection begins to send them.
	scan *scan

	filter names.Filter
	// reader is the name of the one that serves it.
	reader string
}

func (c *conn) subscribe(p *packet.Subscribe) error {
	c.publisher.wait() // so that it finds what it has just retained
	answer := packet.Results{Type: packet.TypeSuback, ID: p.ID, Codes: make([]packet.Code, len(p.Requests))}
	var first error
	refuse := func(i int, err error) {
		answer.Codes[i], first = refusalOf(err).Code, cmp.Or(first, err)
		c.gateway.counts.refuse(c.client, "subscription", err)
	}
	added := make([]*subscription, len(p.Requests))
	for i, request := range p.Requests {
		filter, err := names.ParseFilter(request.Filter)
		if err != nil {
			refuse(i, packet.Errorf(packet.BadFilter, "%v", err))
		} else if filter.Group != "" && request.NoLocal {
			return packet.Errorf(packet.ProtocolError, "a shared subscription cannot be No Local; leave out that option")
		} else if added[i], err = c.addSubscription(request, filter, p.SubscriptionID); err != nil {
			refuse(i, err)
		}
	}
	// The session is stored first, so that a crash leaves no durable reader that it does not know.
	if err := c.gateway.sessions.save(c.session); err != nil {
		return err
	}
	for i, sub := range added {
		if sub == nil {
			continue
		}
		answer.Codes[i] = packet.Code(sub.QoS)
		if err := c.syncReader(sub.reader); c.ctx.Err() != nil {
			return c.ctx.Err()
		} else if err != nil {
			refuse(i, err)
			if _, err := c.removeSubscription(sub.Filter); err != nil {
				return err
			}
		}
		c.session.mu.Lock()
		sub.Since = time.Now() // opening its reader may have taken a while
		c.session.mu.Unlock()
	}
	if first != nil {
		if err := c.gateway.sessions.save(c.session); err != nil {
			return err
		}
	}
	answer.Reason = c.terms.explain(first, len(answer.Codes))
	_ = c.write(answer.Append(nil, c.version))
	c.startReaders()
	return nil
}

func (c *conn) addSubscription(request packet.Request, filter names.Filter, id uint32) (*subscription, error) {
	if err := c.rights.checkSubscribe(filter, request.Filter); err != nil {
		return nil, err
	}
	g, s := c.gateway, c.session
	sub := &subscription{Filter: request.Filter, QoS: request.QoS, NoLocal: request.NoLocal, RetainAsPublished: request.RetainAsPublished, ID: id, Since: time.Now(), filter: filter}
	sub.reader = s.readerName(sub)
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.Subscriptions
	s.Subscriptions = append(s.without(sub.Filter), sub)
	isNew := len(s.Subscriptions) > len(before)
	if filter.Group != "" {
		sub.QoS = min(sub.QoS, 1) // a queue does a job at least once
	} else if request.RetainHandling == packet.SendRetained || request.RetainHandling == packet.SendRetainedIfNew && isNew {
		sub.Retained = newScanID()
	}
	var err error
	if len(s.Subscriptions) > maxSubscriptions || len(s.readerNames()) > maxReaders {
		err = g.limits.Refuse(limits.Subscriptions, "a client of MQTT has at most %d filters, on %d topics; use wildcards", maxSubscriptions, maxReaders)
	} else {
		err = g.sessions.reweigh(s)
	}
	if err != nil {
		s.Subscriptions = before
		return nil, err
	}
	return sub, nil
}

func (c *conn) unsubscribe(p *packet.Unsubscribe) error {
	c.publisher.wait()
	answer := packet.Results{Type: packet.TypeUnsuback, ID: p.ID, Codes: make([]packet.Code, len(p.Filters))}
	for i, filter := range p.Filters {
		had, err := c.removeSubscription(filter)
		if err != nil {
			return err
		} else if !had {
			answer.Codes[i] = packet.NoSubscription
		}
	}
	if err := c.gateway.sessions.save(c.session); err != nil {
		return err
	}
	_ = c.write(answer.Append(nil, c.version))
	return nil
}

// removeSubscription also removes its reader, if that has no other.
func (c *conn) removeSubscription(filter string) (had bool, err error) {
	s := c.session
	s.mu.Lock()
	i := slices.IndexFunc(s.Subscriptions, func(sub *subscription) bool { return sub.Filter == filter })
	if i < 0 {
		s.mu.Unlock()
		return false, nil
	}
	sub := s.Subscriptions[i]
	s.Subscriptions = s.without(filter)
	last := !slices.Contains(s.readerNames(), sub.reader)
	_ = c.gateway.sessions.reweigh(s) // it is lighter
	s.mu.Unlock()
	if !last {
		if r := c.readers[sub.reader]; r != nil {
			r.serve(s.servedBy(sub.reader))
		}
		return true, nil
	}
	if r := c.readers[sub.reader]; r != nil {
		r.close()
		delete(c.readers, sub.reader)
	}
	return true, c.gateway.sessions.removeReader(s, sub)
}

// syncReader gives a reader the session's subscriptions for it, and opens it if need be.
func (c *conn) syncReader(name string) error {
	subs := c.session.servedBy(name)
	if r := c.readers[name]; r != nil {
		r.serve(subs)
		return nil
	} else if len(subs) == 0 { // the SUBSCRIBE had the filter twice
		return packet.Errorf(packet.Unspecified, "the same filter was refused just before")
	}
	r, err := openReader(c, subs)
	if err == nil {
		c.readers = with(c.readers, name, r)
	}
	return err
}

// reopenReaders opens those of a session that is resumed. It ends the subscriptions that a replaced token does not allow.
func (c *conn) reopenReaders() error {
	s := c.session
	s.mu.Lock()
	subs := s.Subscriptions
	for _, sub := range subs {
		sub.scan, sub.retainedLeft, sub.resumed = nil, 0, true
	}
	s.mu.Unlock()
	for _, sub := range subs {
		if refusal := c.rights.checkSubscribe(sub.filter, sub.Filter); refusal != nil {
			c.gateway.counts.refuse(c.client, "stored subscription", refusal)
			if _, err := c.removeSubscription(sub.Filter); err != nil {
				return err
			}
		}
	}
	for _, name := range s.readerNames() {
		if err := c.syncReader(name); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) startReaders() {
	for _, r := range c.readers {
		r.start()
	}
}
