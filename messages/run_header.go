package messages

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// RunHeader is what the events of a run share.
type RunHeader struct {
	Topic identity.Topic
	// Prev is the publisher's event before the run. Before its first, only Prev.Publisher is set.
	Prev Ref
	// Time is the publisher's clock, in nanoseconds since 1970. It is later than Prev.Time.
	Time int64
	// Deps are the events of other publishers that must be delivered first.
	Deps []Ref
	// Seen are events that the publisher had heard of and did not yet hold. They never block delivery.
	Seen []Ref

	count     int
	src       identity.Engine
	protocol  Protocol
	messageID uint64
}

// Publisher returns the PubSub engine that signs the run.
func (h *RunHeader) Publisher() identity.Engine { return h.Prev.Publisher }

// Len returns the number of events in the run.
func (h *RunHeader) Len() int { return h.count }

// First returns the seq of the run's first event.
func (h *RunHeader) First() uint64 { return h.Prev.Seq + 1 }

// Last returns the seq of the run's last event.
func (h *RunHeader) Last() uint64 { return h.Prev.Seq + uint64(h.count) }

func (h *RunHeader) marshal() []byte {
	return pb.Marshal(&pb.RunHeader{
		Topic: h.Topic.Bytes(), Publisher: h.Prev.Publisher[:], First: h.First(), Count: uint32(h.count), Time: h.Time,
		PrevId: record.OptionalBytes(h.Prev.ID), PrevTime: h.Prev.Time, Deps: refsProto(h.Deps), Seen: refsProto(h.Seen),
		Src: h.src[:], Protocol: h.protocol.proto(), MessageId: h.messageID,
	})
}

func (h *RunHeader) unmarshal(raw []byte) error {
	var p pb.RunHeader
	if err := record.Run.Unmarshal(raw, &p); err != nil {
		return err
	}
	if p.Required != 0 {
		return record.Later("kind of run")
	}
	var f fields
	*h = RunHeader{
		Topic: f.topic(p.Topic), Time: p.Time,
		Prev: Ref{f.key("publisher", p.Publisher), p.First - 1, f.optionalKey("prev_id", p.PrevId), p.PrevTime},
		Deps: f.refs(p.Deps, MaxPublishers), Seen: f.refs(p.Seen, MaxSeen),
		count: int(min(p.Count, MaxRunEvents+1)), src: f.key("src", p.Src),
		protocol: Protocol{p.Protocol.GetName(), p.Protocol.GetVersion()}, messageID: p.MessageId,
	}
	if f.err != nil {
		return f.err
	}
	return h.check()
}

func (h *RunHeader) check() error {
	switch {
	case h.count < 1 || h.count > MaxRunEvents:
		return record.Malformed("a run holds 1 to %d events", MaxRunEvents)
	case h.Prev.Seq >= maxSeq-MaxRunEvents:
		return record.Malformed("a run's seq is out of range")
	case h.Time <= max(h.Prev.Time, 0) || h.Time >= maxTime:
		return record.Malformed("a run's time must be later than that of the run before, and in range")
	case len(h.Deps) > MaxPublishers || len(h.Seen) > MaxSeen:
		return fmt.Errorf("%w: a run names at most %d deps and %d seen", ErrTooLarge, MaxPublishers, MaxSeen)
	case len(h.protocol.Name) > MaxProtocolBytes || !record.IsText(h.protocol.Name):
		return record.Malformed("a run's protocol name is too long or not text")
	}
	for i := range h.Deps {
		if h.Deps[i].Publisher == h.Publisher() {
			return record.Malformed("a run's deps name its own publisher")
		}
	}
	return nil
}

// bodyTag starts the body field of an encoded EngineMessage.
const bodyTag = 9<<3 | byte(protowire.BytesType)

// plain reports whether the header says all there is to say of message i, apart from its body.
func (h *RunHeader) plain(i int, m *EngineMessage) bool {
	return m.Src == h.src && m.ID == h.messageID+uint64(i) && m.ReplyTo == 0 && m.Expiry.IsZero() &&
		m.RPrefs == RoutingPrefs{} && m.TPrefs == TransportPrefs{} && m.Protocol == h.protocol && len(m.Sig) == 0
}

// encodeMessage encodes a message that is not plain, less what the header states.
func (h *RunHeader) encodeMessage(m *EngineMessage) []byte {
	p := m.proto()
	p.Dst = nil
	if m.Src == h.src {
		p.Src = nil
	}
	if m.Protocol == h.protocol {
		p.Protocol = nil
	} else if p.Protocol == nil {
		p.Protocol = &pb.Protocol{}
	}
	return pb.Marshal(p)
}

// plainBody returns the payload of an encoded message that has no other field.
func plainBody(encoded []byte) (body []byte, ok bool) {
	if len(encoded) == 0 || encoded[0] != bodyTag {
		return nil, false
	}
	body, n := protowire.ConsumeBytes(encoded[1:])
	return body[:len(body):len(body)], n == len(encoded)-1
}

func (h *RunHeader) decodeMessage(i int, encoded []byte) (EngineMessage, error) {
	m := EngineMessage{Src: h.src, Dst: ToTopic(h.Topic), ID: h.messageID + uint64(i), Protocol: h.protocol}
	if body, ok := plainBody(encoded); ok {
		m.Body = body
		return m, nil
	}
	var p pb.EngineMessage
	if err := record.Message.Unmarshal(encoded, &p); err != nil {
		return m, err
	}
	if p.Dst != nil {
		return m, record.Malformed("an event's message names a destination of its own")
	}
	err := m.overlay(&p)
	return m, err
}

// depsOf returns the deps of event i, given the ID of the event before it in the run.
func (h *RunHeader) depsOf(i int, prev ID) []Ref {
	if i > 0 {
		return []Ref{{h.Publisher(), h.Prev.Seq + uint64(i), prev, h.Time}}
	}
	deps := make([]Ref, 0, 1+len(h.Deps))
	if h.Prev.Seq > 0 {
		deps = append(deps, h.Prev)
	}
	return append(deps, h.Deps...)
}

func (h *RunHeader) seenOf(i int) []Ref {
	if i > 0 {
		return nil
	}
	return h.Seen
}
