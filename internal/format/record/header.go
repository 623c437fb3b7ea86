package record

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

// Header mirrors messages.RunHeader, which documents the fields. Ref is always
// messages.Ref, which this package cannot import.
type Header[Ref any] struct {
	Topic      identity.Topic
	Prev       Ref
	Time       int64
	Deps, Seen []Ref
	Shared
}

// Shared is the unexported part of a messages.RunHeader: the number of messages in
// the run, and the values that they share, so that each need not repeat them.
type Shared struct {
	Count     int
	Src       identity.Engine
	Protocol  Protocol
	MessageID uint64 // the ID of the run's first message
}

// Protocol has the same fields as messages.Protocol, so either converts to the other.
type Protocol struct {
	Name    string
	Version uint32
}

// DecodeHeader decodes and checks a run's header.
func DecodeHeader[Ref ~refFields[ID], ID ~[32]byte](raw []byte) (h Header[Ref], err error) {
	var p pb.RunHeader
	if err := Run.Unmarshal(raw, &p); err != nil {
		return h, err
	}
	if p.Required != 0 {
		return h, Later("kind of run")
	}
	var f Fields
	h = Header[Ref]{
		Topic: f.Topic(p.Topic), Time: p.Time,
		Prev: Ref{f.Key("publisher", p.Publisher), p.First - 1, f.OptionalKey("prev_id", p.PrevId), p.PrevTime},
		Deps: decodeRefs[Ref](&f, p.Deps, MaxPublishers), Seen: decodeRefs[Ref](&f, p.Seen, MaxSeen),
		Shared: Shared{int(min(p.Count, MaxRunEvents+1)), f.Key("src", p.Src), Protocol{p.Protocol.GetName(), p.Protocol.GetVersion()}, p.MessageId},
	}
	if f.Err != nil {
		return h, f.Err
	}
	return h, CheckHeader(&h)
}

// CheckHeader returns an error for the first rule or limit that h breaks.
func CheckHeader[Ref ~refFields[ID], ID ~[32]byte](h *Header[Ref]) error {
	prev := refFields[ID](h.Prev)
	switch {
	case h.Count < 1 || h.Count > MaxRunEvents:
		return Malformed("a run holds 1 to %d events", MaxRunEvents)
	case prev.Seq >= maxSeq-MaxRunEvents:
		return Malformed("a run's seq is out of range")
	case h.Time <= max(prev.Time, 0) || h.Time >= maxTime:
		return Malformed("a run's time must be later than that of the run before, and in range")
	case len(h.Deps) > MaxPublishers || len(h.Seen) > MaxSeen:
		return fmt.Errorf("%w: a run names at most %d deps and %d seen", ErrTooLarge, MaxPublishers, MaxSeen)
	case len(h.Protocol.Name) > MaxProtocolBytes || !IsText(h.Protocol.Name):
		return Malformed("a run's protocol name is too long or not text")
	}
	for _, dep := range h.Deps {
		if refFields[ID](dep).Publisher == prev.Publisher {
			return Malformed("a run's deps name its own publisher")
		}
	}
	return nil
}
