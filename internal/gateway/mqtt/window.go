package mqtt

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hearsay/hearsay"
	"github.com/hearsay/hearsay/internal/gateway/mqtt/packet"
	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// maxWindow is the most messages in flight to one client.
	maxWindow = 128
	// maxCarried is the most flights of earlier connections that a session remembers, and the most that it remembers as delivered.
	maxCarried = 2 * maxWindow
)

// flight is a message at QoS 1 or 2 on its way to a client. The message stays in the log, and the reader
// gives it again until it is acknowledged there. The flight is what lets it go again under the same packet ID.
//
// At QoS 2 a flight is stored before its PUBLISH is sent. At the PUBREC it is stored as released, then the reader's
// acknowledgement is, and only then is PUBREL sent. A crash between the two leaves its message among the session's Delivered.
type flight struct {
	// Message is 0 for one that cannot come to this session again.
	Message  uint64 `json:"message"`
	Serial   uint64 `json:"serial"`
	QoS      byte   `json:"qos"`
	Released bool   `json:"released,omitempty"`

	// inWindow says that the present connection has sent it.
	inWindow bool
	cargo
}

// cargo is what a flight keeps until the client has its message.
type cargo struct {
	// event is nil unless its reader needs an acknowledgement. It takes lent bytes of the connection's loan.
	event  *hearsay.Event
	reader *reader
	lent   int
	// retainedFor is the subscription that it is a retained message of.
	retainedFor *subscription
}

// window is a connection's side of its session's flights. The session's lock guards it.
type window struct {
	conn *conn
	used int
	// carried are the packet IDs of the flights that wait for their message to come again.
	carried map[uint64]uint16
	freed   task.Broadcast
}

// open takes up the flights of earlier connections, and adds to b the PUBRELs that are owed.
func (w *window) open(b []byte) []byte {
	s := w.conn.session
	s.mu.Lock()
	defer s.mu.Unlock()
	ids := slices.SortedFunc(maps.Keys(s.Flights), func(a, b uint16) int { return cmp.Compare(s.Flights[a].Serial, s.Flights[b].Serial) })
	for i, id := range ids {
		switch f := s.Flights[id]; {
		case f.Released:
			if f.Message != 0 && !slices.Contains(s.Delivered, f.Message) {
				s.Delivered = append(s.Delivered[max(len(s.Delivered)+1-maxCarried, 0):], f.Message)
			}
			f.inWindow = true
			w.used++
			b = packet.Ack{Type: packet.TypePubrel, ID: id}.Append(b, w.conn.version)
		case f.Message == 0 || len(ids)-i > maxCarried: // a gap or an UNSUBSCRIBE has taken those that are so old
			delete(s.Flights, id)
		default:
			w.carried = with(w.carried, f.Message, id)
		}
	}
	return b
}

// close lets go of the messages in flight.
func (w *window) close() {
	s := w.conn.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.Flights {
		w.conn.outgoing.give(f.lent)
		f.inWindow, f.cargo = false, cargo{}
	}
}

// delivered reports whether the client already has a message at QoS 2, though its reader gives it again.
func (w *window) delivered(message uint64) bool {
	s := w.conn.session
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.Delivered, message)
}

// board waits for room, and gives p its packet ID. Before each wait it calls idle.
func (w *window) board(ctx context.Context, p *packet.Publish, f *flight, idle func() error) error {
	for {
		freed := w.tryBoard(p, f)
		if freed == nil {
			return nil
		}
		if err := idle(); err != nil {
			return err
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *window) tryBoard(p *packet.Publish, f *flight) (freed <-chan struct{}) {
	s := w.conn.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.used >= w.conn.terms.window {
		return w.freed.Next()
	}
	id, again := w.carried[f.Message]
	delete(w.carried, f.Message)
	if earlier := s.Flights[id]; again && earlier != nil && !earlier.inWindow {
		p.ID, p.QoS, p.Dup = id, earlier.QoS, true
	}
	for s.Serial++; p.ID == 0; s.Serial++ {
		if id := uint16(s.Serial); s.Flights[id] == nil && id != 0 {
			p.ID = id
			break
		}
	}
	f.Serial, f.QoS, f.inWindow = s.Serial, p.QoS, true
	s.Flights = with(s.Flights, p.ID, f)
	w.used++
	if f.retainedFor != nil {
		f.retainedFor.retainedLeft++
	}
	return nil
}

// finish takes a PUBACK or a PUBCOMP. One for no such flight is ignored, since after a crash the client may know more than the node.
func (w *window) finish(ack packet.Ack) {
	s := w.conn.session
	s.mu.Lock()
	var done cargo
	if f := s.Flights[ack.ID]; f != nil && f.inWindow && (ack.Type == packet.TypePuback && f.QoS == 1 || ack.Type == packet.TypePubcomp && f.Released) {
		done = w.unload(f)
		w.remove(ack.ID)
	}
	s.mu.Unlock()
	w.settle(done)
}

// received takes a PUBREC, and returns its flight and its answer, either of which may be none. It needs the session's lock.
func (w *window) received(ack packet.Ack) (*flight, packet.Ack) {
	s := w.conn.session
	f, answer := s.Flights[ack.ID], packet.Ack{Type: packet.TypePubrel, ID: ack.ID}
	switch {
	case f == nil || f.QoS != 2:
		f, answer.Code = nil, packet.UnknownPacketID
	case !f.inWindow: // the answer to an earlier connection's PUBLISH, which is not to be sent again
		s.Delivered, f.inWindow = append(s.Delivered[max(len(s.Delivered)+1-maxCarried, 0):], f.Message), true
		w.used++
	}
	if f != nil {
		f.Released = true
	}
	if !ack.Code.Failed() {
		return f, answer
	}
	if f != nil {
		w.remove(ack.ID)
	}
	return f, packet.Ack{}
}

// settleReceived acknowledges the messages of the PUBRECs among steps, and waits until that is stored.
func (w *window) settleReceived(steps []step) error {
	var readers []*reader
	for i := range steps {
		if f := steps[i].flight; f != nil {
			w.conn.session.mu.Lock()
			done := w.unload(f)
			w.conn.session.mu.Unlock()
			w.settle(done)
			if done.event != nil && !slices.Contains(readers, done.reader) {
				readers = append(readers, done.reader)
			}
		}
	}
	for _, r := range readers {
		if err := r.source.Flush(w.conn.gateway.publishing); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) remove(id uint16) {
	delete(w.conn.session.Flights, id)
	w.used--
	w.freed.Send()
}

// unload needs the session's lock, and settle must follow without it.
func (w *window) unload(f *flight) (done cargo) {
	done, f.cargo = f.cargo, cargo{}
	if done.retainedFor != nil {
		w.conn.retainedDone(done.retainedFor)
	}
	return done
}

func (w *window) settle(done cargo) {
	if done.event != nil {
		_ = done.event.Ack() // if its reader has closed, it comes again or is no longer wanted
	}
	w.conn.outgoing.give(done.lent)
}
