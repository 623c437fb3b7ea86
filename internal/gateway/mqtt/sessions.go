package mqtt

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/names"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
	"github.com/hearsay/hearsay/internal/process/limits"
)

// tendAgain is how soon a session is tended again after the node has failed at that.
const tendAgain = 10 * time.Second

// sessions is the table of sessions: who holds each, and when it ends.
type sessions struct {
	gateway *Gateway
	store   store
	// weight is that of all the sessions, and may not grow past room.
	weight atomic.Int64
	room   int64

	mu    sync.Mutex
	byKey map[string]*session
}

func (t *sessions) load(g *Gateway, room int64) error {
	t.gateway, t.room, t.store.disk, t.byKey = g, room, g.parts.Store, map[string]*session{}
	return t.store.each(func(key string, value []byte) {
		s := &session{key: key, begun: true, stored: true}
		if err := s.decode(value); err != nil {
			g.counts.report(key, "a stored session is damaged", err.Error()+"; its client starts afresh, and `hearsay durable` lists the readers that it may have left")
			t.store.write(key, nil)
			return
		}
		if s.Left.IsZero() { // the node has crashed
			s.Left = time.Now()
		}
		s.weight, t.byKey[key] = s.weigh(), s
		t.weight.Add(s.weight)
	})
}

func (s *session) decode(value []byte) (err error) {
	if err := json.Unmarshal(value, &s.record); err != nil {
		return err
	} else if s.Depth < 1 || s.key != sessionKey(s.Owner, s.Client) {
		return errors.New("it is not that of its client")
	}
	for _, sub := range s.Subscriptions {
		if sub.filter, err = names.ParseFilter(sub.Filter); err != nil {
			return err
		}
		sub.reader = s.readerName(sub)
	}
	return nil
}

// tendAll sees to the sessions that were loaded.
func (t *sessions) tendAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.byKey {
		t.schedule(s, s.due())
	}
}

func (t *sessions) close() {
	t.mu.Lock()
	for _, s := range t.byKey {
		if s.timer != nil {
			s.timer.Stop()
		}
	}
	t.mu.Unlock()
	t.store.wait()
}

func (t *sessions) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byKey)
}

// enter gives a connection its session, and reports whether that is one that it had before. It sets c.session, unless it fails.
func (t *sessions) enter(c *conn, client string, cleanStart bool, expiry uint32, lastWill *will) (present bool, err error) {
	owner := c.rights.owner()
	s, err := t.hold(c, sessionKey(owner, client))
	if err != nil {
		return false, err
	}
	if s.begun {
		err = t.tend(s, cleanStart)
	}
	if err != nil {
		t.release(s, time.Now().Add(tendAgain))
		return false, err
	}
	s.mu.Lock()
	present, before := s.begun, s.record
	if !present {
		s.record = record{Owner: owner, Client: client, Durable: expiry > 0, Depth: t.gateway.options.Depth, Mark: rand.Text()[:12]}
	}
	s.Expiry, s.Left, s.Will = expiry, time.Time{}, lastWill
	err = t.reweigh(s)
	s.mu.Unlock()
	if err == nil {
		err = t.save(s)
	}
	if err != nil {
		s.record = before
		t.release(s, s.due())
		return false, err
	}
	s.begun, c.session = true, s
	return present, nil
}

// hold waits until nothing else holds a session, and ends a connection that does.
func (t *sessions) hold(c *conn, key string) (*session, error) {
	for {
		t.mu.Lock()
		s := t.byKey[key]
		if s == nil {
			s = &session{key: key}
			t.byKey[key] = s
		}
		released, other := s.released, s.conn
		if released == nil {
			s.released, s.conn = make(chan struct{}), c
			t.mu.Unlock()
			return s, nil
		}
		t.mu.Unlock()
		if other != nil {
			other.end(packet.Errorf(packet.TakenOver, "another connection has the same client ID; if that is another device, give each its own"))
		}
		select {
		case <-released:
		case <-c.ctx.Done():
			return nil, context.Cause(c.ctx)
		}
	}
}

