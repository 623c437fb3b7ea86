package conformance

import (
	"bytes"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/hearsay/hearsay/internal/format/pb"
)

// The limits are the spec's, so that a change to Hearsay's fails a vector.
const maxHello, maxFrame, maxBundles, maxBundleBytes = 4 << 10, 20 * mib, 1024, 48 * mib

var keyOne, keyTwo = hash([]byte("one"))[:16], hash([]byte("two"))[:16]

// Frames of three kinds, so that "out" shows their order.
var (
	pingFrame   = frame("ping", &pb.Ping{})
	keepFrame   = frame("keep", &pb.Keep{Topic: chat})
	digestFrame = frame("digest", &pb.Digest{Sum: 1})
)

func helloFrame(version uint32, parts ...*pb.Part) []byte {
	return frame("hello", &pb.Hello{Version: version, Engine: engineAdvert(alice, nodeA.public), Parts: parts})
}

// link is what node A says to node B, which has kept no parts, from its Hello on.
func link(frames ...[]byte) object {
	in := bare(frames...)
	in["kept"] = []object{}
	return in
}

func link2(frames ...[]byte) object { return link(helloFrame(2), join(frames...)) }

// keeping is link2 where node B has kept a part.
func keeping(key, part []byte, frames ...[]byte) object {
	in := link2(frames...)
	in["kept"] = []object{{"key": packed(key), "bytes": packed(part)}}
	return in
}

func slice(s *pb.Slice) []byte { return frame("slice", s) }

// opening opens a bundle with the first count bytes of its body, under a key or none.
func opening(bundle uint64, key, body []byte, count int) []byte {
	return slice(&pb.Slice{Bundle: bundle, Key: key, Size: uint32(len(body)), Data: body[:count]})
}

// resuming opens a bundle with all of its body from offset on.
func resuming(bundle uint64, key, body []byte, offset int) []byte {
	return slice(&pb.Slice{Bundle: bundle, Key: key, Size: uint32(len(body)), Offset: uint32(offset), Data: body[offset:]})
}

func more(bundle uint64, data []byte) []byte { return slice(&pb.Slice{Bundle: bundle, Data: data}) }

// whole is a bundle in one slice.
func whole(frames ...[]byte) []byte {
	body := join(frames...)
	return opening(1, nil, body, len(body))
}

func deflated(head, body []byte) []byte {
	return slice(&pb.Slice{Bundle: 1, Size: uint32(len(body)), Head: head, Deflated: true, Data: body})
}

// padding returns the start of a frame of an unknown kind, with its length, and how many bytes must follow for it to have size bytes.
func padding(size int) (start []byte, rest int) {
	tag := protowire.AppendTag(nil, 99, protowire.BytesType)
	rest = size - len(tag) - protowire.SizeVarint(uint64(size))
	return join(protowire.AppendVarint(nil, uint64(size)), protowire.AppendVarint(tag, uint64(rest))), rest
}

// entryParts returns an Entry as Hearsay slices it: all that comes before the run, and the run.
func entryParts() (head, run []byte) {
	run = newRun(alice, blanks(3)).bytes()
	entry := frame("entry", join(varintField(2, 5), field(3, chatAdvert()), field(1, run)))
	return entry[:len(entry)-len(run)], run
}

func linkVectors() []vector {
	return slices.Concat(acknowledgingVectors(), sliceVectors(), limitVectors(), resumingVectors(), deflateVectors(), bundleVectors(), spacingVectors(), kindVectors())
}

// kindVectors are for the frames of leaves and of resting subscriptions, whose fields have files of their own.
func kindVectors() []vector {
	all := join(
		frame("rest", &pb.Rest{Topic: chat, Id: 1, Sum: 1}), frame("wake", &pb.Wake{Topic: chat}), frame("rest_digest", &pb.RestDigest{Buckets: []uint64{1}}),
		frame("rest_list", &pb.RestList{Buckets: 1}), frame("welcome", &pb.Welcome{Hub: profile(), Buckets: []uint64{0}}), frame("reach", &pb.Reach{Nodes: 1}), frame("interest", &pb.Interest{}))
	empty := each([]string{"rest", "wake", "rest_digest", "rest_list", "welcome"}, func(kind string) []byte { return frame(kind, []byte{}) })
	return []vector{
		valid("the frames of leaves and of rest, alone and in a bundle", link2(all, whole(all))),
		valid("version 1: the frames of leaves and of rest are pings, whatever they hold", link(helloFrame(1), all, join(empty...))),
	}
}

