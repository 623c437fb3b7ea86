package protocol

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/process/limits"
	"github.com/hearsay/hearsay/internal/protocol/directory"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/internal/protocol/receipts"
)

// maxHolders is how many holders a node keeps account of, over all topics. Past it a topic still gets its first.
const maxHolders = 1 << 16

// copies is one topic's side of receipts: who holds this node's events, and whether it owes others a receipt.
type copies struct {
	t      *topic
	ledger receipts.Ledger
	// Followers were last looked at on graph, when the node's own events reached top. None is worth asking before askAt.
	graph *directory.Graph
	top   uint64
	askAt int64
	// oldestAt is when the event at oldest was published.
	oldest   uint64
	oldestAt int64

	// following is what the node did when it had received so many events.
	following bool
	received  uint64
}

// ownTop returns the node's own last durable seq.
func (c *copies) ownTop() uint64 {
	if own := c.t.log.Chain(c.t.n.engine); own != nil {
		return own.Synced.Seq
	}
	return 0
}

// unconfirmed returns the node's own retained events that no receipt covers.
func (c *copies) unconfirmed() seqs.Set {
	own := c.t.log.Chain(c.t.n.engine)
	if own == nil {
		return nil
	}
	return c.unconfirmedIn(own, seqs.Range{First: own.Floor.Seq + 1, Last: own.Synced.Seq})
}

// unconfirmedIn trusts no receipt up to a fork, since its holder may have the other side's events.
func (c *copies) unconfirmedIn(own *journal.Chain, span seqs.Range) seqs.Set {
	events := own.Stored().Within(span)
	return c.ledger.Unconfirmed(events).With(events.Within(seqs.Range{First: 1, Last: own.Fork.Seq})...)
}

// noteTrim counts the unconfirmed among events of this node's that retention is about to take.
func (c *copies) noteTrim(span seqs.Range) {
	t := c.t
	lost := c.unconfirmedIn(t.log.Chain(t.n.engine), span).Len()
	if lost == 0 {
		return
	}
	if t.counters.TrimmedUnconfirmed == 0 {
		t.n.cfg.Log.Warn("retention is taking events that no other node is known to hold; retain more, or have another node follow the topic", "topic", t.id)
	}
	t.counters.TrimmedUnconfirmed += lost
}

// report returns how many events are unconfirmed, and when the oldest was published.
func (c *copies) report() (count uint64, since time.Time) {
	events, log := c.unconfirmed(), c.t.log
	if len(events) == 0 {
		return 0, time.Time{}
	}
	if first := events[0].First; first != c.oldest {
		own := log.Chain(c.t.n.engine)
		c.oldestAt = own.Synced.Time // if the store cannot say
		if pos, err := log.Find(own, first); err == nil {
			if entries, err := log.Entries(pos); err == nil {
				c.oldest, c.oldestAt = first, entries[0].Spans[0].To.Time
			}
		}
	}
	return events.Len(), time.Unix(0, c.oldestAt)
}

// holder returns a node's account, which it starts if there is room.
func (c *copies) holder(node identity.Node) *receipts.Holder {
	n := c.t.n
	if h := c.ledger.Holder(node); h != nil {
		return h
	}
	if n.receipts.holders >= maxHolders && len(c.ledger.Holders()) > 0 {
		n.limits.Note(limits.Holders, fmt.Sprintf("a node keeps the receipts of at most %d followers, over all its topics; `hearsay nodes forget` frees a retired node's", maxHolders))
		return nil
	}
	n.receipts.holders++
	return c.ledger.Add(node)
}

