package sim

import (
	"cmp"
	"time"
)

const (
	kbit = 1000 / 8 // in bytes
	// defaultQueue is about a socket's buffer.
	defaultQueue = 64 << 10
	// packetTime is the longest that a slow path goes without handing over some bytes.
	packetTime = 100 * ms
	maxJitter  = 100 * ms
)

// medium is what a path is made of. It may change at any time, and paths may share it.
type medium struct {
	delay time.Duration // one way; jitter adds up to half of it, and at most maxJitter
	rate  int64         // bytes a second, unless 0
	queue int           // bytes that may wait to be sent; 0 is defaultQueue
	// stalled holds all bytes where they are. After clearing it, call resume on each path.
	stalled bool
}

// timeFor returns how long it takes to send that many bytes.
func (m *medium) timeFor(bytes int) time.Duration {
	if m.rate == 0 {
		return 0
	}
	return time.Duration(int64(bytes) * int64(second) / m.rate)
}

// path is one direction of one connection: ordered, and lossless until it is reset.
// It knows only how many bytes it carries. No callback runs within a call to it.
type path struct {
	w *world
	*medium
	// onRoom, unless nil, is called when there is room again after hasRoom said no.
	onRoom func()
	// onPart, unless nil, is called when bytes arrive that do not complete a send.
	onPart func()

	waiting, flying []packet
	held            int // bytes that have yet to arrive
	sending, broken bool
	refused         bool // hasRoom said no, and onRoom has not been called since
}

type packet struct {
	bytes   int
	arrived func() // nil unless it ends a send
	due     int64
}

// hasRoom reports whether a writer would be let through now.
func (p *path) hasRoom() bool {
	p.refused = p.full()
	return !p.refused
}

// Bytes on their way take no room in the queue, unless the rate is unlimited:
// there the queue is all that makes a writer wait.
func (p *path) full() bool {
	onTheWay := int(p.rate * int64(p.delay+p.jitter()) / int64(second))
	return p.broken || p.held >= cmp.Or(p.queue, defaultQueue)+onTheWay
}

func (p *path) jitter() time.Duration { return min(p.delay/2, maxJitter) }

// send calls arrived once the last of the bytes is across. It takes them even
// without room, as a write that blocks would.
func (p *path) send(bytes int, arrived func()) {
	if !p.broken {
		p.waiting, p.held = append(p.waiting, packet{bytes: bytes, arrived: arrived}), p.held+bytes
		p.transmit()
	}
}

// reset ends the path for good. Whatever has not wholly arrived is lost.
func (p *path) reset() { p.broken, p.waiting, p.flying = true, nil, nil }

// resume goes on after a stall.
func (p *path) resume() {
	p.w.after(0, p.arrive)
	p.transmit()
}

func (p *path) transmit() {
	for len(p.waiting) > 0 && !p.sending && !p.stalled {
		next := p.waiting[0]
		if most := max(int(p.rate*int64(packetTime)/int64(second)), 1); p.rate > 0 && next.bytes > most {
			next, p.waiting[0].bytes = packet{bytes: most}, next.bytes-most
		} else {
			p.waiting = p.waiting[1:]
		}
		if p.rate == 0 {
			p.launch(next)
			continue
		}
		p.sending = true
		p.w.after(p.timeFor(next.bytes), func() {
			p.sending = false
			if !p.broken {
				p.launch(next)
				p.transmit()
			}
		})
	}
}

func (p *path) launch(next packet) {
	next.due = p.w.now + int64(p.delay+p.w.between(0, p.jitter()))
	p.flying = append(p.flying, next)
	p.w.at(next.due, p.arrive)
}

// arrive hands over the packets that are due, none before one that was sent earlier.
func (p *path) arrive() {
	for len(p.flying) > 0 && p.flying[0].due <= p.w.now && !p.stalled {
		next := p.flying[0]
		p.flying, p.held = p.flying[1:], p.held-next.bytes
		if next.arrived != nil {
			next.arrived()
		} else if p.onPart != nil {
			p.onPart()
		}
	}
	if p.refused && !p.full() && p.onRoom != nil {
		p.refused = false
		p.onRoom()
	}
}