func spacingVectors() []vector {
	spacing := frame("spacing", &pb.Spacing{Topic: chat, Interval: 2500})
	return []vector{
		valid("a Spacing, alone and in a bundle", link2(spacing, whole(spacing))),
		valid("a Spacing of nothing, and of more than may be asked", link2(frame("spacing", &pb.Spacing{Topic: chat}), frame("spacing", &pb.Spacing{Topic: chat, Interval: math.MaxUint32}))),
		invalid("a Spacing with no topic", "encoding.sizes", "topic", link2(frame("spacing", &pb.Spacing{Interval: 1}))),
		valid("version 1: a Spacing is a ping, whatever it holds", link(helloFrame(1), spacing, frame("spacing", &pb.Spacing{}))),
	}
}

func acknowledgingVectors() []vector {
	received := frame("received", &pb.Received{Bytes: 10, Clock: 20})
	part := &pb.Part{Key: keyOne, Length: 300, Sum: hash(filler(300))[:16]}
	return []vector{
		valid("a Hello, which is not counted", link2()),
		valid("frames count with their lengths", link2(pingFrame, keepFrame, []byte{0})),
		valid("a length counts as it was written", link2([]byte{0x82, 0x80, 0}, pingFrame[1:])),
		valid("a Received does not count", link2(received, keepFrame, received)),
		valid("a Received that falls, or is above what was sent", link2(frame("received", &pb.Received{Bytes: math.MaxUint64, Clock: math.MaxUint64}), frame("received", &pb.Received{}))),
		valid("a later frame counts", link2(laterEntry(), keepFrame)),
		valid("a later version's link is of version 2", link(helloFrame(7), whole(keepFrame), received)),

		valid("version 1: a slice and a Received are pings", link(helloFrame(1), whole(keepFrame), received, digestFrame)),
		valid("version 1: slices break no rule", link(helloFrame(1),
			slice(&pb.Slice{Size: maxFrame + 1, Key: []byte{1}, Topic: []byte{2}}), more(9, []byte{0}), resuming(1, keyOne, keepFrame, 3),
			slice(&pb.Slice{Size: 1, Data: pingFrame}), deflated(nil, []byte{7}), whole(received))),

		valid("a Hello with parts", link(helloFrame(2, part, &pb.Part{Key: keyTwo, Length: 1, Sum: hash(filler(1))[:16]}))),
		valid("a Hello with parts that name nothing", link(helloFrame(2, &pb.Part{}, &pb.Part{Key: keyOne[:15], Length: 5, Sum: hash()}))),
		valid("a Hello with more than MaxParts", link(helloFrame(2, slices.Repeat([]*pb.Part{{Length: 1}}, 65)...))),
		invalid("parts that make a Hello too large", "frame.size", "4096", link(helloFrame(2, &pb.Part{Key: filler(maxHello)}))),
		invalid("a slice before the Hello", "hello.first", "start with Hello", link(whole(helloFrame(2)))),
		invalid("a slice that does not parse", "encoding.protobuf", "cannot parse", link2(frame("slice", []byte{0x12, 5}))),
	}
}

func laterEntry() []byte {
	return frame("entry", &pb.Entry{Run: newRun(alice, blanks(1), func(h *pb.RunHeader) { h.Required = 1 }).bytes()})
}