// visit offers ask each follower that is due to be asked, and returns when the next one is.
func (c *copies) visit(ask func(identity.Node) bool) (next int64) {
	n, top := c.t.n, c.ownTop()
	if top == 0 {
		return never
	}
	if c.graph == n.graph && c.top == top && c.askAt > n.now {
		return c.askAt
	}
	c.graph, c.top, c.askAt = n.graph, top, never
	key, unconfirmed := wire.KeyOf(c.t.id), len(c.unconfirmed()) > 0
	for _, advert := range n.graph.Nodes()[1:] {
		h, follows := c.ledger.Holder(advert.Node), advert.Stores && directory.Follows(advert, key)
		if follows {
			h = c.holder(advert.Node)
		}
		if h == nil {
			continue
		}
		if !directory.Carries(advert, key) { // it has dropped its log
			c.forget(h.Node)
			continue
		}
		h.ReadAdvert(follows, advert.Epoch)
		c.save(h)
		if !follows {
			continue
		}
		if h.AskAt(top, advert.Version, unconfirmed) <= n.now && ask(h.Node) {
			h.Asked(top, advert.Version, n.now)
		}
		c.askAt = min(c.askAt, h.AskAt(top, advert.Version, unconfirmed))
	}
	return c.askAt
}

func (c *copies) take(node identity.Node, receipt wire.TopicReceipt) {
	if top := c.ownTop(); top > 0 {
		if h := c.holder(node); h != nil {
			c.ledger.Take(h, receipt, top)
			c.graph = nil // news makes it worth asking sooner
			c.save(h)
		}
	}
}

func (c *copies) save(h *receipts.Holder) {
	if !h.Follows && len(h.Stored) == 0 {
		c.forget(h.Node)
	} else if stored := h.Unsaved(); stored != nil {
		stored.Publisher = c.t.n.engine[:]
		c.t.n.disk.Put(topicKey(journal.KeyHolder, c.t, h.Node), pb.Marshal(stored))
	}
}

func (c *copies) load(key, value []byte) error {
	var stored pb.StoredHolder
	d := wire.Decoder{Err: proto.Unmarshal(value, &stored)}
	node, publisher, events := identity.Node(d.Key(key)), identity.Engine(d.Key(stored.Publisher)), d.Seqs(stored.Stored)
	if d.Err != nil {
		return d.Err
	}
	if publisher != c.t.n.engine { // receipts for a former key's events say nothing of this one's
		c.t.n.disk.Delete(topicKey(journal.KeyHolder, c.t, node))
		return nil
	}
	c.t.n.receipts.holders++
	c.ledger.Restore(receipts.Holder{Node: node, Top: stored.Top, Stored: events, Follows: stored.Follows})
	return nil
}

func (c *copies) forget(node identity.Node) {
	if h := c.ledger.Holder(node); h != nil {
		c.ledger.Remove(h)
		c.t.n.receipts.holders--
		c.t.n.disk.Delete(topicKey(journal.KeyHolder, c.t, node))
	}
}

func (c *copies) forgetAll() {
	for _, h := range c.ledger.Holders() {
		c.t.n.receipts.holders--
		c.t.n.disk.Delete(topicKey(journal.KeyHolder, c.t, h.Node))
	}
	c.ledger = receipts.Ledger{}
}

// noteFollowing has receipts sent when the node stops following, since publishers then stop asking.
func (c *copies) noteFollowing(follows bool) {
	t := c.t
	if c.following && !follows && c.received != t.counters.Received {
		c.received = t.counters.Received
		t.n.receipts.volunteer(t)
	}
	c.following = follows
}

// receiptFor returns what the node has stored of a publisher's events.
func (c *copies) receiptFor(publisher identity.Engine) wire.TopicReceipt {
	r := wire.TopicReceipt{Topic: c.t.id}
	var fork uint64
	if chain := c.t.log.Chain(publisher); chain != nil {
		r.Top, r.Stored, fork = chain.Synced.Seq, chain.Stored(), chain.Fork.Seq
	}
	for _, f := range c.t.fills.all {
		if chain := f.log.Chain(publisher); chain != nil {
			r.Stored = r.Stored.With(chain.Stored()...)
		}
	}
	r.Stored = r.Stored.Within(seqs.Range{First: fork + 1, Last: r.Top}).Latest(wire.MaxReceiptRanges)
	return r
}
