package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
	"github.com/hearsay/hearsay/messages"
)

// frame encodes a Frame of the named kind, around bytes or a message, with its length in front.
func frame(kind string, content any) []byte {
	raw, ok := content.([]byte)
	if !ok {
		raw = pb.Marshal(content.(proto.Message))
	}
	number := new(pb.Frame).ProtoReflect().Descriptor().Fields().ByTextName(kind).Number()
	return protowire.AppendBytes(nil, field(number, raw))
}

// bare is what node A says to node B.
func bare(parts ...[]byte) object {
	return object{"sender": packed(nodeA.public), "receiver": packed(nodeB.public), "bytes": packed(join(parts...))}
}

func frameVectors() []vector {
	hello := func(version uint32, advert []byte) []byte {
		return frame("hello", &pb.Hello{Version: version, Engine: advert})
	}
	engine := engineAdvert(alice, nodeA.public)
	stream := func(frames ...[]byte) object { return bare(hello(1, engine), join(frames...)) }
	one := func(kind string, content any) object { return stream(frame(kind, content)) }

	three, granted := newRun(alice, blanks(3)), newRun(alice, blanks(3), onOwned)
	entry, forged := &pb.Entry{Run: three.bytes(), Age: 1e9, Advert: chatAdvert()}, &pb.Entry{Run: newRun(bob, blanks(1), func(h *pb.RunHeader) { h.Publisher = alice.public }).bytes()}
	mark := func(seq uint64, time int64) *pb.Mark { return &pb.Mark{Seq: seq, Time: time, Head: three.head} }
	cut := func(topic []byte, marks ...*pb.Mark) *pb.Cut { return &pb.Cut{Topic: topic, Id: 1, Marks: marks} }
	ack := &pb.Ack{Topic: chat, Id: 1}

	const p2pKind, fetchKind, pageKind = 2, 3, 4
	routed := func(kind protowire.Number, content []byte, path ...signer) object {
		return one("routed", join(pb.Marshal(&pb.Routed{Path: each(path, func(node signer) []byte { return node.public })}), field(kind, content)))
	}
	fetch := func(publisher []byte) []byte {
		return pb.Marshal(&pb.Fetch{Topic: chat, Id: 9, MaxBytes: 32 << 10, Ranges: []*pb.Fetch_Range{{Publisher: publisher, After: 1, Until: 3}}})
	}
	page := func(topic []byte, c *pb.Cut, entries ...*pb.Entry) []byte {
		return pb.Marshal(&pb.Page{Topic: topic, Id: 9, Entries: entries, Cut: c})
	}
	forgedReceipt := receiptPage(signedReceipt(nodeA, receiptBody(func(r *pb.Receipt) { r.Node = nodeC.public })))
	return []vector{
		valid("a child", stream(frame("subscribe", subscribe()), frame("ping", &pb.Ping{}), frame("unsubscribe", unsubscribe()))),
		valid("a parent", stream(
			frame("subscribe_ack", ack), frame("entry", entry), frame("entry", &pb.Entry{Run: newRun(alice, blanks(1), after(three)).bytes()}),
			frame("heads", &pb.Heads{Topic: chat, Heads: []*pb.Ref{three.head.Last}}), frame("fork", fork(newRun(alice, blanks(2)), three)), frame("unsubscribe_ack", ack))),
		valid("adverts", stream(
			frame("offer", &pb.Offer{Listings: join(hash([]byte("n"), nodeA.public)[:16], be64(noon)), Last: true}), frame("want", &pb.Want{Keys: make([]byte, 32), Sync: true}),
			frame("advert", nodeAdvert(nodeA)), frame("ping", &pb.Ping{Synced: true}), frame("digest", &pb.Digest{Sum: 1}))),
		valid("keeping", stream(frame("keep", &pb.Keep{Topic: chat}), frame("kept", &pb.Kept{Topic: chat, First: 1, Last: 3}))),
		valid("a Hello of a later version", bare(hello(7, engine))),
		valid("an empty frame, and one of an unknown kind", stream([]byte{0}, protowire.AppendBytes(nil, unknownField))),
		valid("an entry with its run last", one("entry", join(varintField(2, 5), field(1, three.bytes())))),
		valid("a cut within a run", one("cut", cut(chat, mark(2, noon)))),
		valid("a cut on an owned topic", one("cut", cut(owned, &pb.Mark{Seq: 3, Time: noon, Head: granted.head, Advert: ownedAdvert()}))),
		valid("a cut of an unknown cause", one("cut", &pb.Cut{Topic: chat, Cause: 9, Horizon: noon, Forgotten: 4})),
		valid("a P2PMessage passing through", routed(p2pKind, p2p(), nodeA, nodeB, nodeC)),
		valid("a fetch", routed(fetchKind, fetch(alice.public), nodeA, nodeB)),
		valid("a page", routed(pageKind, page(chat, nil, entry), nodeC, nodeA, nodeB)),
		valid("a forged page passing through", routed(pageKind, page(chat, nil, forged), nodeA, nodeB, nodeC)),
		valid("a forged page from beyond the neighbour", routed(pageKind, page(chat, nil, forged), nodeC, nodeA, nodeB)),
		valid("an unknown kind of Routed", routed(9, nil, nodeA, nodeB, nodeC)),
		valid("a request for a receipt", routed(fetchKind, requestFetch(), nodeA, nodeB)),
		valid("a receipt from beyond the neighbour", routed(pageKind, receiptPage(signedReceipt(nodeC, receiptBody(func(r *pb.Receipt) { r.Node = nodeC.public }))), nodeC, nodeA, nodeB)),
		valid("a forged receipt passing through", routed(pageKind, forgedReceipt, nodeA, nodeB, nodeC)),
		valid("a forged receipt from beyond the neighbour", routed(pageKind, forgedReceipt, nodeC, nodeA, nodeB)),
		valid("the neighbour's receipt on a path from beyond it", routed(pageKind, receiptPage(signedReceipt(nodeA, receiptBody())), nodeC, nodeA, nodeB)),
		valid("a request for values", routed(fetchKind, valuesFetch(&pb.ValuesRequest{Whole: true}), nodeA, nodeB)),
		valid("a page of values", routed(pageKind, valuesPage(&pb.ValuesPage{Current: true}), nodeC, nodeA, nodeB)),
		valid("a bad page of values passing through", routed(pageKind, valuesPage(&pb.ValuesPage{Offset: 1}), nodeA, nodeB, nodeC)),
		valid("a bad page of values from beyond the neighbour", routed(pageKind, valuesPage(&pb.ValuesPage{Offset: 1}), nodeC, nodeA, nodeB)),
		valid("a lookup", routed(fetchKind, lookupFetch(&pb.Lookup{}), nodeA, nodeB)),
		valid("a bad answer to a lookup passing through", routed(pageKind, foundPage(&pb.Found{Nodes: []*pb.Found_Node{{}}}), nodeA, nodeB, nodeC)),
		valid("a bad answer to a lookup from beyond the neighbour", routed(pageKind, foundPage(&pb.Found{Nodes: []*pb.Found_Node{{}}}), nodeC, nodeA, nodeB)),

		later("an entry with a later run", "run.required", one("entry", &pb.Entry{Run: newRun(alice, blanks(1), func(h *pb.RunHeader) { h.Required = 1 }).bytes()})),
		later("a Subscribe of a later mode", "subscribe.mode", one("subscribe", subscribe(func(s *pb.Subscribe) { s.Mode = 3 }))),

		invalid("a frame that does not parse", "encoding.protobuf", "cannot parse", stream([]byte{2, 0x1a, 5})),
		invalid("a subscribe of no bytes", "encoding.sizes", "topic", one("subscribe", []byte{})),
		invalid("no topic", "encoding.sizes", "topic", one("keep", &pb.Keep{})),
		invalid("a forged run", "signature", "bad signature", one("entry", forged)),
		invalid("a forged page from the neighbour", "signature", "bad signature", routed(pageKind, page(chat, nil, forged), nodeA, nodeB)),
		invalid("a mark from another topic", "signature", "bad signature", one("cut", cut(chat, &pb.Mark{Seq: 3, Head: granted.head}))),
		invalid("a Subscribe by another engine than Hello's", "signature", "bad signature", bare(hello(1, engineAdvert(bob, nodeA.public)), frame("subscribe", subscribe()))),
		invalid("a large Hello", "frame.size", "4096", bare(hello(1, join(engine, field(99, filler(4096)))))),
		invalid("the length of a frame too large", "frame.size", "a frame of", stream(protowire.AppendVarint(nil, 20*mib+1))),
		invalid("a length of six bytes", "frame.size", "a frame of", stream([]byte{0x80, 0x80, 0x80, 0x80, 0x80, 0})),
		invalid("no Hello", "hello.first", "start with Hello", bare(frame("ping", &pb.Ping{}))),
		invalid("version 0", "hello.first", "start with Hello", bare(hello(0, engine))),
		invalid("a second Hello", "hello.first", "second Hello", stream(hello(1, engine))),
		invalid("an engine on another node", "hello.engine", "another node", bare(hello(1, engineAdvert(alice, nodeC.public)))),
		invalid("a node's advert in Hello", "hello.engine", "another kind", bare(hello(1, nodeAdvert(nodeA)))),
		invalid("a Subscribe for another node", "frame.to", "another node", one("subscribe", subscribe(func(s *pb.Subscribe) { s.To = nodeC.public }))),
		invalid("a long refusal", "ack.refusal", "refusal", one("subscribe_ack", &pb.Ack{Topic: chat, Id: 1, Refusal: string(filler(513))})),
		invalid("a long refusal in Heads, on a link of version 1", "ack.refusal", "refusal", one("heads", &pb.Heads{Topic: chat, Refusal: string(filler(513))})),
		invalid("another publisher's advert", "entry.advert", "another topic or publisher", one("entry", &pb.Entry{Run: three.bytes(), Advert: chatAdvert(forBob)})),
		invalid("a list of topics for a run's advert", "entry.advert", "another kind", one("entry", &pb.Entry{Run: three.bytes(), Advert: topicList(nodeA)})),
		invalid("too many buckets in a Digest, on a link of version 1", "buckets.count", "too many buckets", one("digest", &pb.Digest{Buckets: make([]uint64, 16385)})),
		invalid("another topic's advert", "entry.advert", "another topic or publisher", one("entry", &pb.Entry{Run: three.bytes(), Advert: ownedAdvert()})),
		invalid("a head's time too high", "heads.range", "range", one("heads", &pb.Heads{Topic: chat, Heads: []*pb.Ref{{Publisher: alice.public, Seq: 1, Time: 1 << 62}}})),
		invalid("too many forgotten", "cut.size", "too large", one("cut", &pb.Cut{Topic: chat, Forgotten: 1 << 62})),
		invalid("a mark at 0", "cut.mark", "proof", one("cut", cut(chat, mark(0, noon)))),
		invalid("a mark beyond its head", "cut.mark", "proof", one("cut", cut(chat, mark(4, noon)))),
		invalid("a mark later than its head", "cut.mark", "proof", one("cut", cut(chat, mark(3, noon+1)))),
		invalid("two marks of one publisher", "cut.publishers", "twice", one("cut", cut(chat, mark(1, noon), mark(2, noon)))),
		invalid("an owned topic's mark with no advert", "cut.advert", "no advert", one("cut", cut(owned, &pb.Mark{Seq: 3, Head: granted.head}))),
		invalid("part of a listing", "list.size", "list", one("offer", &pb.Offer{Listings: make([]byte, 25)})),
		invalid("too many keys", "list.size", "list", one("want", &pb.Want{Keys: make([]byte, 16*4097)})),
		invalid("a path of one", "routed.path", "short", routed(fetchKind, fetch(alice.public), nodeB)),
		invalid("a path that loops", "routed.path", "loops", routed(fetchKind, fetch(alice.public), nodeA, nodeB, nodeA)),
		invalid("a path from another neighbour", "routed.path", "strayed", routed(fetchKind, fetch(alice.public), nodeC, nodeB)),
		invalid("a P2PMessage for a node beyond the path", "routed.ends", "wrong path", routed(p2pKind, p2p(), nodeA, nodeB)),
		invalid("a range with no publisher", "fetch.ranges", "key", routed(fetchKind, fetch(nil), nodeA, nodeB)),
		invalid("a page with another topic's run", "page.content", "another topic", routed(pageKind, page(owned, nil, entry), nodeA, nodeB)),
		invalid("a page with another topic's cut", "page.content", "another topic", routed(pageKind, page(owned, cut(chat, mark(3, noon))), nodeA, nodeB)),
	}
}

