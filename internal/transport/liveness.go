package transport

import (
	"context"
	"time"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/hearsay/hearsay/internal/process/task"
)

const (
	// The round trip is timed every busyBeats once busyBytes have crossed, which
	// dwarf the ping, and otherwise every idleBeats.
	busyBeats = 10
	busyBytes = 16 << 10
	idleBeats = 120
)

// countUnanswered counts the beats in which the handler wrote and nothing came back. It
// sends nothing on a link that is idle or that answers.
//
// A peer that restarted answers the handler's own bytes with a TCP reset. QUIC's
// stateless reset takes a larger packet than the handler may send, so there we
// add a ping. QUIC acknowledges every write, so a live peer is not pinged.
func (s *session) countUnanswered() {
	overQUIC := has(s.conn.RemoteMultiaddr(), ma.P_QUIC_V1) && !relayed(s.conn.RemoteMultiaddr())
	var arrived, written int64
	for s.awaitBeat() {
		arrivedNow, writtenNow := s.arrivals(), s.written.Load()
		if arrivedNow != arrived {
			s.unanswered.Store(0)
		}
		if writtenNow != written && arrivedNow == s.arrivalsAtWrite.Load() {
			s.unanswered.Add(1)
		}
		arrived, written = arrivedNow, writtenNow
		if overQUIC && s.unanswered.Load() > 0 {
			ctx, cancel := context.WithTimeout(s.ctx, s.link.t.cfg.timing.beat/2)
			_, _ = ping(ctx, s.conn) // the next beat sees any answer
			cancel()
		}
	}
}

// timeRoundTrips keeps s.rtt fresh.
func (s *session) timeRoundTrips() {
	for {
		s.timeRoundTrip()
		before := s.read.Load() + s.written.Load()
		for n := 0; n < busyBeats || n < idleBeats && s.read.Load()+s.written.Load()-before < busyBytes; n++ {
			if !s.awaitBeat() {
				return
			}
		}
	}
}

// timeRoundTripsSeldom is for a leaf, of which there are too many to wake for at each beat.
func (s *session) timeRoundTripsSeldom() {
	for s.timeRoundTrip(); task.Sleep(s.ctx, idleBeats*s.link.t.cfg.timing.beat); {
		s.timeRoundTrip()
	}
}

func (s *session) timeRoundTrip() {
	if rtt, err := ping(s.ctx, s.conn); err == nil {
		s.rtt.Store(int64(max(rtt, 1)))
	}
}

// awaitBeat returns false once the session has ended. All sessions beat together, for one wake-up.
func (s *session) awaitBeat() bool {
	beat := s.link.t.cfg.timing.beat
	return task.Sleep(s.ctx, beat-time.Duration(time.Now().UnixNano())%beat)
}

func (s *session) arrivals() int64 { return arrivals(s.conn) + s.read.Load() }
