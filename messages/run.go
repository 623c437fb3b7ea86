package messages

import (
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/record"
)

// The fields of an encoded run.
const (
	runHeaderTag = 1<<3 | byte(protowire.BytesType)
	runSigTag    = 2<<3 | byte(protowire.BytesType)
	runEventTag  = 3<<3 | byte(protowire.BytesType)
)

// Run is consecutive events of one publisher under one signature. It is the
// unit of signing, sending and storage, and is never encoded twice. It does not
// change, so goroutines may share it; the slices it returns must not be written to.
type Run struct {
	RunHeader

	raw, header []byte
	sig         identity.Signature
	offsets     []uint32 // of each event's field in raw
	expiring    bool

	hashOnce sync.Once
	ids      []ID
	root     ID

	treeOnce sync.Once
	tree     [][]ID
}

// SealRun signs msgs as the next events of the publisher with key.
func SealRun(key identity.Key, header RunHeader, msgs []EngineMessage) (*Run, error) {
	header.Prev.Publisher, header.count = key.Engine(), len(msgs)
	if len(msgs) > 0 {
		header.src, header.protocol, header.messageID = msgs[0].Src, msgs[0].Protocol, msgs[0].ID
	}
	if err := header.check(); err != nil {
		return nil, err
	}
	r := &Run{RunHeader: header, header: header.marshal(), offsets: make([]uint32, len(msgs))}
	size := len(r.header) + len(r.sig) + 8
	for i := range msgs {
		size += 1 + protowire.SizeBytes(1+protowire.SizeBytes(len(msgs[i].Body)))
	}
	raw := protowire.AppendBytes(append(make([]byte, 0, size), runHeaderTag), r.header)
	raw = protowire.AppendBytes(append(raw, runSigTag), r.sig[:])
	sigEnd := len(raw)
	for i := range msgs {
		m := &msgs[i]
		if m.Dst != ToTopic(header.Topic) {
			return nil, record.Malformed("a message for %s cannot go in a run of %s", m.Dst, header.Topic)
		}
		r.offsets[i] = uint32(len(raw))
		raw = append(raw, runEventTag)
		if header.plain(i, m) && len(m.Body) <= MaxPayload {
			raw = protowire.AppendVarint(raw, uint64(1+protowire.SizeBytes(len(m.Body))))
			raw = protowire.AppendBytes(append(raw, bodyTag), m.Body)
			continue
		}
		if err := m.checkTravelling(); err != nil {
			return nil, err
		}
		if m.ID == 0 && header.messageID+uint64(i) != 0 {
			return nil, record.Malformed("a message in a run has no ID")
		}
		r.expiring = r.expiring || !m.Expiry.IsZero()
		raw = protowire.AppendBytes(raw, header.encodeMessage(m))
	}
	if len(raw) > MaxRunBytes {
		return nil, fmt.Errorf("%w: a run of %d bytes, and the limit is %d", ErrTooLarge, len(raw), MaxRunBytes)
	}
	r.raw = raw
	head := r.Head()
	r.sig = key.Sign(record.Run.Prefixed(head.statement(header.Topic)))
	copy(raw[sigEnd-len(r.sig):], r.sig[:])
	return r, nil
}

// ParseRun decodes and verifies a run. The run keeps raw.
func ParseRun(raw []byte) (*Run, error) {
	r, err := decodeRun(raw, true)
	if err != nil {
		return nil, err
	}
	head := r.Head()
	if err := head.Verify(r.Topic); err != nil {
		return nil, err
	}
	return r, nil
}

func decodeRun(raw []byte, verify bool) (*Run, error) {
	if len(raw) > MaxRunBytes {
		return nil, fmt.Errorf("%w: a run of %d bytes, and the limit is %d", ErrTooLarge, len(raw), MaxRunBytes)
	}
	header, rest, headerOK := cutField(raw, runHeaderTag)
	sig, rest, sigOK := cutField(rest, runSigTag)
	if !headerOK || !sigOK || len(sig) != len(identity.Signature{}) {
		return nil, record.Malformed("a run must start with its header and signature")
	}
	r := &Run{raw: raw, header: header, sig: identity.Signature(sig)}
	if err := r.unmarshal(header); err != nil {
		return nil, err
	}
	r.offsets = make([]uint32, r.count)
	for i := range r.offsets {
		r.offsets[i] = uint32(len(raw) - len(rest))
		encoded, after, ok := cutField(rest, runEventTag)
		if !ok {
			return nil, record.Malformed("a run holds fewer events than its header says")
		}
		rest = after
		if body, plain := plainBody(encoded); plain && len(body) <= MaxPayload {
			continue
		}
		m, err := r.decodeMessage(i, encoded)
		if err == nil && verify {
			err = m.checkTravelling()
		}
		if err != nil {
			return nil, err
		}
		r.expiring = r.expiring || !m.Expiry.IsZero()
	}
	if len(rest) > 0 {
		return nil, record.Malformed("a run holds more than its header says")
	}
	return r, nil
}

// cutField takes one field off raw. Its length must be in the shortest form, so a run has one encoding.
func cutField(raw []byte, tag byte) (value, rest []byte, ok bool) {
	if len(raw) == 0 || raw[0] != tag {
		return nil, nil, false
	}
	value, n := protowire.ConsumeBytes(raw[1:])
	if n != protowire.SizeBytes(len(value)) {
		return nil, nil, false
	}
	return value, raw[1+n:], true
}

// Bytes returns the run as it is sent and stored.
func (r *Run) Bytes() []byte { return r.raw }

// Head returns the signed statement of the run.
func (r *Run) Head() Head {
	r.hash()
	return Head{Ref{r.Publisher(), r.Last(), r.ids[r.count-1], r.Time}, r.root, r.sig}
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
	if body, ok := plainBody(r.encoded(i)); ok {
		return body
	}
	return r.Message(i).Body
}

// Expiring reports whether any of the run's messages has an expiry.
func (r *Run) Expiring() bool { return r.expiring }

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
	encoded, _ := protowire.ConsumeBytes(r.raw[r.offsets[i]+1:])
	return encoded
}

// hash is lazy because a run read back from the store is often only passed on.
func (r *Run) hash() {
	r.hashOnce.Do(func() {
		var hasher eventHasher
		r.ids = make([]ID, r.count)
		header := hashHeader(r.header)
		link := header
		for i := range r.ids {
			link = hasher.id(link, r.encoded(i))
			r.ids[i] = link
		}
		r.root = crown(header, merkleRoot(r.ids))
	})
}