func judgeFrames(in object) (object, error) {
	reader, _ := mux.Open(mux.Config{
		In: bytes.NewReader(in.bytes("bytes")), Shared: &mux.Shared{}, Clock: func() int64 { return 1 },
		Parser: &wire.Parser{Self: identity.Node(in.bytes("receiver")), Peer: identity.Node(in.bytes("sender")), Fresh: func(wire.Advert) bool { return true }},
	})
	hello, err := reader.Hello()
	kinds := []string{}
	for err == nil {
		var f wire.Frame
		f, err = reader.Read()
		if errors.Is(err, io.EOF) {
			return object{"engine": hex32(hello.Engine.Engine), "frames": kinds}, nil
		}
		if refused, ok := f.(*wire.Refused); ok && errors.Is(refused.Err, messages.ErrLaterVersion) {
			err = refused.Err
		}
		kinds = append(kinds, kindOf(f))
	}
	return nil, err
}

func kindOf(f wire.Frame) string {
	for kind, like := range map[string]wire.Frame{
		"entry": &wire.Entry{}, "ping": &wire.Ping{}, "heads": &wire.Heads{}, "cut": &wire.Cut{}, "fork": &messages.Fork{},
		"subscribe": &wire.Subscribe{}, "subscribe_ack": &wire.SubscribeAck{},
		"unsubscribe": &wire.Unsubscribe{}, "unsubscribe_ack": &wire.UnsubscribeAck{},
		"keep": &wire.Keep{}, "kept": &wire.Kept{}, "advert": &wire.NodeAdvert{}, "offer": &wire.Offer{}, "want": &wire.Want{},
		"digest": &wire.Digest{}, "routed": &wire.Routed{}, "dropped": &wire.Refused{}, "spacing": &wire.Spacing{},
		"rest": &wire.Rest{}, "wake": &wire.Wake{}, "rest_digest": &wire.RestDigest{}, "rest_list": &wire.RestList{},
		"welcome": &wire.Welcome{}, "reach": &wire.Reach{}, "interest": &wire.Interest{},
	} {
		if reflect.TypeOf(f) == reflect.TypeOf(like) {
			return kind
		}
	}
	return fmt.Sprintf("%T", f)
}
