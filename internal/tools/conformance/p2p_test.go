package conformance

import (
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/messages"
)

// p2p is a reply from node A to an engine on node C.
func p2p(edits ...func(*pb.P2PMessage)) []byte {
	reply := &pb.EngineMessage{Src: sender.public, Dst: join([]byte{1}, bob.public), Id: 5, ReplyTo: 100, Body: []byte("pong")}
	body := edited(&pb.P2PMessage{Src: nodeA.public, Dst: nodeC.public, Message: reply, Seq: noon, Epoch: 7}, edits...)
	return pb.Marshal(nodeA.signed("p2p-message", body))
}

func p2pVectors() []vector {
	message := func(edit messageEdit) object { return input(p2p(func(m *pb.P2PMessage) { edit(m.Message) })) }
	return []vector{
		valid("a reply to an engine", input(p2p())),
		valid("a message for the node", message(func(m *pb.EngineMessage) { m.Dst, m.ReplyTo = join([]byte{2}, nodeC.public), 0 })),
		valid("a message signed by its src", message(func(m *pb.EngineMessage) {
			m.Expiry, m.Protocol = noon, &pb.Protocol{Name: "json"}
			m.Sig = sender.sign("engine-message", pb.Marshal(m))
		})),
		valid("the largest payload", message(func(m *pb.EngineMessage) { m.Body = filler(mib) })),
		invalid("signed by another node", "signature", "p2p-message", input(p2p(func(m *pb.P2PMessage) { m.Src = nodeB.public }))),
		invalid("a message signed by another engine", "signature", "engine-message", message(func(m *pb.EngineMessage) { m.Sig = bob.sign("engine-message", pb.Marshal(m)) })),
		invalid("padded beyond the limit", "p2p.size", "too large", input(join(p2p(), field(99, filler(mib+4096))))),
		invalid("no message", "p2p.message", "no message", input(p2p(func(m *pb.P2PMessage) { m.Message = nil }))),
		invalid("no dst", "message.dst", "destination", message(func(m *pb.EngineMessage) { m.Dst = nil })),
		invalid("a relay as dst", "message.dst", "Relay", message(func(m *pb.EngineMessage) { m.Dst[0] = 4 })),
		invalid("a sixth kind of dst", "message.dst", "destination", message(func(m *pb.EngineMessage) { m.Dst[0] = 6 })),
		invalid("a fifth transport bit", "message.transport", "preference", message(func(m *pb.EngineMessage) { m.Transport = 16 })),
	}
}

func judgeP2P(in object) (object, error) {
	m, err := messages.ParseP2PMessage(in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	return object{"src": hex32(m.Src), "dst": hex32(m.Dst), "seq": decimal(m.Seq), "epoch": decimal(m.Epoch), "message": messageOut(m.Message)}, nil
}