func sliceVectors() []vector {
	head, run := entryParts()
	// withHead is a bundle of one frame, whose head has size bytes.
	withHead := func(size int) object {
		start, rest := padding(size)
		all := join(start, filler(rest))
		return link2(slice(&pb.Slice{Size: uint32(len(all) - size), Head: all[:size], Data: all[size:]}))
	}
	start, rest := padding(maxFrame)
	largest := join(start[4:], filler(rest))
	keep := opening(1, nil, keepFrame, 5)
	return []vector{
		valid("a bundle in one slice", link2(whole(keepFrame))),
		valid("an entry in three slices, with its run as the body", link2(
			slice(&pb.Slice{Bundle: 1, Size: uint32(len(run)), Head: head, Key: hash(run)[:16], Topic: chat, Data: run[:50]}), more(1, run[50:100]), more(1, run[100:]))),
		valid("slices with no data", link2(opening(1, nil, keepFrame, 0), more(1, nil), more(1, keepFrame))),
		valid("a bundle that lacks its last byte gives nothing", link2(opening(1, nil, join(keepFrame, pingFrame), len(keepFrame)+len(pingFrame)-1))),
		valid("interleaved bundles come out as they close", link2(
			opening(0, nil, keepFrame, 5), opening(math.MaxUint64, nil, digestFrame, 5), more(0, keepFrame[5:9]), pingFrame,
			more(math.MaxUint64, digestFrame[5:]), more(0, keepFrame[9:]))),
		valid("bundle numbers that differ only above 32 bits", link2(keep, opening(1<<32+1, nil, digestFrame, 5), more(1, keepFrame[5:]), more(1<<32+1, digestFrame[5:]))),
		valid("a number is used again", link2(whole(keepFrame), whole(digestFrame))),
		valid("a slice with no size says nothing but its data", link2(keep,
			slice(&pb.Slice{Bundle: 1, Data: keepFrame[5:], Head: pingFrame, Deflated: true, Key: keyOne, Offset: 9, Topic: owned}))),
		valid("a topic that is not that of the frames", link2(slice(&pb.Slice{Size: uint32(len(run)), Head: head, Topic: owned, Data: run}))),

		valid("the largest size, and the largest frame", link2(slice(&pb.Slice{Size: maxFrame, Head: start[:4], Data: largest[:mib]}), more(0, largest[mib:]))),
		invalid("a size too large", "slice.size", "too large", link2(slice(&pb.Slice{Size: maxFrame + 1}))),
		valid("the largest head", withHead(maxHello)),
		invalid("a head too large", "slice.size", "too large", withHead(maxHello+1)),
		invalid("a key of 15 bytes", "slice.size", "16 bytes", link2(opening(1, keyOne[:15], keepFrame, 5))),
		invalid("a key of 17 bytes", "slice.size", "16 bytes", link2(opening(1, filler(17), keepFrame, 5))),
		invalid("a topic of 32 bytes", "slice.size", "topic", link2(slice(&pb.Slice{Size: 1, Topic: chat[:32]}))),
		invalid("a topic of an unknown kind", "slice.size", "topic", link2(slice(&pb.Slice{Size: 1, Topic: join([]byte{2}, chat[1:])}))),
		invalid("a short key in a slice with no size", "slice.size", "16 bytes", link2(keep, slice(&pb.Slice{Bundle: 1, Key: []byte{1}}))),
		invalid("a head too large in a slice with no size", "slice.size", "too large", link2(keep, slice(&pb.Slice{Bundle: 1, Head: filler(maxHello + 1)}))),

		invalid("a slice of another bundle", "slice.open", "not open", link2(keep, more(2, keepFrame[5:]))),
		invalid("a slice of a bundle that has closed", "slice.open", "not open", link2(whole(keepFrame), more(1, nil))),
		invalid("a head with no size", "slice.open", "not open", link2(slice(&pb.Slice{Head: keepFrame}))),

		invalid("an opening slice past the end", "slice.end", "past the end", link2(slice(&pb.Slice{Size: uint32(len(keepFrame)), Data: join(keepFrame, []byte{0})}))),
		invalid("a second slice past the end", "slice.end", "past the end", link2(keep, more(1, join(keepFrame[5:], []byte{0})))),
	}
}

func limitVectors() []vector {
	open := func(bundle uint64, size int) []byte { return slice(&pb.Slice{Bundle: bundle, Size: uint32(size)}) }
	var most []byte
	for bundle := range uint64(maxBundles) {
		most = append(most, open(2+bundle, 1)...)
	}
	// leaving opens bundles that leave so many bytes of the limit.
	leaving := func(room int) []byte {
		return join(open(2, maxFrame), open(3, maxFrame), open(4, maxBundleBytes-2*maxFrame-room))
	}
	return []vector{
		valid("the most bundles, of which one is replaced and one makes room", link2(most, open(2, 2), more(3, []byte{0}), whole(keepFrame))),
		invalid("one bundle too many, though it closes at once", "slice.limit", "are open", link2(most, whole(keepFrame))),
		valid("the most bytes, twice over as a bundle closes", link2(leaving(len(keepFrame)), whole(keepFrame), whole(keepFrame))),
		valid("a bundle that is replaced no longer counts", link2(leaving(0), open(2, maxFrame), open(3, 1), whole(keepFrame))),
		valid("a head does not count", link2(leaving(1), slice(&pb.Slice{Size: 1, Head: keepFrame, Data: []byte{0}}))),
		invalid("one byte too many", "slice.limit", "are open", link2(leaving(0), open(1, 1))),
		invalid("one byte too many, though it closes at once", "slice.limit", "are open", link2(leaving(len(keepFrame)-1), whole(keepFrame))),
		invalid("a replacement one byte too large", "slice.limit", "are open", link2(leaving(0), open(4, maxBundleBytes-2*maxFrame+1))),
	}
}