// release lets go of a session, which is tended again at a time.
func (t *sessions) release(s *session, due time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(s.released)
	s.released, s.conn = nil, nil
	if s.timer != nil {
		s.timer.Stop()
	}
	if s.begun {
		t.schedule(s, due)
	} else {
		delete(t.byKey, s.key)
		t.weight.Add(-s.weight)
	}
}

// schedule needs t.mu.
func (t *sessions) schedule(s *session, due time.Time) {
	s.timer = time.AfterFunc(time.Until(due), func() {
		t.gateway.tasks.Go(func() {
			t.mu.Lock()
			free := s.released == nil && t.byKey[s.key] == s // or its holder sees to it
			if free {
				s.released = make(chan struct{})
			}
			t.mu.Unlock()
			if free {
				t.tendAndRelease(s)
			}
		})
	})
}

// leave takes a session back from its connection.
func (t *sessions) leave(s *session) {
	s.Left = time.Now()
	t.tendAndRelease(s)
}

func (t *sessions) tendAndRelease(s *session) {
	var err error
	if !t.gateway.closing() || s.Will == nil {
		err = t.tend(s, false)
	}
	if s.begun {
		err = errors.Join(err, t.save(s))
	}
	due := s.due()
	if err != nil {
		t.gateway.counts.report(s.Client, "cannot update a session, and will try again", err.Error())
		due = time.Now().Add(tendAgain)
	}
	t.release(s, due)
}

// due returns when a session with no connection next needs tending.
func (s *session) due() time.Time {
	if s.Will != nil && s.Will.Delay < s.Expiry {
		return s.Left.Add(time.Duration(s.Will.Delay) * time.Second)
	}
	return s.ends()
}

// tend publishes the will of a session that is held and has no connection, and ends the session, if their time has come or end says so.
func (t *sessions) tend(s *session, end bool) error {
	now := time.Now()
	end = end || s.Expiry == 0 || !now.Before(s.ends())
	if s.Will != nil && (end || s.Will.Delay == 0 || !now.Before(s.due())) {
		if err := t.gateway.publishWill(s); err != nil {
			return err
		}
		s.Will = nil
	}
	if !end {
		return nil
	}
	// The readers go first, so that a crash leaves none that no session knows.
	for _, name := range s.readerNames() {
		if err := t.removeReader(s, s.servedBy(name)[0]); err != nil {
			return err
		}
	}
	if s.stored {
		if err := t.store.write(s.key, nil).wait(); err != nil {
			return err
		}
	}
	s.record, s.begun, s.stored = record{}, false, false
	return nil
}

// removeReader removes the durable reader of a subscription, which must be closed. A queue stays, since other sessions may share it.
func (t *sessions) removeReader(s *session, sub *subscription) error {
	if !s.Durable || sub.filter.Group != "" {
		return nil
	}
	if err := t.gateway.node.RemoveDurable(t.gateway.publishing, sub.reader); err != nil && !errors.Is(err, hearsay.ErrUnknownDurable) {
		return fmt.Errorf("cannot remove a session's reader: %w", err)
	}
	return nil
}

// reweigh charges for a session as it now is, or fails if it has grown and there is no room for that. It needs the session's lock.
func (t *sessions) reweigh(s *session) error {
	growth := s.weigh() - s.weight
	if t.weight.Add(growth) > t.room && growth > 0 {
		t.weight.Add(-growth)
		return t.gateway.limits.Refuse(limits.Memory, "the sessions of MQTT clients take all their share of the memory; raise --memory, or lower --mqtt-max-expiry")
	}
	s.weight += growth
	return nil
}

// save returns once a session is durable as it now is, if it needs to be.
func (t *sessions) save(s *session) error {
	s.mu.Lock()
	pending := t.saveSoon(s)
	s.mu.Unlock()
	return pending.wait()
}

// saveSoon is save without the wait. It needs the session's lock, which keeps its writes in order.
func (t *sessions) saveSoon(s *session) *commit {
	if !s.Durable && s.Will == nil && !s.stored {
		return nil
	}
	kept := s.record
	if !s.Durable {
		kept = record{Owner: s.Owner, Client: s.Client, Depth: s.Depth, Will: s.Will}
	}
	value, _ := json.Marshal(&kept) // it has nothing that can fail
	s.stored = true
	return t.store.write(s.key, value)
}
