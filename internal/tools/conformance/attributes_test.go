package conformance

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/access/private"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/value"
	"github.com/hearsay/hearsay/messages"
)

func keyField(key string) []byte { return field(1, []byte(key)) }

func headerFields(name, text string) []byte {
	return join(field(2, []byte(name)), field(3, []byte(text)))
}

func putField(generation uint64, replaces ...*pb.Put_Replaced) []byte {
	return field(4, pb.Marshal(&pb.Put{Generation: generation, Replaces: replaces}))
}

// sealAttributes seals attributes for the body that was sealed as box, with that associated data.
func sealAttributes(attributes, box, bound []byte) []byte {
	return seal(attributes, join([]byte("hearsay/1/private-attributes\x00"), box[:24], bound))
}

func attributeVectors() []vector {
	in := func(invitation, kind string, raw []byte) object {
		return object{"invitation": invitation, "kind": kind, "bytes": packed(raw)}
	}
	hello := field(9, []byte("hello"))
	event := func(fields ...[]byte) object {
		return in("", "event", newRun(alice, [][]byte{join(fields...)}).bytes())
	}
	of := func(parts ...[]byte) object { return event(hello, field(12, join(parts...))) }
	key, trace := keyField("till.2.sale"), headerFields("traceparent", "00-4bf9-00f0-01")
	padding := func(size int) []byte { return field(5, filler(size-3)) }
	putOfSize := func(size int) []byte { return field(4, join(varintField(1, 1), padding(size-5))) }
	replaced := &pb.Put_Replaced{Publisher: 1, Seq: 1, Generation: 1}

	eventBound, replyBound := eventContext(alice), replyContext(nodeA, 100)
	box, replyBox := seal(sealedContent("", 0, nil, "hello"), eventBound), seal(sealedContent("", 0, nil, "pong"), replyBound)
	sealedEvent := func(box, attributes []byte) object {
		m := &pb.EngineMessage{Protocol: sealedProtocol(1), Body: box, Attributes: attributes}
		return in(invitation(ownerKey), "event", newRun(alice, [][]byte{pb.Marshal(m)}, onOwned).bytes())
	}
	sealed := func(parts ...[]byte) object { return sealedEvent(box, sealAttributes(join(parts...), box, eventBound)) }
	sealedReply := func(bound []byte) object {
		return in(invitation(ownerKey), "reply", p2p(func(m *pb.P2PMessage) {
			m.Message.Protocol, m.Message.Body = sealedProtocol(1), join(ownerKey.public, replyBox)
			m.Message.Attributes = sealAttributes(trace, replyBox, bound)
		}))
	}
	signedBox := seal(sealedContent("", 0, messageSig(owned, "hello"), "hello"), eventBound)
	return []vector{
		valid("none", event(hello)),
		valid("a key", of(key)),
		valid("a key and headers", of(key, headerFields("Empty", ""), headerFields("note", "two\nlines, caf\u00e9 = 1"), trace)),
		valid("a reply with a header", in("", "reply", p2p(func(m *pb.P2PMessage) { m.Message.Attributes = trace }))),
		valid("before the body", event(field(12, key), hello)),
		valid("twice in a message, where the last stands", event(hello, field(12, trace), field(12, key))),
		valid("in a message signed by its src", event(hello, field(10, messageSig(chat, "hello")), field(12, key))),
		valid("the key after a header", of(trace, key)),
		valid("a key and a name twice, where the last stands", of(keyField("a"), headerFields("n", "1"), key, headerFields("n", "2"))),
		valid("names that differ in case", of(headerFields("N", "1"), headerFields("n", "2"))),
		valid("a key that is not in NFC", of(keyField("cafe\u0301"))),
		valid("the longest key and name", of(keyField(strings.Repeat("k", 255)), headerFields(strings.Repeat("n", 128), "1"))),
		valid("unknown fields", of(field(5, []byte{0xff}), key, field(15, nil))),
		valid("a length longer than it need be", of([]byte{0x0a, 0x81, 0, 'k'})),
		valid("the largest", of(key, padding(3072-len(key)))),

		valid("a put", of(putField(1), key, trace)),
		valid("a put that names the most", of(putField(2, slices.Repeat([]*pb.Put_Replaced{replaced}, 32)...), key)),
		valid("the largest put, beside the largest rest", of(putOfSize(1100), key, padding(3072-len(key)))),
		valid("no put, for want of a key", of(putField(1), trace)),
		valid("no put, with a generation of 0", of(putField(0), key)),
		valid("no put, since it does not parse", of(field(4, []byte{0x12, 5}), key)),

		invalid("one byte too large", "attributes.size", "3073 bytes", of(key, padding(3073-len(key)))),
		invalid("a put one byte too large", "attributes.layout", "well formed", of(putOfSize(1101), key)),
		invalid("a put after the key", "attributes.layout", "well formed", of(key, putField(1))),
		invalid("two puts", "attributes.layout", "well formed", of(putField(1), putField(1), key)),
		invalid("cut short", "attributes.layout", "well formed", of(trace, key[:5])),
		invalid("a field with no length", "attributes.layout", "well formed", of(key, varintField(5, 1))),
		invalid("a field number of 0", "attributes.layout", "well formed", of(key, []byte{2, 0})),
		invalid("a field number of 16", "attributes.layout", "well formed", of(key, field(16, nil))),
		invalid("a length of three bytes", "attributes.layout", "well formed", of([]byte{0x0a, 0x81, 0x80, 0, 'k'})),
		invalid("a value with no name", "attributes.layout", "well formed", of(key, field(3, []byte("1")))),
		invalid("a name with no value", "attributes.layout", "needs a value", of(field(2, []byte("n")), key)),
		invalid("all names and then all values", "attributes.layout", "needs a value",
			of(pb.Marshal(&pb.Attributes{Name: [][]byte{{'a'}, {'b'}}, Value: [][]byte{{'1'}, {'2'}}}))),
		invalid("an empty key", "attributes.key", "empty", of(keyField(""), trace)),
		invalid("a long key", "attributes.key", "256 bytes", of(keyField(strings.Repeat("k", 256)))),
		invalid("a pattern as the key", "attributes.key", "pattern", of(keyField("till.*"))),
		invalid("a key that is not UTF-8", "attributes.key", "UTF-8", of(keyField("\xff"))),
		invalid("a key that starts as an identity does", "attributes.key", "identity", of(keyField("Topic:a"))),
		invalid("a bad key before a good one", "attributes.key", "segment", of(keyField("a..b"), key)),
		invalid("an empty name", "attributes.header", "header name", of(key, headerFields("", "1"))),
		invalid("a long name", "attributes.header", "header name", of(headerFields(strings.Repeat("n", 129), "1"))),
		invalid("an equals sign in a name", "attributes.header", "header name", of(headerFields("a=b", "1"))),
		invalid("a control character in a name", "attributes.header", "header name", of(headerFields("a\u0085", "1"))),
		invalid("a name that is not UTF-8", "attributes.header", "header name", of(headerFields("\xff", "1"))),
		invalid("a put with a value that is not UTF-8", "attributes.header", "needs a value", of(putField(1), key, headerFields("n", "\xff"))),

		valid("a sealed event with none", sealedEvent(box, nil)),
		valid("a sealed put", sealed(putField(1), key, trace)),
		valid("the largest, sealed", sealed(key, padding(3072-len(key)))),
		valid("sealed beside a message's signature", sealedEvent(signedBox, sealAttributes(key, signedBox, eventBound))),
		valid("a sealed reply", sealedReply(replyBound)),
		invalid("a bad key, sealed", "attributes.key", "pattern", sealed(keyField(">"))),
		invalid("in the clear beside a sealed body", "sealed.attributes", "do not open", sealedEvent(box, key)),
		invalid("sealed for another body", "sealed.attributes", "do not open", sealedEvent(box, sealAttributes(key, signedBox, eventBound))),
		invalid("sealed by another publisher", "sealed.attributes", "do not open", sealedEvent(box, sealAttributes(key, box, eventContext(bob)))),
		invalid("sealed for another request", "sealed.attributes", "do not open", sealedReply(replyContext(nodeA, 101))),
	}
}

