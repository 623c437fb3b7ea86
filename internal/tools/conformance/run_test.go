package conformance

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/messages"
)

type (
	headerEdit  = func(*pb.RunHeader)
	messageEdit = func(*pb.EngineMessage)
)

// run is one that has been hashed and signed, whatever rule it breaks.
type run struct {
	fields *pb.RunHeader
	header []byte
	events [][]byte
	levels [][][]byte // of the Merkle tree, from the IDs up
	head   *pb.Head
}

func newRun(key signer, events [][]byte, edits ...headerEdit) run {
	h := &pb.RunHeader{Topic: chat, Publisher: key.public, First: 1, Count: uint32(len(events)), Time: noon, Src: sender.public, MessageId: 100}
	r := run{fields: h, header: edited(h, edits...), events: events}
	headerHash := hash([]byte{2}, r.header)
	var level [][]byte
	id := headerHash
	for _, event := range events {
		id = hash([]byte{0}, id, event)
		level = append(level, id)
	}
	for r.levels = append(r.levels, level); len(level) > 1; r.levels = append(r.levels, level) {
		level = each(slices.Collect(slices.Chunk(level, 8)), func(group [][]byte) []byte {
			if len(group) == 1 {
				return group[0]
			}
			return hash([]byte{1}, join(group...))
		})
	}
	last := &pb.Ref{Publisher: h.Publisher, Seq: h.First + uint64(h.Count) - 1, Id: id, Time: h.Time}
	r.head = signedHead(key, h.Topic, last, hash([]byte{1}, headerHash, join(level...)))
	return r
}

func signedHead(key signer, topic []byte, last *pb.Ref, root []byte) *pb.Head {
	id := join(last.Id, make([]byte, 32))[:32]
	return &pb.Head{Last: last, Root: root, Sig: key.sign("run", join(topic, last.Publisher, be64(last.Seq), be64(uint64(last.Time)), id, root))}
}

