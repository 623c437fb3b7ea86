package protocol

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
)

const (
	// maxQueue is the weight of unsent frames at which a neighbour is dropped. Runs do not count.
	maxQueue = 64 << 20
	// maxOutboxRuns bounds the runs that an outbox holds. One enters only if it leaves
	// as much room as it takes, so however many topics have a backlog, a smaller run fits.
	maxOutboxRuns = 8 << 20
	// Only runs up to smallRun may pass one that waits for room.
	smallRun = 16 << 10
	// fillBytes is about how much of the logs one call of Fill reads.
	fillBytes = 256 << 10
)

// Outbox holds the frames that are about to go to one neighbour, in lanes that take turns.
type Outbox interface {
	Add(wire.Frame)
	// Holds reports whether frames wait in a lane.
	Holds(wire.Lane) bool
	// Weight returns that of the runs that wait, and that of the other frames.
	Weight() (runs, others int)
	// Batch returns about how many bytes an empty lane should be given.
	Batch() int
	// RoundTrip returns how long the neighbour has lately taken to acknowledge, or 0.
	RoundTrip() int64
}

// Fill moves what is ready for peer to its outbox. The caller calls it when Output.Ready
// says so and after each write. A feed gets no more until its lane is empty, so the link sets the pace.
func (n *Node) Fill(peer identity.Node, out Outbox) {
	l := n.byPeer[peer]
	if l == nil || l.dropped {
		return
	}
	l.ready, l.liveness.roundTrip = false, out.RoundTrip()
	advertsMayGo := !out.Holds(wire.AdvertLane)
	for _, frame := range l.queue {
		out.Add(frame)
	}
	l.queue = nil
	if advertsMayGo {
		l.fillAdverts(out)
	}
	l.fillFeeds(out)

	runs, others := out.Weight()
	switch {
	case runs+others > 0:
		l.liveness.sending(n.now)
		l.liveness.activeAt = n.now
	case l.owesPing:
		l.liveness.sending(n.now)
		out.Add(&wire.Ping{})
	}
	l.owesPing, l.unsent = false, others
}

func (l *link) fillFeeds(out Outbox) {
	budget, largest := fillBytes, int64(never)
	queued := l.feeds
	waiting := queued[:0]
	l.feeds = nil
	for _, f := range queued {
		room := largest
		if runs, _ := out.Weight(); runs > 0 {
			room = min(room, int64(maxOutboxRuns-runs)/2)
		}
		switch {
		case budget <= 0 || out.Holds(wire.TopicLane(f.t.id)):
			waiting = append(waiting, f)
		case f.needsRoom > room:
			waiting, largest = append(waiting, f), smallRun
		default:
			f.queued = false
			budget -= f.fill(out, portion{bytes: min(budget, out.Batch()), largest: room})
		}
	}
	l.feeds = append(waiting, l.feeds...)
}

func (l *link) send(frame wire.Frame) {
	l.unsent += wire.Weight(frame)
	if l.unsent > maxQueue && !l.dropped {
		l.n.overLimit(limits.UnsentFrames, "dropped "+l.n.roster.Name(l.peer)+", which does not read what it is sent; check its link and its load")
		l.drop(errNotReading)
	}
	if !l.dropped {
		l.queue = append(l.queue, frame)
		l.wakeWriter()
	}
}

func (l *link) wakeWriter() {
	if !l.ready {
		l.ready = true
		l.n.out.Ready = append(l.n.out.Ready, l.peer)
	}
}
