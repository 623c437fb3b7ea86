package check

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/hearsay/hearsay/identity"
)

// chain is one publisher's events on one topic.
type chain struct {
	topic     *topic
	index     int // in topic.chains
	publisher identity.Engine
	name      string
	bySeq     map[uint64]*Publish
	// copies are the nodes that keep everything and were delivered an event, by seq.
	copies map[uint64][]holding
	// unplaced are the publishes whose seq is not known, by payload, oldest first.
	unplaced     map[[sha256.Size]byte][]*Publish
	possible     uint64 // publishes begun and not refused; seq has no holes, so none is higher
	acknowledged uint64 // the highest seq that was
	forgotten    uint64 // the highest seq that Limit has removed
	lastBegan    uint64
	lostUnplaced bool // Limit has removed a publish that may yet appear
}

func (h *History) chain(t *topic, publisher identity.Engine) *chain {
	c := t.byPublisher[publisher]
	if c == nil {
		c = &chain{
			topic: t, index: len(t.chains), publisher: publisher, name: h.nameOf(publisher),
			bySeq: map[uint64]*Publish{}, copies: map[uint64][]holding{}, unplaced: map[[sha256.Size]byte][]*Publish{},
		}
		t.byPublisher[publisher], t.chains = c, append(t.chains, c)
	}
	return c
}

// Publish is one attempt to publish. Until Acknowledge or Refuse is called its
// outcome is unknown, and the event may or may not appear. After a crash or a
// timeout, call neither.
type Publish struct {
	h       *History
	chain   *chain
	hash    [sha256.Size]byte
	preview string
	began   uint64
	beganAt time.Duration
	node    *Node // nil for an event that was not recorded, and so is past
	past    *past
	pastLen int
	after   uint64 // the publisher's last acknowledged seq when this began

	seq                uint64
	id                 [32]byte
	settled, forgotten bool
}

// Begin records that the node is about to publish. Call it before the publish
// itself, whose event can be delivered before it returns.
func (n *Node) Begin(topic string, payload []byte) *Publish {
	h, hash := n.h, sha256.Sum256(payload)
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.chain(h.topic(topic), n.publisher)
	h.clock++
	p := &Publish{h: h, chain: c, hash: hash, preview: preview(payload), began: h.clock, beganAt: h.now(), node: n, past: n.past(c.topic), after: c.acknowledged}
	p.pastLen, c.lastBegan = p.past.seal(), h.clock
	c.possible++
	c.topic.possible++
	p.unplace()
	h.remember(p)
	return p
}

// Acknowledge records that the publish succeeded. A zero id is one not known.
func (p *Publish) Acknowledge(seq uint64, id [32]byte) {
	h, c := p.h, p.chain
	h.mu.Lock()
	defer h.mu.Unlock()
	if p.settled {
		return
	}
	p.settled = true
	h.totals.Acknowledged++
	other := c.bySeq[seq]
	switch {
	case seq == 0 || seq > c.possible && !h.unrecorded:
		h.violate(Forged, "%s was acknowledged as seq %d, but %s had begun only %d publishes", p.describe(), seq, c.name, c.possible)
		return
	case other != nil && (other.hash != p.hash || other != p && other.settled || differ(other.id, id)):
		h.violate(SeqReused, "%s was acknowledged as seq %d with ID %x, but that is %s with ID %x", p.describe(), seq, id[:4], other.describe(), other.id[:4])
		return
	case seq <= p.after:
		h.violate(SeqReused, "%s was acknowledged as seq %d, but began after seq %d was acknowledged", p.describe(), seq, p.after)
		return
	}
	c.acknowledged = max(c.acknowledged, seq)
	if p.forgotten {
		return
	}
	if other != nil && id == [32]byte{} {
		id = other.id
	}
	// Deliveries are matched by payload, so they may have been credited to a twin.
	if other != nil && other != p {
		other.unplace()
	}
	if p.seq != seq {
		p.handOver("was acknowledged with another seq")
	}
	p.place(seq, id)
}

// Refuse records that the publish failed in a way that rules out its event.
func (p *Publish) Refuse() {
	p.h.mu.Lock()
	defer p.h.mu.Unlock()
	if p.settled {
		return
	}
	p.settled = true
	p.chain.possible--
	p.chain.topic.possible--
	if !p.forgotten {
		p.handOver("was refused")
		p.unlist()
	}
}

// handOver gives the event that was credited to p, if any, to a twin.
func (p *Publish) handOver(why string) {
	if p.seq == 0 {
		return
	}
	if twins := p.chain.unplaced[p.hash]; len(twins) > 0 {
		twins[0].place(p.seq, p.id)
	} else {
		if !p.h.unrecorded {
			p.h.violate(Forged, "%s was delivered, but its publish %s", p.describe(), why)
		}
		p.h.adopt(p.chain, p.hash, p.preview).place(p.seq, p.id)
	}
	p.seq = 0
}

func (p *Publish) place(seq uint64, id [32]byte) {
	p.unlist()
	p.seq, p.id, p.chain.bySeq[seq] = seq, id, p
}

func (p *Publish) unplace() {
	delete(p.chain.bySeq, p.seq)
	p.seq, p.id = 0, [32]byte{}
	twins := p.chain.unplaced[p.hash]
	i := len(twins)
	for i > 0 && twins[i-1].began > p.began {
		i--
	}
	p.chain.unplaced[p.hash] = slices.Insert(twins, i, p)
}

func (p *Publish) unlist() {
	twins := p.chain.unplaced[p.hash]
	switch i := slices.Index(twins, p); {
	case i < 0:
	case len(twins) == 1:
		delete(p.chain.unplaced, p.hash)
	case i == 0:
		p.chain.unplaced[p.hash] = twins[1:]
	default:
		p.chain.unplaced[p.hash] = slices.Delete(twins, i, i+1)
	}
}

// adopt remembers an event that no recorded publish explains.
func (h *History) adopt(c *chain, hash [sha256.Size]byte, preview string) *Publish {
	p := &Publish{h: h, chain: c, hash: hash, preview: preview}
	h.remember(p)
	return p
}

func (h *History) remember(p *Publish) {
	if h.Limit <= 0 {
		return
	}
	h.remembered = append(h.remembered, p)
	if len(h.remembered) <= h.Limit {
		return
	}
	old := h.remembered[0]
	h.remembered[0], h.remembered = nil, h.remembered[1:]
	c := old.chain
	old.forgotten, c.forgotten = true, max(c.forgotten, old.seq)
	c.lostUnplaced = c.lostUnplaced || old.seq == 0 && !old.settled
	old.unlist()
	delete(c.bySeq, old.seq)
	delete(c.copies, old.seq)
	if old.past != nil {
		old.past.dropBefore(old.pastLen)
	}
}

// describe names the event, as in: a#3 "hello" on "chat".
func (p *Publish) describe() string {
	name := p.chain.name
	if p.seq > 0 {
		name = p.chain.label(p.seq, p.seq)
	}
	return fmt.Sprintf("%s %q on %q", name, p.preview, p.chain.topic.name)
}

func (c *chain) label(first, last uint64) string {
	if first == last {
		return fmt.Sprintf("%s#%d", c.name, first)
	}
	return fmt.Sprintf("%s#%d-%d", c.name, first, last)
}

func preview(payload []byte) string {
	const most = 32
	if len(payload) > most {
		return string(payload[:most]) + "..."
	}
	return string(payload)
}

func differ(a, b [32]byte) bool { return a != b && a != [32]byte{} && b != [32]byte{} }