// judgeAttributes panics unless the record is valid, and opens, whatever its attributes are.
func judgeAttributes(in object) (object, error) {
	var m messages.EngineMessage
	var open func(*private.Invitation) bool
	if in.text("kind") == "reply" {
		wrapped := must(messages.ParseP2PMessage(in.bytes("bytes")))
		m, open = wrapped.Message, func(v *private.Invitation) bool { return v.OpenReply(wrapped.Src, &m) }
	} else {
		r := must(messages.ParseRun(in.bytes("bytes")))
		m, open = r.Message(0), func(v *private.Invitation) bool { return v.OpenEvent(r.Publisher(), &m) }
	}
	sent := m.Attributes
	if v := secretOf(in); v != nil && !open(v) {
		panic("the body does not open")
	}
	key, headers, isPut, err := m.Attributes.Key(), m.Attributes.Headers(), value.IsPut(m.Attributes), m.Attributes.Check()
	switch {
	case sent != "" && m.Attributes == "":
		return nil, errors.New("the attributes do not open")
	case err != nil && key == "" && headers == nil && !isPut: // only then do they count as absent
		return nil, err
	}
	list := each(slices.Sorted(maps.Keys(headers)), func(name string) object { return object{"name": name, "value": headers[name]} })
	return object{"key": key, "headers": list, "put": isPut}, nil
}

// secretOf returns nil for a vector with no invitation.
func secretOf(in object) *private.Invitation {
	if in.text("invitation") == "" {
		return nil
	}
	return must(private.Parse(in.text("invitation")))
}

func TestHearsayWritesAttributesAsTheSpecDoes(t *testing.T) {
	topic := must(identity.TopicFromBytes(chat))
	m := messages.EngineMessage{Src: identity.Engine(sender.public), Dst: messages.ToTopic(topic), ID: 100, Body: []byte("hello")}
	m.Attributes = must(messages.NewAttributes("cafe\u0301", map[string]string{"b": "", "a": "1"}))
	got := must(messages.SealRun(identity.KeyFromSeed([32]byte(alice.private.Seed())), messages.RunHeader{Topic: topic, Time: noon}, []messages.EngineMessage{m}))
	want := newRun(alice, [][]byte{join(field(9, m.Body), field(12, join(keyField("caf\u00e9"), headerFields("a", "1"), headerFields("b", ""))))})
	if !bytes.Equal(got.Bytes(), want.bytes()) {
		t.Errorf("the run is %x, want %x", got.Bytes(), want.bytes())
	}
}
