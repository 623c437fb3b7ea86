package workqueue

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/work"
	"github.com/hearsay/hearsay/internal/protocol/env"
)

const (
	// patience is how long a member may leave a note unanswered, beside four round trips, before the others go on without it.
	patience = 4 * env.Second
	// A note is repeated after at least firstRepeat, and then twice as long each time: up to lastRepeat, for a silent member.
	firstRepeat = env.Second / 2
	lastRepeat  = 600 * env.Second
)

// peer is another member, and the notes that go between the two.
type peer struct {
	node identity.Node
	// advertised says that its advert has the queue. Otherwise it counts only for a while after its last note.
	advertised bool
	// silent says that it does not answer, or is no member after all.
	silent bool
	// session and taken name its last note, which came at heardAt and may have left this node owing an answer.
	session, taken uint64
	heardAt        int64
	owes           bool

	// The last note to it went at sentAt. The one numbered awaited, unless 0, has not been answered, nor any since awaitedSince.
	sentAt       int64
	awaited      uint64
	awaitedSince int64
	repeats      int
	roundTrip    int64

	// linked says that one of the two is the other's arbiter, as this node sees it, and has been since linkedAt. Only then do they exchange news.
	linked   bool
	linkedAt int64
	outbox   outbox
	// reported says that it has sent a report since, and so all its news.
	reported bool
	// report is the standing part of the last one between the two, and ruling that of the last from this node. Offer waits for a ruling.
	report work.Report
	ruling work.Ruling
	offer  []work.Lock
}

func (p *peer) patience() int64 { return patience + 4*p.roundTrip }

func (p *peer) repeatAt() int64 {
	return p.sentAt + min(max(firstRepeat, 4*p.roundTrip)<<min(p.repeats, 12), lastRepeat)
}

// link starts the exchange of news.
func (p *peer) link(o outbox, now int64) {
	p.unlink()
	p.linked, p.linkedAt, p.outbox, p.awaited, p.repeats = true, now, o, 0, 0
}

func (p *peer) unlink() {
	p.linked, p.reported, p.outbox = false, false, outbox{}
	p.report, p.ruling, p.offer = work.Report{}, work.Ruling{}, nil
}

// noteSent records a note.
func (p *peer) noteSent(note *work.Note, now int64) {
	p.owes = false
	if !note.WantsAnswer {
		return
	}
	if p.awaited == 0 {
		p.awaitedSince = now
	} else {
		p.repeats++
	}
	p.awaited, p.sentAt = note.Number, now
}

// noteAck takes word that it has had the note with that number, and reports whether that was the awaited one.
func (p *peer) noteAck(number uint64, now int64) bool {
	p.outbox.onAck(number)
	if p.awaited == 0 || number < p.awaited {
		return false
	}
	p.roundTrip += (now - p.sentAt - p.roundTrip) / 2
	p.awaited, p.repeats = 0, 0
	return true
}
