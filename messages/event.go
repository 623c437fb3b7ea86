package messages

import (
	"fmt"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// Event is one event, cut out of its run with all it takes to verify it alone.
type Event struct {
	Topic     identity.Topic
	Publisher identity.Engine
	// Seq counts the publisher's events on the topic, from 1.
	Seq uint64
	ID  ID
	// Time is when it was published, by the publisher's clock.
	Time time.Time
	// Deps are the events that this one depends on. Seen are independent ones that its publisher had heard of.
	Deps, Seen []Ref
	Body       EngineMessage
	Sig        EventSig

	raw []byte
}

// EventSig ties an event to its publisher: a Merkle path from its ID to the root that its run's Head signs.
type EventSig struct {
	Head Head
	Path []ID
}

// Event returns event i, counted from 0, with its Merkle path.
func (r *Run) Event(i int) *Event {
	head := r.Head()
	r.treeOnce.Do(func() { r.tree = merkleTree(r.ids) })
	path := merklePath(r.tree, i)
	p := &pb.Event{Header: r.layout().Header, Index: uint32(i), Body: r.encoded(i), LastId: head.ID[:], Sig: r.layout().Sig[:]}
	var prev ID
	if i > 0 {
		prev = r.ids[i-1]
		p.PrevId = prev[:]
	}
	for j := range path {
		p.Path = append(p.Path, path[j][:])
	}
	return r.event(i, prev, r.ids[i], r.Message(i), EventSig{head, path}, pb.Marshal(p))
}

func (h *RunHeader) event(i int, prev, id ID, body EngineMessage, sig EventSig, raw []byte) *Event {
	return &Event{
		Topic: h.Topic, Publisher: h.Publisher(), Seq: h.First() + uint64(i), ID: id, Time: record.FromNanos(h.Time),
		Deps: h.depsOf(i, prev), Seen: h.seenOf(i), Body: body, Sig: sig, raw: raw,
	}
}

// Bytes returns the event in the form that ParseEvent verifies.
func (e *Event) Bytes() []byte { return e.raw }

// ParseEvent decodes an event and verifies that its publisher signed it.
// Whether that publisher may publish is for a TopicAdvert to say.
func ParseEvent(raw []byte) (*Event, error) {
	if len(raw) > MaxRunBytes {
		return nil, fmt.Errorf("%w: an event of %d bytes, and the limit is %d", ErrTooLarge, len(raw), MaxRunBytes)
	}
	var p pb.Event
	if err := record.Kind("event").Unmarshal(raw, &p); err != nil {
		return nil, err
	}
	decoded, err := record.DecodeHeader[Ref](p.Header)
	if err != nil {
		return nil, err
	}
	header := newRunHeader(&decoded)
	var f record.Fields
	i := int(min(p.Index, MaxRunEvents))
	f.Require(i < header.Len() && (i == 0) == (p.PrevId == nil), "an event's index does not fit its run")
	link := hashHeader(p.Header)
	if i > 0 {
		link = f.Key("prev_id", p.PrevId)
	}
	sig := EventSig{Head: Head{Ref: Ref{header.Publisher(), header.Last(), f.Key("last_id", p.LastId), header.Time}, Sig: f.Signature(p.Sig)}}
	for _, node := range p.Path[:min(len(p.Path), 64)] {
		sig.Path = append(sig.Path, f.Key("path", node))
	}
	id := new(eventHasher).id(link, p.Body)
	root, ok := climb(id, i, header.Len(), sig.Path)
	f.Require(ok, "an event's Merkle path has the wrong length")
	if f.Err != nil {
		return nil, f.Err
	}
	sig.Head.Root = crown(hashHeader(p.Header), root)
	if err := sig.Head.Verify(header.Topic); err != nil {
		return nil, err
	}
	body, err := header.decodeMessage(i, p.Body)
	if err == nil {
		err = body.checkTravelling()
	}
	if err != nil {
		return nil, err
	}
	return header.event(i, link, id, body, sig, raw), nil
}
