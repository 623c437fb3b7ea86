package messages

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/record"
)

// Run is consecutive events of one publisher under one signature. It is the
// unit of signing, sending and storage, and is never encoded twice. It does not
// change, so goroutines may share it; the slices it returns must not be written to.
type Run struct {
	RunHeader

	hiddenLayout

	hashOnce sync.Once
	ids      []ID
	root     ID

	treeOnce sync.Once
	tree     [][]ID
}

type hiddenLayout = record.Hidden[record.Layout]

func (r *Run) layout() *record.Layout { return record.Part(&r.hiddenLayout) }

// SealRun signs msgs as the next events of the publisher with key.
func SealRun(key identity.Key, header RunHeader, msgs []EngineMessage) (*Run, error) {
	header.Prev.Publisher = key.Engine()
	h := record.Header[Ref]{Topic: header.Topic, Prev: header.Prev, Time: header.Time, Deps: header.Deps, Seen: header.Seen}
	if len(msgs) > 0 {
		h.Shared = record.Shared{Count: len(msgs), Src: msgs[0].Src, Protocol: record.Protocol(msgs[0].Protocol), MessageID: msgs[0].ID}
	}
	if err := record.CheckHeader(&h); err != nil {
		return nil, err
	}
	*header.shared() = h.Shared
	r := &Run{RunHeader: header}
	l := r.layout()
	l.Header, l.Offsets = header.marshal(), make([]uint32, len(msgs))
	size := len(l.Header) + len(l.Sig) + 8
	for i := range msgs {
		size += 1 + protowire.SizeBytes(plainSize(&msgs[i]))
	}
	raw := protowire.AppendBytes(append(make([]byte, 0, size), record.RunHeaderTag), l.Header)
	raw = protowire.AppendBytes(append(raw, record.RunSigTag), l.Sig[:])
	sigEnd := len(raw)
	for i := range msgs {
		m := &msgs[i]
		if m.Dst != ToTopic(header.Topic) {
			return nil, record.Malformed("a message for %s cannot go in a run of %s", m.Dst, header.Topic)
		}
		l.Offsets[i], l.MayPut = uint32(len(raw)), l.MayPut || record.MayPut(header.Topic, m.Attributes)
		raw = append(raw, record.RunEventTag)
		if header.plain(i, m) && len(m.Body) <= MaxPayload {
			raw = protowire.AppendVarint(raw, uint64(plainSize(m)))
			raw = protowire.AppendBytes(append(raw, record.BodyTag), m.Body)
			if m.Attributes != "" {
				raw = protowire.AppendString(append(raw, record.AttributesTag), string(m.Attributes))
			}
			continue
		}
		if err := m.checkTravelling(); err != nil {
			return nil, err
		}
		if m.ID == 0 && h.MessageID+uint64(i) != 0 {
			return nil, record.Malformed("a message in a run has no ID")
		}
		l.Expiring = l.Expiring || !m.Expiry.IsZero()
		raw = protowire.AppendBytes(raw, header.encodeMessage(m))
	}
	if len(raw) > MaxRunBytes {
		return nil, fmt.Errorf("%w: a run of %d bytes, and the limit is %d", ErrTooLarge, len(raw), MaxRunBytes)
	}
	l.Raw = raw
	head := r.Head()
	l.Sig = key.Sign(record.Run.Prefixed(head.statement(header.Topic)))
	copy(raw[sigEnd-len(l.Sig):], l.Sig[:])
	return r, nil
}

// plainSize is that of a message's body and attributes, encoded.
func plainSize(m *EngineMessage) int {
	size := 1 + protowire.SizeBytes(len(m.Body))
	if m.Attributes != "" {
		size += 1 + protowire.SizeBytes(len(m.Attributes))
	}
	return size
}

// ParseRun decodes and verifies a run. The run keeps raw.
func ParseRun(raw []byte) (*Run, error) {
	header, layout, err := record.DecodeRun(raw, checkMessage)
	if err != nil {
		return nil, err
	}
	r := &Run{RunHeader: newRunHeader(&header)}
	*r.layout() = layout
	head := r.Head()
	if err := head.Verify(r.Topic); err != nil {
		return nil, err
	}
	return r, nil
}

// checkMessage says why p cannot be message i of a run with that header.
func checkMessage(header record.Header[Ref], i int, p *pb.EngineMessage) error {
	h := newRunHeader(&header)
	m := h.message(i)
	if err := m.overlay(p); err != nil {
		return err
	}
	return m.checkTravelling()
}

// Bytes returns the run as it is sent and stored.
func (r *Run) Bytes() []byte { return r.layout().Raw }

// Head returns the signed statement of the run.
func (r *Run) Head() Head {
	r.hash()
	return Head{Ref{r.Publisher(), r.Last(), r.ids[r.Len()-1], r.Time}, r.root, r.layout().Sig}
}

// ID returns the ID of event i, counted from 0.
func (r *Run) ID(i int) ID {
	r.hash()
	return r.ids[i]
}

// Message returns the message of event i.
func (r *Run) Message(i int) EngineMessage {
	m, _ := r.decodeMessage(i, r.encoded(i)) // it decoded when the run did
	return m
}

// Payload returns the body of event i's message, more cheaply than Message.
func (r *Run) Payload(i int) []byte {
	if body, _, ok := record.PlainMessage(r.encoded(i)); ok {
		return body
	}
	return r.Message(i).Body
}

// Attributes returns those of event i's message, more cheaply than Message.
func (r *Run) Attributes(i int) Attributes {
	if _, attributes, ok := record.PlainMessage(r.encoded(i)); ok {
		return Attributes(attributes)
	}
	return r.Message(i).Attributes
}

// Expiring reports whether any of the run's messages has an expiry.
func (r *Run) Expiring() bool { return r.layout().Expiring }

// DepsOf returns the deps of event i: its publisher's previous event and, for the first, the run's Deps.
func (r *Run) DepsOf(i int) []Ref {
	if i == 0 {
		return r.depsOf(0, ID{})
	}
	return r.depsOf(i, r.ID(i-1))
}

// SeenOf returns the seen of event i.
func (r *Run) SeenOf(i int) []Ref { return r.seenOf(i) }

func (r *Run) encoded(i int) []byte {
	l := r.layout()
	encoded, _ := protowire.ConsumeBytes(l.Raw[l.Offsets[i]+1:])
	return encoded
}

// hash is lazy because a run read back from the store is often only passed on.
func (r *Run) hash() {
	r.hashOnce.Do(func() {
		var hasher eventHasher
		r.ids = make([]ID, r.Len())
		header := hashHeader(r.layout().Header)
		link := header
		for i := range r.ids {
			link = hasher.id(link, r.encoded(i))
			r.ids[i] = link
		}
		r.root = runRoot(header, merkleRoot(r.ids))
	})
}