func be64(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func (r run) bytes() []byte {
	return join(field(1, r.header), field(2, r.head.Sig), join(each(r.events, func(event []byte) []byte { return field(3, event) })...))
}

// after makes a run follow previous.
func after(previous run) headerEdit {
	return func(h *pb.RunHeader) {
		last := previous.head.Last
		h.First, h.PrevId, h.PrevTime, h.Time = last.Seq+1, last.Id, last.Time, last.Time+1
	}
}

func onOwned(h *pb.RunHeader) { h.Topic = owned }

func payloads(bodies ...string) [][]byte {
	return each(bodies, func(body string) []byte { return field(9, []byte(body)) })
}

// blanks are events with an empty payload, which keep a long run small.
func blanks(count int) [][]byte { return make([][]byte, count) }

// messageSig signs what a reader makes of the first event of a run on topic, if that event has only a body.
func messageSig(topic []byte, body string, edits ...messageEdit) []byte {
	return sender.sign("engine-message", edited(&pb.EngineMessage{Src: sender.public, Dst: join([]byte{3}, topic), Id: 100, Body: []byte(body)}, edits...))
}

func runVectors() []vector {
	hello, bobs := newRun(alice, payloads("hello")), newRun(bob, payloads("hi")).head.Last
	of := func(events ...[]byte) object { return input(newRun(alice, events).bytes()) }
	header := func(edit headerEdit) object { return input(newRun(alice, payloads("a", "b"), edit).bytes()) }
	message := func(m *pb.EngineMessage) object { return of(pb.Marshal(m)) }
	layout := func(parts ...[]byte) object { return input(join(parts...)) }
	head, sig, event := field(1, hello.header), field(2, hello.head.Sig), field(3, hello.events[0])
	json, sealed := &pb.Protocol{Name: "json", Version: 2}, &pb.Protocol{Name: "hearsay/sealed", Version: 1}

	vectors := []vector{
		valid("one event", input(hello.bytes())),
		valid("the next run, with deps and seen", header(func(h *pb.RunHeader) {
			after(hello)(h)
			h.Deps, h.Seen = []*pb.Ref{bobs}, []*pb.Ref{{Publisher: bob.public, Seq: 9, Time: noon}}
		})),
		valid("after a gap, with no prev_id", header(func(h *pb.RunHeader) { h.First, h.PrevTime = 50, noon-1 })),
		valid("the highest seq and time", header(func(h *pb.RunHeader) { h.First, h.Time = 1<<62-4096, 1<<62-1 })),
		valid("message IDs that wrap", header(func(h *pb.RunHeader) { h.MessageId = 1<<64 - 1 })),
		valid("an empty payload, in both forms", of(nil, field(9, nil))),
		valid("events that override the header", input(newRun(alice, [][]byte{
			field(9, []byte("plain")),
			pb.Marshal(&pb.EngineMessage{Src: bob.public, Id: 7, ReplyTo: 6, Expiry: noon + 1, Transport: 3, Protocol: &pb.Protocol{Name: "text"}, Body: []byte("all")}),
			pb.Marshal(&pb.EngineMessage{Protocol: &pb.Protocol{}}),
		}, func(h *pb.RunHeader) { h.Protocol = json }).bytes())),
		valid("a protocol in two parts, which merge", of(join(field(8, field(1, []byte("json"))), field(8, varintField(2, 2))))),
		valid("a message signed by its src", message(&pb.EngineMessage{Body: []byte("hello"), Sig: messageSig(chat, "hello")})),
		valid("a signed message with an unknown field", of(join(field(9, []byte("hello")), field(10, messageSig(chat, "hello")), unknownField))),
		valid("a signed message with attributes", message(&pb.EngineMessage{Body: []byte("hello"), Sig: messageSig(chat, "hello"), Attributes: keyField("k")})),
		valid("attributes that break their rules", of(join(field(9, nil), field(12, filler(5000))), field(12, []byte{0xff}), varintField(12, 1))),
		valid("an unknown field in the header", header(func(h *pb.RunHeader) { h.ProtoReflect().SetUnknown(unknownField) })),
		valid("the largest payload", of(field(9, filler(mib)))),
		valid("the largest sealed payload", message(&pb.EngineMessage{Protocol: sealed, Body: filler(mib + 256)})),

		later("a run that needs a later reader", "run.required", header(func(h *pb.RunHeader) { h.Required = 1 })),

		invalid("a changed payload", "signature", "bad signature", layout(head, sig, field(3, payloads("jello")[0]))),
		invalid("signed by another publisher", "signature", "bad signature", header(func(h *pb.RunHeader) { h.Publisher = bob.public })),
		invalid("a message's sig over another body", "signature", "engine-message", message(&pb.EngineMessage{Body: []byte("jello"), Sig: messageSig(chat, "hello")})),
		invalid("a message's sig that covers its attributes", "signature", "engine-message", message(&pb.EngineMessage{
			Body: []byte("hello"), Attributes: keyField("k"), Sig: messageSig(chat, "hello", func(m *pb.EngineMessage) { m.Attributes = keyField("k") }),
		})),
		invalid("no src", "encoding.sizes", "src", header(func(h *pb.RunHeader) { h.Src = nil })),
		invalid("an event that does not parse", "encoding.protobuf", "engine-message", of([]byte{0x4a, 5, 'x'})),
		invalid("three of the largest payloads", "run.size", "a run of", of(slices.Repeat([][]byte{field(9, filler(mib))}, 3)...)),
		invalid("the signature first", "run.layout", "must start", layout(sig, head, event)),
		invalid("a length longer than it need be", "run.layout", "must start", layout(head, []byte{0x12, 0xc0, 0}, hello.head.Sig, event)),
		invalid("an unknown field at the end", "run.layout", "holds more", layout(head, sig, event, unknownField)),
		invalid("fewer events than count", "run.layout", "fewer", header(func(h *pb.RunHeader) { h.Count = 3 })),
		invalid("no events", "run.count", "1 to 4096", of()),
		invalid("4097 events", "run.count", "1 to 4096", of(blanks(4097)...)),
		invalid("a first of 0", "run.first", "seq", header(func(h *pb.RunHeader) { h.First = 0 })),
		invalid("a first too high", "run.first", "seq", header(func(h *pb.RunHeader) { h.First = 1<<62 - 4095 })),
		invalid("a time of 0", "run.time", "time", header(func(h *pb.RunHeader) { h.Time, h.PrevTime = 0, -1 })),
		invalid("the time of the run before", "run.time", "time", header(func(h *pb.RunHeader) { h.First, h.PrevTime = 2, noon })),
		invalid("a time too high", "run.time", "time", header(func(h *pb.RunHeader) { h.Time = 1 << 62 })),
		invalid("five seen", "run.refs", "limit is 4", header(func(h *pb.RunHeader) { h.Seen = slices.Repeat([]*pb.Ref{bobs}, 5) })),
		invalid("a dep on its own publisher", "run.deps", "own publisher", header(func(h *pb.RunHeader) { h.Deps = []*pb.Ref{hello.head.Last} })),
		invalid("a dep's seq too high", "ref.seq", "seq", header(func(h *pb.RunHeader) { h.Deps = []*pb.Ref{{Publisher: bob.public, Seq: 1 << 62}} })),
		invalid("a long protocol name", "run.protocol", "protocol", header(func(h *pb.RunHeader) { h.Protocol = &pb.Protocol{Name: strings.Repeat("x", 129)} })),
		invalid("an event with a dst", "run.dst", "destination", message(&pb.EngineMessage{Dst: join([]byte{3}, chat)})),
		invalid("a payload one byte too large", "message.size", "payload", of(field(9, filler(mib+1)))),
		invalid("a sealed payload one byte too large", "message.size", "payload", message(&pb.EngineMessage{Protocol: sealed, Body: filler(mib + 257)})),
		invalid("Local scope", "message.scope", "Local", message(&pb.EngineMessage{Scope: 1})),
		invalid("Domain scope", "message.scope", "Domain", message(&pb.EngineMessage{Scope: 2})),
		invalid("onion routing", "message.transport", "onion", message(&pb.EngineMessage{Transport: 4})),
		invalid("a line break in a message's protocol", "message.protocol", "protocol", message(&pb.EngineMessage{Protocol: &pb.Protocol{Name: "a\nb"}})),
	}
	for _, count := range []int{2, 7, 8, 9, 10, 63, 64, 65, 73, 512, 513, 4096} {
		vectors = append(vectors, valid(fmt.Sprint(count, " events"), of(blanks(count)...)))
	}
	return vectors
}

func judgeRun(in object) (object, error) {
	r, err := messages.ParseRun(in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	var events []object
	for i := range min(r.Len(), 3) {
		events = append(events, eventOut(r.Event(i)))
	}
	return object{"topic": topicOut(r.Topic), "head": headOut(r.Head()), "events": events}, nil
}

func refOut(ref messages.Ref) object {
	return object{"publisher": hex32(ref.Publisher), "seq": decimal(ref.Seq), "id": hex32(ref.ID), "time": decimal(ref.Time)}
}

func headOut(head messages.Head) object {
	out := refOut(head.Ref)
	out["root"] = hex32(head.Root)
	return out
}

func eventOut(e *messages.Event) object {
	return object{"seq": decimal(e.Seq), "id": hex32(e.ID), "deps": each(e.Deps, refOut), "seen": each(e.Seen, refOut), "message": messageOut(e.Body)}
}

func messageOut(m messages.EngineMessage) object {
	var dst string
	if topic, ok := m.Dst.Topic(); ok {
		dst = "03" + topicOut(topic)
	} else if node, ok := m.Dst.Node(); ok {
		dst = "02" + hex32(node)
	} else if engine, ok := m.Dst.Engine(); ok {
		dst = "01" + hex32(engine)
	}
	var expiry int64
	if !m.Expiry.IsZero() {
		expiry = m.Expiry.UnixNano()
	}
	return object{
		"src": hex32(m.Src), "dst": dst, "id": decimal(m.ID), "reply_to": decimal(m.ReplyTo), "expiry": decimal(expiry),
		"protocol": m.Protocol.Name, "version": decimal(m.Protocol.Version), "body_hash": hex.EncodeToString(hash(m.Body)),
	}
}

func TestHearsaySealsARunAsTheSpecDoes(t *testing.T) {
	topic, bodies := must(identity.TopicFromBytes(chat)), strings.Fields("a b c d e f g h i")
	var msgs []messages.EngineMessage
	for i, body := range bodies {
		msgs = append(msgs, messages.EngineMessage{Src: identity.Engine(sender.public), Dst: messages.ToTopic(topic), ID: 100 + uint64(i), Body: []byte(body)})
	}
	got, want := must(messages.SealRun(identity.KeyFromSeed([32]byte(alice.private.Seed())), messages.RunHeader{Topic: topic, Time: noon}, msgs)), newRun(alice, payloads(bodies...))
	if !bytes.Equal(got.Bytes(), want.bytes()) {
		t.Errorf("the run is %x, want %x", got.Bytes(), want.bytes())
	}
	for i := range bodies {
		if !bytes.Equal(got.Event(i).Bytes(), want.event(i)) {
			t.Errorf("event %d is %x, want %x", i, got.Event(i).Bytes(), want.event(i))
		}
	}
}
