package protocol

import (
	"bytes"
	"cmp"
	"fmt"
	"github.com/hearsay/hearsay/internal/process/limits"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

const (
	// saveHeardEvery is the least time between two saves of what a topic has heard.
	saveHeardEvery = second
	// maxHeard is how many heads a node remembers, over all topics.
	maxHeard = 1 << 16
	// unplacedFor is how long a relayed head waits for its publisher's node to become known.
	unplacedFor = 60 * second
)

// heard is the heads that a topic's log has yet to reach. They outlast their source and a restart,
// so that lag does. Most are unsigned, so they are only shown, and decide nothing.
type heard struct {
	t     *topic
	ahead map[identity.Engine]*heardHead
	// version rises with each piece of news for the topic's children.
	version uint64
	// savedVersion and savedEnd are the version, and the log's End, at the last save.
	savedVersion, savedEnd uint64
	saveAt                 int64
}

type heardHead struct {
	messages.Ref
	at int64
	// from is the neighbour that said it, and alone can take it back. It is zero for a signed head.
	from identity.Node
	// relayed says that the neighbour lacks it too. It then counts only while its publisher's node is known.
	relayed bool
	version uint64
	stored  bool
}

func (h *heard) noteHeads(heads *wire.Heads, from identity.Node) {
	if !h.takesEvents() {
		return
	}
	further := make(map[identity.Engine]bool, len(heads.Ahead))
	for _, ref := range heads.Ahead {
		further[ref.Publisher] = true
		h.note(ref, from, true)
	}
	for _, ref := range heads.Heads {
		if !further[ref.Publisher] {
			h.note(ref, from, false)
		}
	}
}

func (h *heard) note(ref messages.Ref, from identity.Node, relayed bool) {
	t, head := h.t, h.ahead[ref.Publisher]
	switch {
	case head != nil && (ref.Seq == head.Seq && (relayed || !head.relayed) || ref.Seq < head.Seq && (from != head.from || from == identity.Node{})):
		return
	case head == nil && !t.lacks(t.log, ref):
		return
	case head == nil && t.n.heardHeads >= maxHeard:
		t.n.limits.Note(limits.Heads, fmt.Sprintf("lag is understated, since a node remembers at most %d heads that it has yet to reach; `hearsay nodes forget` drops a retired node's", maxHeard))
		return
	case head == nil:
		t.n.heardHeads++
		if h.ahead == nil {
			h.ahead = map[identity.Engine]*heardHead{}
		}
		head = &heardHead{}
		h.ahead[ref.Publisher] = head
	}
	h.version++
	if ref.Seq != head.Seq {
		head.at = t.n.now
	}
	head.Ref, head.from, head.relayed, head.version = ref, from, relayed, h.version
	t.touch()
}

// lacking returns the heads that the log still lacks, by publisher.
func (h *heard) lacking() []*heardHead {
	return slices.DeleteFunc(h.sorted(), func(head *heardHead) bool { return !h.t.lacks(h.t.log, head.Ref) || h.unplaced(head) })
}

func (h *heard) unplaced(head *heardHead) bool {
	return head.relayed && h.t.n.roster.Get(h.t.n.nodeOf(head.Publisher)) == nil
}

func (h *heard) sorted() []*heardHead {
	return slices.SortedFunc(maps.Values(h.ahead), func(a, b *heardHead) int { return bytes.Compare(a.Publisher[:], b.Publisher[:]) })
}

// newsFor returns the heads to pass on to a child: those that are new to it, and those that a lower head would otherwise take back.
func (h *heard) newsFor(f *feed) (refs []messages.Ref) {
	for _, head := range h.lacking() {
		c := h.t.log.Chain(head.Publisher)
		if head.from != f.link.peer && (head.version > f.toldNews || c != nil && c.Moved > f.told) {
			refs = append(refs, head.Ref)
		}
	}
	return refs
}

// lags returns how many of each publisher's events the node has heard of, wants and lacks.
func (h *heard) lags() map[identity.Engine]uint64 {
	t := h.t
	if len(h.ahead) == 0 {
		return nil
	}
	takes, feeds := h.takesEvents(), slices.ContainsFunc(t.children, func(f *feed) bool { return f.mode == wire.Feed })
	lags := map[identity.Engine]uint64{}
	for _, head := range h.lacking() {
		// A relay that has lost its source has no parent, and still owes its child the events.
		if takes || feeds && t.n.offlineHome(head.Publisher) != nil {
			lags[head.Publisher] = t.standing(head.Publisher, head.Seq) - t.log.Top(head.Publisher)
		}
	}
	return lags
}

// takesEvents reports whether the node follows or relays the topic.
func (h *heard) takesEvents() bool {
	return h.t.follows() || slices.ContainsFunc(h.t.parents, func(p *parent) bool { return p.mode != wire.Watch })
}

// progress lists the topic's publishers, by key.
func (h *heard) progress() []engine.PublisherProgress {
	t, n := h.t, h.t.n
	all := map[identity.Engine]engine.PublisherProgress{}
	for _, c := range t.log.Chains {
		if c.Top.Seq > 0 {
			all[c.Publisher] = engine.PublisherProgress{Held: c.Top.Seq, Heard: c.Top.Seq, HeardAt: time.Unix(0, cmp.Or(c.TopAt, c.Born))}
		}
	}
	for _, head := range h.lacking() {
		all[head.Publisher] = engine.PublisherProgress{Held: all[head.Publisher].Held, Heard: t.standing(head.Publisher, head.Seq), HeardAt: time.Unix(0, head.at)}
	}
	list := make([]engine.PublisherProgress, 0, len(all))
	for publisher, p := range all {
		p.Publisher, p.Node = publisher, n.nodeOf(publisher)
		p.Name = n.roster.PublisherName(publisher, p.Node)
		list = append(list, p)
	}
	slices.SortFunc(list, func(a, b engine.PublisherProgress) int { return bytes.Compare(a.Publisher[:], b.Publisher[:]) })
	return list
}

func (h *heard) service() {
	if len(h.ahead) == 0 {
		return
	}
	if soon := h.t.n.now + saveHeardEvery; (h.saveAt == 0 || h.saveAt > soon) && (h.savedVersion != h.version || h.savedEnd != h.t.log.End) {
		h.saveAt = soon // by when the log has mostly caught up
	}
	if h.saveAt != 0 && h.t.when(h.saveAt) {
		h.save()
	}
}

// save drops the heads that the log has reached, and stores the new among the rest.
func (h *heard) save() {
	t := h.t
	h.forget(func(head *heardHead) bool {
		return !t.lacks(t.log, head.Ref) || h.unplaced(head) && t.n.now-head.at >= unplacedFor
	})
	h.saveAt = 0
	for _, head := range h.sorted() {
		if h.unplaced(head) {
			h.saveAt = t.n.now + unplacedFor
			t.when(h.saveAt)
		} else if (head.version > h.savedVersion || !head.stored) && (t.log.Flags != 0 || t.log.End > 1) { // any other log may not be in the store
			head.stored = true
			t.n.disk.Put(topicKey(journal.KeyHeard, t, head.Publisher),
				pb.Marshal(&pb.StoredHeardHead{Head: wire.RefProto(head.Ref), At: head.at, From: record.OptionalBytes(head.from), Relayed: head.relayed}))
		}
	}
	h.savedVersion, h.savedEnd = h.version, t.log.End
}

func (h *heard) forget(needless func(*heardHead) bool) {
	for _, head := range h.sorted() {
		if !needless(head) {
			continue
		}
		delete(h.ahead, head.Publisher)
		h.t.n.heardHeads--
		if head.stored {
			h.t.n.disk.Delete(topicKey(journal.KeyHeard, h.t, head.Publisher))
		}
	}
}

func (h *heard) load(value []byte) error {
	var p pb.StoredHeardHead
	d := wire.Decoder{Err: proto.Unmarshal(value, &p)}
	head := &heardHead{Ref: d.Ref(p.Head), at: p.At, from: d.OptionalKey(p.From), relayed: p.Relayed, version: 1, stored: true}
	if h.ahead == nil {
		h.ahead = map[identity.Engine]*heardHead{}
	}
	h.t.n.heardHeads++
	h.ahead[head.Publisher], h.version, h.savedVersion = head, 1, 1
	return d.Err
}
