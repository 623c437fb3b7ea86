package conformance

import (
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
)

func subscribe(edits ...func(*pb.Subscribe)) []byte {
	return pb.Marshal(alice.signed("subscribe", edited(&pb.Subscribe{Topic: chat, To: nodeB.public, Id: 1}, edits...)))
}

func unsubscribe(extra ...byte) []byte {
	return pb.Marshal(alice.signed("unsubscribe", join(pb.Marshal(&pb.Unsubscribe{Topic: chat, To: nodeB.public, Id: 2}), extra)))
}

func subscribeVectors() []vector {
	as := func(kind string, by signer, raw []byte) object {
		return object{"kind": kind, "signer": packed(by.public), "bytes": packed(raw)}
	}
	sub := func(edits ...func(*pb.Subscribe)) object { return as("subscribe", alice, subscribe(edits...)) }
	// Two bytes of filler are a field 15 that holds a varint. The Subscribe has three fields of its own.
	fields := func(count int) object {
		return sub(func(s *pb.Subscribe) { s.ProtoReflect().SetUnknown(filler(2 * (count - 3))) })
	}
	return []vector{
		valid("from the start", sub()),
		valid("a repair, from two tops", sub(func(s *pb.Subscribe) {
			s.Id, s.Mode, s.Stuck, s.Horizon, s.Forgotten = 9, pb.Subscribe_REPAIR, true, noon-1, 3
			s.Have = []*pb.Ref{newRun(alice, blanks(2)).head.Last, {Publisher: bob.public, Seq: 40, Time: noon}}
		})),
		valid("a recent of 0, which is not absent", sub(func(s *pb.Subscribe) { s.Recent = new(uint64) })),
		valid("a watch", sub(func(s *pb.Subscribe) { s.Mode = pb.Subscribe_WATCH })),
		valid("the most fields", fields(1<<18)),
		valid("an Unsubscribe", as("unsubscribe", alice, unsubscribe())),
		later("a fourth mode", "subscribe.mode", sub(func(s *pb.Subscribe) { s.Mode = 3 })),
		invalid("a field too many", "encoding.protobuf", "fields", fields(1<<18+1)),
		invalid("another signer", "signature", "bad signature", as("subscribe", bob, subscribe())),
		invalid("a Subscribe given as an Unsubscribe", "signature", "bad signature", as("unsubscribe", alice, subscribe())),
		invalid("no to", "encoding.sizes", "32", sub(func(s *pb.Subscribe) { s.To = nil })),
		invalid("a top too high", "ref.seq", "seq", sub(func(s *pb.Subscribe) { s.Have = []*pb.Ref{{Publisher: bob.public, Seq: 1 << 62}} })),
		invalid("a Subscribe too large", "subscribe.size", "too large", sub(func(s *pb.Subscribe) { s.ProtoReflect().SetUnknown(field(99, filler(2*mib))) })),
		invalid("an Unsubscribe too large with its signature", "subscribe.size", "too large", as("unsubscribe", alice, unsubscribe(field(99, filler(400))...))),
	}
}

func judgeSubscribe(in object) (object, error) {
	raw, by := in.bytes("bytes"), identity.Engine(in.bytes("signer"))
	if in.text("kind") == "unsubscribe" {
		u, err := wire.ParseUnsubscribe(raw, by)
		if err != nil {
			return nil, err
		}
		return object{"topic": topicOut(u.Topic), "to": hex32(u.To), "id": decimal(u.ID)}, nil
	}
	s, err := wire.ParseSubscribe(raw, by)
	if err != nil {
		return nil, err
	}
	out := object{"topic": topicOut(s.Topic), "to": hex32(s.To), "id": decimal(s.ID), "mode": decimal(s.Mode), "have": each(s.Have, refOut), "recent": ""}
	if s.Recent != nil {
		out["recent"] = decimal(*s.Recent)
	}
	return out, nil
}
