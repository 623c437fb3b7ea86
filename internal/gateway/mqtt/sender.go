package mqtt

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
)

const (
	// gapProperty is the user property by which a client's next message says how many it has missed.
	gapProperty = "hearsay-missed"
	gapBytes    = len(gapProperty) + 32
	// batchBytes is how much is gathered for one write. A larger payload is written from where it is.
	batchBytes = 16 << 10
)

// spareBuffers keeps an idle reader from holding one.
var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

// sender gathers one reader's PUBLISH packets into writes.
type sender struct {
	conn   *conn
	buffer *[]byte
	// lent is what to give back after the write, and mustSave says that the session must be stored before it.
	lent     int
	mustSave bool
}

// send waits until the client has room for a message. At QoS 0 the flight only carries its event.
func (s *sender) send(ctx context.Context, p *packet.Publish, f *flight) error {
	c := s.conn
	if c.rights.ended() {
		return c.rights.token.Err()
	}
	if f.Message != 0 && c.window.delivered(f.Message) {
		c.window.settle(f.cargo)
		return nil
	}
	var scratch [128]byte
	size := len(p.AppendHead(scratch[:0], c.version)) + len(p.Payload)
	if limit := c.terms.maxPacket; limit > 0 && size > limit {
		c.miss(1, fmt.Sprintf("one on %.80q takes %d bytes, and the client's Maximum Packet Size is %d; raise that", p.Name, size, limit))
		c.window.settle(f.cargo)
		return nil
	}
	lent := size + packetBytes
	if err := c.outgoing.take(ctx, lent, s.flush); err != nil {
		return err
	}
	if p.QoS == 0 {
		c.window.settle(f.cargo)
		s.lent += lent
	} else if err := s.board(ctx, p, f, lent); err != nil {
		c.outgoing.give(lent)
		return err
	}
	if c.version == packet.V5 && (c.terms.maxPacket == 0 || size+gapBytes <= c.terms.maxPacket) {
		if missed := c.session.takeMissed(); missed > 0 {
			p.Properties.User = append(p.Properties.User, packet.UserProperty{Name: gapProperty, Value: strconv.FormatUint(missed, 10)})
		}
	}
	c.gateway.counts.sent.Add(1)
	if s.buffer == nil {
		s.buffer = spareBuffers.Get().(*[]byte)
	}
	*s.buffer = p.AppendHead(*s.buffer, c.version)
	if len(*s.buffer)+len(p.Payload) > batchBytes {
		return s.flushWith(p.Payload)
	}
	*s.buffer = append(*s.buffer, p.Payload...)
	return nil
}

// board has a flight that keeps its event keep the memory too.
func (s *sender) board(ctx context.Context, p *packet.Publish, f *flight, lent int) error {
	if f.event != nil {
		f.lent, lent = lent, 0
	}
	if err := s.conn.window.board(ctx, p, f, s.flush); err != nil {
		return err
	}
	s.lent, s.mustSave = s.lent+lent, s.mustSave || p.QoS == 2
	return nil
}

func (s *sender) flush() error { return s.flushWith(nil) }

func (s *sender) flushWith(payload []byte) (err error) {
	if s.buffer == nil {
		return nil
	}
	c := s.conn
	if s.mustSave && c.session.Durable {
		err = c.gateway.sessions.save(c.session)
	}
	if err == nil {
		err = c.write(*s.buffer, payload)
	}
	if s.lent > 0 {
		c.outgoing.give(s.lent)
	}
	*s.buffer = (*s.buffer)[:0]
	spareBuffers.Put(s.buffer)
	*s = sender{conn: c}
	return err
}

// identify returns the number by which a flight knows its message when that comes again, or 0 if it cannot.
// Retained is that of the subscription, for a retained message.
func (r *reader) identify(event *hearsay.Event, retained uint64) uint64 {
	if !r.conn.session.Durable || event.Seq == 0 {
		return 0
	}
	text := append(append(append(make([]byte, 0, 256), r.name...), event.TopicID.Key[:]...), event.Publisher[:]...)
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(text, event.Seq), retained))
	return binary.BigEndian.Uint64(sum[:]) | 1
}
