package record

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
)

// The tags of an encoded run's fields, and of the body and attributes of an event's message.
const (
	RunHeaderTag  = 1<<3 | byte(protowire.BytesType)
	RunSigTag     = 2<<3 | byte(protowire.BytesType)
	RunEventTag   = 3<<3 | byte(protowire.BytesType)
	BodyTag       = 9<<3 | byte(protowire.BytesType)
	AttributesTag = 12<<3 | byte(protowire.BytesType)
)

// Layout is the unexported part of a messages.Run: its encoded bytes, and where its parts lie in them.
type Layout struct {
	Raw, Header []byte
	Sig         identity.Signature
	Offsets     []uint32 // where each event's field starts in Raw
	Expiring    bool     // whether any message has an expiry
	MayPut      bool     // whether any is a put, or has attributes that may be one's, encrypted
}

// DecodeRun decodes a run's header and locates its events, without verifying its signature.
// checkMessage, unless nil, is called with each message that has fields besides its body and attributes, or an
// oversized body, and can reject the run by returning an error.
func DecodeRun[Ref ~refFields[ID], ID ~[32]byte](raw []byte, checkMessage func(Header[Ref], int, *pb.EngineMessage) error) (h Header[Ref], l Layout, err error) {
	if len(raw) > MaxRunBytes {
		return h, l, fmt.Errorf("%w: a run of %d bytes, and the limit is %d", ErrTooLarge, len(raw), MaxRunBytes)
	}
	header, rest, headerOK := cutField(raw, RunHeaderTag)
	sig, rest, sigOK := cutField(rest, RunSigTag)
	if !headerOK || !sigOK || len(sig) != len(identity.Signature{}) {
		return h, l, Malformed("a run must start with its header and signature")
	}
	h, err = DecodeHeader[Ref](header)
	if err != nil {
		return h, l, err
	}
	l = Layout{Raw: raw, Header: header, Sig: identity.Signature(sig), Offsets: make([]uint32, h.Count)}
	for i := range l.Offsets {
		l.Offsets[i] = uint32(len(raw) - len(rest))
		encoded, after, ok := cutField(rest, RunEventTag)
		if !ok {
			return h, l, Malformed("a run holds fewer events than its header says")
		}
		rest = after
		if body, attributes, plain := PlainMessage(encoded); plain && len(body) <= MaxPayload {
			l.MayPut = l.MayPut || MayPut(h.Topic, attributes)
			continue
		}
		p, err := DecodeMessage(encoded)
		if err == nil && checkMessage != nil {
			err = checkMessage(h, i, p)
		}
		if err != nil {
			return h, l, err
		}
		l.Expiring, l.MayPut = l.Expiring || p.Expiry != 0, l.MayPut || MayPut(h.Topic, p.Attributes)
	}
	if len(rest) > 0 {
		return h, l, Malformed("a run holds more than its header says")
	}
	return h, l, nil
}

// cutField splits the field with this tag off the front of raw. The field's length must be
// in the shortest form, so that a run has only one valid encoding.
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

// PlainMessage returns the payload of an encoded message, and the attributes that may follow it, if it has no other field.
func PlainMessage(encoded []byte) (body, attributes []byte, ok bool) {
	if len(encoded) == 0 || encoded[0] != BodyTag {
		return nil, nil, false
	}
	body, n := protowire.ConsumeBytes(encoded[1:])
	if n < 0 {
		return nil, nil, false
	}
	rest, ok := encoded[1+n:], true
	if len(rest) > 0 {
		attributes, rest, ok = cutField(rest, AttributesTag)
	}
	return body[:len(body):len(body)], attributes, ok && len(rest) == 0
}

// DecodeMessage decodes one event's message, which omits the values that the run's header gives.
func DecodeMessage(encoded []byte) (*pb.EngineMessage, error) {
	var p pb.EngineMessage
	if err := Message.Unmarshal(encoded, &p); err != nil {
		return nil, err
	}
	var f Fields
	f.Require(p.Dst == nil, "an event's message names a destination of its own")
	if p.Src != nil {
		f.Key("src", p.Src)
	}
	f.OptionalKey("domain", p.Domain)
	return &p, f.Err
}