func resumingVectors() []vector {
	const notKept = "not kept"
	head, run := entryParts()
	size, last, key := uint32(len(run)), len(run)-1, hash(run)[:16]
	begun, resumed := opening(1, keyOne, keepFrame, 5), resuming(1, keyOne, keepFrame, 5)
	both, stream := join(keepFrame, digestFrame), storedBlock(keepFrame, true)
	return []vector{
		valid("a bundle replaced from the start", link2(begun, opening(1, keyOne, digestFrame, 3), more(1, digestFrame[3:]))),
		valid("a run passed on as it arrives, and then given its head", link2(
			slice(&pb.Slice{Bundle: 1, Size: size, Key: key, Topic: chat, Data: run[:50]}), more(1, run[50:last]),
			slice(&pb.Slice{Bundle: 1, Size: size, Key: key, Topic: chat, Head: head, Offset: uint32(last), Data: run[last:]}))),
		valid("a replacement keeps neither the head nor deflated", link2(slice(&pb.Slice{Bundle: 1, Size: 99, Key: keyOne, Head: pingFrame, Deflated: true, Data: keepFrame[:5]}), resumed)),
		valid("a smaller replacement that its offset closes", link2(opening(1, keyOne, both, len(keepFrame)), resuming(1, keyOne, keepFrame, len(keepFrame)))),
		valid("a replacement with no key", link2(opening(1, nil, keepFrame, 5), resuming(1, nil, keepFrame, 5))),
		valid("no key is a key of zeros", link2(opening(1, nil, keepFrame, 5), resuming(1, make([]byte, 16), keepFrame, 5))),
		valid("a part is resumed", keeping(keyOne, keepFrame[:5], resumed)),
		valid("a part is resumed in place of a bundle with another key", keeping(keyOne, keepFrame[:5], opening(1, keyTwo, digestFrame, 5), resumed)),
		valid("a part is of the body before it is inflated", keeping(keyOne, stream[:9],
			slice(&pb.Slice{Size: uint32(len(stream)), Deflated: true, Key: keyOne, Offset: 9, Data: stream[9:]}))),
		valid("a part is not used with no offset", keeping(keyOne, keepFrame[:5], opening(1, keyOne, digestFrame, len(digestFrame)))),

		invalid("an offset with nothing kept", "slice.resume", notKept, link2(resumed)),
		invalid("an offset one too low", "slice.resume", notKept, link2(begun, resuming(1, keyOne, keepFrame, 4))),
		invalid("an offset one too high", "slice.resume", notKept, link2(begun, resuming(1, keyOne, keepFrame, 6))),
		invalid("an offset under another key", "slice.resume", notKept, link2(begun, resuming(1, keyTwo, keepFrame, 5))),
		invalid("an offset with no key, after a key", "slice.resume", notKept, link2(begun, resuming(1, nil, keepFrame, 5))),
		invalid("an offset into a bundle of another number", "slice.resume", notKept, link2(begun, resuming(2, keyOne, keepFrame, 5))),
		invalid("an offset into a bundle that has closed", "slice.resume", notKept, link2(begun, more(1, keepFrame[5:]), resuming(1, keyOne, both, len(keepFrame)))),
		invalid("an offset short of a part", "slice.resume", notKept, keeping(keyOne, keepFrame[:6], resumed)),
		invalid("a part is resumed twice", "slice.resume", notKept, keeping(keyOne, keepFrame[:5], resumed, resumed)),
		invalid("a part is gone once its key has been opened", "slice.resume", notKept, keeping(keyOne, keepFrame[:5], opening(2, keyOne, keepFrame, 0), resumed)),
		invalid("an offset past the size", "slice.end", "past the end", link2(begun, slice(&pb.Slice{Bundle: 1, Key: keyOne, Size: 4, Offset: 5}))),
	}
}

