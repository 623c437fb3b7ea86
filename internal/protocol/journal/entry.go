package journal

import (
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Kind says what an Entry is.
type Kind uint8

// The kinds of entry.
const (
	// Events is a run, or the part of one that the log lacked. It has one span.
	Events Kind = iota
	// Gap is events that were given up, all at once so that the log stays closed under causality.
	Gap
	// Fork is the proof of one. It has no span.
	Fork
)

// spanOverhead is what retention charges for a span's bookkeeping, beside the run's bytes.
const spanOverhead = 256

// decodedBytes is the memory that a run of so many bytes and events takes beside what is charged for storing it: an ID and
// an offset for each event, the structures that describe it, and what the allocator rounds up.
func decodedBytes(bytes, events int) int64 {
	const perEvent, perRun, page = 32 + 4, 768, 8 << 10
	return int64(events*perEvent + perRun + min(bytes/8, page))
}

// memorySize returns what an entry with that body takes in a cache.
func (e *Entry) memorySize(body Body) int64 {
	if body.Run == nil {
		return e.Size
	}
	return e.Size + decodedBytes(len(body.Run.Bytes()), body.Run.Len())
}

// Span is one publisher's events from From to To.Seq.
type Span struct {
	From uint64
	To   wire.Mark
	// BornBefore, in a Gap, is the Born of the event before From. It is 0 if that is not known.
	BornBefore int64
}

// Publisher returns whose events they are.
func (s *Span) Publisher() identity.Engine { return s.To.Head.Publisher }

// Len returns how many they are.
func (s *Span) Len() uint64 { return s.To.Seq + 1 - s.From }

// Entry is one place in a log.
type Entry struct {
	Pos   uint64
	Kind  Kind
	Spans []Span
	// Born is the latest that the events can have been published, by this node's clock.
	Born int64
	// Arrived is when an archive took the entry, and otherwise 0.
	Arrived int64
	Size    int64
	// Offset and Count are the log's totals of bytes and events up to and including this entry.
	Offset int64
	Count  uint64

	// A Gap has a reason, and may also cover Forgotten events, no later than Horizon, of unnamed publishers.
	Reason    messages.GapReason
	Horizon   int64
	Forgotten uint64

	body     Body // zero in an entry that was read from the store
	checksum uint32
}

// Body is what an entry holds: one of the two.
type Body struct {
	Run  *messages.Run
	Fork *messages.Fork
}

// Len returns the number of events that the entry holds or stands for.
func (e *Entry) Len() uint64 {
	count := e.Forgotten
	for i := range e.Spans {
		count += e.Spans[i].Len()
	}
	return count
}

func checksum(body []byte) uint32 { return crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)) }

func (e *Entry) marshal() []byte {
	p := &pb.StoredEntry{
		Kind: uint32(e.Kind), Born: e.Born, Arrived: e.Arrived, Size: e.Size, Offset: e.Offset, Count: e.Count, Checksum: e.checksum,
		Reason: string(e.Reason), Horizon: e.Horizon, Forgotten: e.Forgotten,
	}
	for _, span := range e.Spans {
		p.Spans = append(p.Spans, &pb.StoredEntry_Span{From: span.From, To: wire.MarkProto(span.To), BornBefore: span.BornBefore})
	}
	return pb.Marshal(p)
}

func unmarshalEntry(pos uint64, raw []byte) (*Entry, error) {
	var p pb.StoredEntry
	d := wire.Decoder{Err: proto.Unmarshal(raw, &p)}
	e := &Entry{
		Pos: pos, Kind: Kind(p.Kind), Born: p.Born, Arrived: p.Arrived, Size: p.Size, Offset: p.Offset, Count: p.Count, checksum: p.Checksum,
		Reason: messages.GapReason(p.Reason), Horizon: p.Horizon, Forgotten: p.Forgotten,
	}
	for _, span := range p.Spans {
		e.Spans = append(e.Spans, Span{span.From, d.Mark(span.To), span.BornBefore})
	}
	if d.Err != nil || p.Kind > uint32(Fork) || e.Kind == Events && len(e.Spans) != 1 {
		return nil, Damaged("log entry %d", pos)
	}
	return e, nil
}

func (e *Entry) decodeBody(raw []byte) (body Body, err error) {
	intact := raw != nil && checksum(raw) == e.checksum
	switch {
	case intact && e.Kind == Events:
		body.Run, err = wire.LoadRun(raw)
	case intact:
		body.Fork, err = messages.ParseFork(raw)
	}
	if !intact || err != nil {
		return Body{}, Damaged("the body of log entry %d", e.Pos)
	}
	return body, nil
}

// Damaged returns the error for a stored record that is missing or does not decode.
func Damaged(what string, args ...any) error {
	return fmt.Errorf("%w: %s cannot be read; restore the data directory from a backup, or start a new one and let it catch up",
		engine.ErrDamaged, fmt.Sprintf(what, args...))
}
