package conformance

import (
	"math"
	"slices"

	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/runner/mux"
)

type (
	receiptEdit = func(*pb.Receipt)
	requestEdit = func(*pb.ReceiptRequest)
)

// storedOf says of a topic that each pair of bounds is a stored range.
func storedOf(topic []byte, top uint64, bounds ...uint64) *pb.Receipt_Topic {
	t := &pb.Receipt_Topic{Topic: topic, Top: top}
	for pair := range slices.Chunk(bounds, 2) {
		t.Stored = append(t.Stored, &pb.Seqs{First: pair[0], Last: pair[1]})
	}
	return t
}

// receiptBody is node A's word on Alice's events.
func receiptBody(edits ...receiptEdit) []byte {
	return edited(&pb.Receipt{Node: nodeA.public, Publisher: alice.public, Topics: []*pb.Receipt_Topic{storedOf(chat, 9, 1, 3, 6, 9)}}, edits...)
}

func signedReceipt(node signer, body []byte) []byte { return pb.Marshal(node.signed("receipt", body)) }

func receiptPage(signed []byte) []byte { return field(8, signed) }

func requestFetch(edits ...requestEdit) []byte {
	return field(12, edited(&pb.ReceiptRequest{Publisher: alice.public, Topics: [][]byte{owned, chat}}, edits...))
}

func receiptVectors() []vector {
	of := func(kind string, parts ...[]byte) object {
		return object{"kind": kind, "from": packed(nodeA.public), "bytes": packed(join(parts...))}
	}
	request := func(edit requestEdit) object { return of("fetch", requestFetch(edit)) }
	asking := func(topics ...[]byte) object { return request(func(r *pb.ReceiptRequest) { r.Topics = topics }) }
	page := func(signed ...[]byte) object { return of("page", receiptPage(join(signed...))) }
	receipt := func(edit receiptEdit) object { return page(signedReceipt(nodeA, receiptBody(edit))) }
	topics := func(list ...*pb.Receipt_Topic) object { return receipt(func(r *pb.Receipt) { r.Topics = list }) }
	stored := func(top uint64, bounds ...uint64) object { return topics(storedOf(chat, top, bounds...)) }
	singles := func(count uint64) object {
		var bounds []uint64
		for i := range count {
			bounds = append(bounds, 2*i+1, 2*i+1)
		}
		return stored(2*count, bounds...)
	}
	plain := signedReceipt(nodeA, receiptBody())
	padded := func(size int) object { return page(plain, field(99, filler(size-len(plain)-5))) }
	blank := []*pb.Receipt_Topic{storedOf(chat, 0)}
	return []vector{
		valid("a request", of("fetch", requestFetch())),
		valid("a request for no topics", asking()),
		valid("a request for the most topics, all the same", asking(slices.Repeat([][]byte{chat}, 256)...)),
		valid("a request beside fields that break their rules", of("fetch", pb.Marshal(&pb.Fetch{Topic: chat[:5], Ranges: []*pb.Fetch_Range{{Until: 1}}}), requestFetch())),
		invalid("an empty request in a valid fetch", "encoding.sizes", "key", of("fetch", field(1, chat), field(12, nil))),
		invalid("a request with no publisher", "encoding.sizes", "key", request(func(r *pb.ReceiptRequest) { r.Publisher = nil })),
		invalid("a request for a short topic", "encoding.sizes", "topic", asking(chat[:32])),
		invalid("a request for too many topics", "receipt.counts", "too many topics", asking(slices.Repeat([][]byte{chat}, 257)...)),

		valid("a receipt", page(plain)),
		valid("a receipt for no topics", topics()),
		valid("nothing yet, only a gap, and a topic twice", topics(storedOf(owned, 0), storedOf(chat, 7), storedOf(owned, 2, 2, 2))),
		valid("the most topics", topics(slices.Repeat(blank, 256)...)),
		valid("the most ranges, as close as they may be", singles(32)),
		valid("the highest top and seq", stored(math.MaxUint64, 1, math.MaxInt64)),
		valid("an unknown field in the body", page(signedReceipt(nodeA, join(receiptBody(), unknownField)))),
		valid("the largest receipt", padded(256<<10)),
		valid("a receipt beside fields that break their rules", of("page", pb.Marshal(&pb.Page{Topic: chat[:5], Entries: []*pb.Entry{{Run: filler(3)}}}), receiptPage(plain))),
		invalid("an empty receipt, which leaves a page with no topic", "encoding.sizes", "topic", page()),
		invalid("a receipt beside a field that does not parse", "encoding.protobuf", "cannot parse", of("page", field(7, []byte{0x22, 5}), receiptPage(plain))),
		invalid("a body that does not parse", "encoding.protobuf", "receipt", page(signedReceipt(nodeA, join(receiptBody(), []byte{0x1a, 5})))),
		invalid("no node", "encoding.sizes", "key", receipt(func(r *pb.Receipt) { r.Node = nil })),
		invalid("no publisher", "encoding.sizes", "key", receipt(func(r *pb.Receipt) { r.Publisher = nil })),
		invalid("no topic", "encoding.sizes", "topic", topics(storedOf(nil, 1))),
		invalid("signed by the publisher", "signature", "bad signature", page(signedReceipt(alice, receiptBody()))),
		invalid("signed as another kind", "signature", "bad signature", page(pb.Marshal(nodeA.signed("node-advert", receiptBody())))),
		invalid("another node's receipt", "routed.ends", "another node's", page(signedReceipt(nodeC, receiptBody(func(r *pb.Receipt) { r.Node = nodeC.public })))),
		invalid("one byte too large", "receipt.size", "262145 bytes", padded(256<<10+1)),
		invalid("too many topics", "receipt.counts", "too many topics", topics(slices.Repeat(blank, 257)...)),
		invalid("too many ranges", "receipt.counts", "too many ranges", singles(33)),
		invalid("a range from 0", "receipt.ranges", "ranges of seq", stored(9, 0, 3)),
		invalid("a range that ends before it starts", "receipt.ranges", "ranges of seq", stored(9, 4, 3)),
		invalid("ranges that touch", "receipt.ranges", "ranges of seq", stored(9, 1, 3, 4, 9)),
		invalid("ranges out of order", "receipt.ranges", "ranges of seq", stored(9, 6, 9, 1, 3)),
		invalid("a seq of 2^63", "receipt.ranges", "ranges of seq", stored(math.MaxUint64, 1, 1<<63)),
		invalid("a range beyond the top", "receipt.top", "beyond its top", stored(8, 1, 3, 6, 9)),
	}
}