func deflateVectors() []vector {
	const fails = "does not inflate"
	head, run := entryParts()
	stored, body := storedBlock(keepFrame, true), storedBlock(run, true)
	// Eight pings in a block with the fixed codes, most of them from a match.
	pings := unpacked("63926260c28600")
	start, rest := padding(maxFrame)
	short, shortRest := padding(1000)
	largest := func(extra int) []byte { return deflatedRepeat(join(start[4:], []byte{0}), rest-1+extra) }
	return []vector{
		valid("a stored block", link2(deflated(nil, stored))),
		valid("a block with the fixed codes", link2(deflated(nil, pings))),
		valid("a block with codes of its own", link2(deflated(nil, deflatedRepeat(join(short, filler(1)), shortRest-1)))),
		valid("a deflated run in two slices, after a head that is not deflated", link2(
			slice(&pb.Slice{Bundle: 1, Size: uint32(len(body)), Head: head, Deflated: true, Topic: chat, Data: body[:3]}), more(1, body[3:]))),
		valid("bytes after the end of the stream", link2(deflated(nil, join(stored, storedBlock(digestFrame, true), []byte{0xff})))),
		valid("a body that inflates to nothing, after a head", link2(deflated(keepFrame, storedBlock(nil, true)))),
		valid("a body that inflates to the most", link2(deflated(start[:4], largest(0)))),

		invalid("a body that inflates to one byte more", "bundle.deflate", fails, link2(deflated(start[:4], largest(1)))),
		invalid("a block of an unknown type", "bundle.deflate", fails, link2(deflated(keepFrame, []byte{7}))),
		invalid("a stream that is cut short", "bundle.deflate", fails, link2(deflated(nil, storedBlock(join(keepFrame, []byte{0}), true)[:len(stored)]))),
		invalid("a stream with no last block", "bundle.deflate", fails, link2(deflated(nil, storedBlock(keepFrame, false)))),
		invalid("a stream with a zlib header", "bundle.deflate", fails, link2(deflated(nil, join([]byte{0x78, 0x01}, stored)))),
		invalid("a match that reaches into the head", "bundle.deflate", fails, link2(deflated(pingFrame, unpacked("030200")))),
		invalid("a body that inflates to nothing", "bundle.frames", "no frame", link2(deflated(nil, storedBlock(nil, true)))),
	}
}

func bundleVectors() []vector {
	const notFrames, ofLink = "not a series of frames", "holds a slice or an acknowledgement"
	start, rest := padding(maxFrame + 1)
	length := func(size int) []byte { return join([]byte{0x82}, bytes.Repeat([]byte{0x80}, size-2), []byte{0}) }
	return []vector{
		valid("several frames, one of no bytes", link2(whole(keepFrame, []byte{0}, digestFrame))),
		valid("a head that holds a frame and part of a length", link2(slice(&pb.Slice{Size: 3, Head: join(keepFrame, []byte{0x82}), Data: join([]byte{0}, pingFrame[1:])}))),
		valid("a later frame is dropped alone", link2(whole(keepFrame, laterEntry(), digestFrame))),
		valid("a length of five bytes in a bundle", link2(whole(length(5), pingFrame[1:]))),

		invalid("a length of six bytes in a bundle", "bundle.frames", notFrames, link2(whole(length(6), pingFrame[1:]))),
		invalid("a frame too large in a bundle", "bundle.frames", notFrames, link2(deflated(start, deflatedRepeat([]byte{0}, rest-1)))),
		invalid("a bundle that ends inside a frame", "bundle.frames", notFrames, link2(whole(pingFrame, keepFrame[:len(keepFrame)-1]))),
		invalid("a bundle that ends inside a length", "bundle.frames", notFrames, link2(whole(keepFrame, []byte{0x80}))),
		invalid("a slice in a bundle", "bundle.frames", ofLink, link2(whole(whole(keepFrame)))),
		invalid("a Received in a bundle", "bundle.frames", ofLink, link2(whole(keepFrame, frame("received", &pb.Received{Bytes: 1})))),
		invalid("a Hello in a bundle", "hello.first", "second Hello", link2(whole(helloFrame(2)))),
		invalid("an invalid frame in a bundle", "encoding.sizes", "topic", link2(whole(frame("keep", &pb.Keep{})))),
	}
}
