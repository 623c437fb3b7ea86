package messages

import (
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

	hiddenShared
}

type hiddenShared = record.Hidden[record.Shared]

func (h *RunHeader) shared() *record.Shared { return record.Part(&h.hiddenShared) }

func newRunHeader(decoded *record.Header[Ref]) RunHeader {
	h := RunHeader{Topic: decoded.Topic, Prev: decoded.Prev, Time: decoded.Time, Deps: decoded.Deps, Seen: decoded.Seen}
	*h.shared() = decoded.Shared
	return h
}

// Publisher returns the PubSub engine that signs the run.
func (h *RunHeader) Publisher() identity.Engine { return h.Prev.Publisher }

// Len returns the number of events in the run.
func (h *RunHeader) Len() int { return h.shared().Count }

// First returns the seq of the run's first event.
func (h *RunHeader) First() uint64 { return h.Prev.Seq + 1 }

// Last returns the seq of the run's last event.
func (h *RunHeader) Last() uint64 { return h.Prev.Seq + uint64(h.Len()) }

func (h *RunHeader) marshal() []byte {
	s := h.shared()
	return pb.Marshal(&pb.RunHeader{
		Topic: h.Topic.Bytes(), Publisher: h.Prev.Publisher[:], First: h.First(), Count: uint32(h.Len()), Time: h.Time,
		PrevId: record.OptionalBytes(h.Prev.ID), PrevTime: h.Prev.Time, Deps: refsProto(h.Deps), Seen: refsProto(h.Seen),
		Src: s.Src[:], Protocol: Protocol(s.Protocol).proto(), MessageId: s.MessageID,
	})
}

// plain reports whether the header says all there is to say of message i, apart from its body and attributes.
func (h *RunHeader) plain(i int, m *EngineMessage) bool {
	s := h.shared()
	return m.Src == s.Src && m.ID == s.MessageID+uint64(i) && m.ReplyTo == 0 && m.Expiry.IsZero() &&
		m.RPrefs == RoutingPrefs{} && m.TPrefs == TransportPrefs{} && m.Protocol == Protocol(s.Protocol) && len(m.Sig) == 0
}

// encodeMessage encodes a message that is not plain, less what the header states.
func (h *RunHeader) encodeMessage(m *EngineMessage) []byte {
	s, p := h.shared(), m.proto()
	p.Dst = nil
	if m.Src == s.Src {
		p.Src = nil
	}
	if m.Protocol == Protocol(s.Protocol) {
		p.Protocol = nil
	} else if p.Protocol == nil {
		p.Protocol = &pb.Protocol{}
	}
	return pb.Marshal(p)
}

// message returns message i as far as the header states it.
func (h *RunHeader) message(i int) EngineMessage {
	s := h.shared()
	return EngineMessage{Src: s.Src, Dst: ToTopic(h.Topic), ID: s.MessageID + uint64(i), Protocol: Protocol(s.Protocol)}
}

func (h *RunHeader) decodeMessage(i int, encoded []byte) (EngineMessage, error) {
	m := h.message(i)
	if body, attributes, ok := record.PlainMessage(encoded); ok {
		m.Body, m.Attributes = body, Attributes(attributes)
		return m, nil
	}
	p, err := record.DecodeMessage(encoded)
	if err == nil {
		err = m.overlay(p)
	}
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