func judgeReceipt(in object) (object, error) {
	routed := &pb.Routed{Path: [][]byte{in.bytes("from"), nodeB.public}, Kind: &pb.Routed_Page{Page: in.bytes("bytes")}}
	if in.text("kind") == "fetch" {
		routed.Kind = &pb.Routed_Fetch{Fetch: in.bytes("bytes")}
	}
	parsed, err := parseFrame("routed", routed)
	if err != nil {
		return nil, err
	}
	body := parsed.(*wire.Routed).Body
	if r, ok := body.(*wire.ReceiptRequest); ok {
		return object{"publisher": hex32(r.Publisher), "count": decimal(len(r.Topics)), "topics": each(r.Topics[:min(len(r.Topics), 3)], topicOut)}, nil
	}
	r := body.(*wire.Receipt)
	return object{
		"node": hex32(r.Node), "publisher": hex32(r.Publisher), "count": decimal(len(r.Topics)),
		"topics": each(r.Topics[:min(len(r.Topics), 3)], topicReceiptOut),
	}, nil
}

func rangeOut(r seqs.Range) object { return object{"first": decimal(r.First), "last": decimal(r.Last)} }

func topicReceiptOut(t wire.TopicReceipt) object {
	return object{"topic": topicOut(t.Topic), "top": decimal(t.Top), "stored": each(t.Stored, rangeOut)}
}

// parseFrame returns what node B makes of one frame from node A, on a link of version 2.
func parseFrame(kind string, content any) (wire.Frame, error) {
	l := openLink(link2(frame(kind, content)), &mux.Shared{})
	_, _, err := l.read()
	return l.parsed, err
}
