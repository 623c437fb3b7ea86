package conformance

import (
	"fmt"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/pb"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// event encodes one event of the run, with its path.
func (r run) event(index int, edits ...func(*pb.Event)) []byte {
	e := &pb.Event{Header: r.header, Index: uint32(index), Body: r.events[index], LastId: r.head.Last.Id, Sig: r.head.Sig}
	if index > 0 {
		e.PrevId = r.levels[0][index-1]
	}
	for _, level := range r.levels {
		for i, node := range level {
			if i/8 == index/8 && i != index {
				e.Path = append(e.Path, node)
			}
		}
		index /= 8
	}
	return edited(e, edits...)
}

func eventVectors() []vector {
	one, ten := newRun(alice, payloads("hello")), newRun(alice, blanks(10))
	second := newRun(alice, payloads("a", "b"), after(one), func(h *pb.RunHeader) { h.Deps = []*pb.Ref{newRun(bob, blanks(1)).head.Last} })
	changed := func(index int, edit func(*pb.Event)) object { return input(ten.event(index, edit)) }
	vectors := []vector{
		valid("a run's only event", input(one.event(0))),
		valid("a first event, with the run's deps", input(second.event(0))),
		valid("a second event", input(second.event(1))),
		later("of a run that needs a later reader", "run.required", input(newRun(alice, blanks(1), func(h *pb.RunHeader) { h.Required = 1 }).event(0))),
		invalid("a changed body", "signature", "bad signature", changed(3, func(e *pb.Event) { e.Body = payloads("x")[0] })),
		invalid("a changed index", "signature", "bad signature", changed(3, func(e *pb.Event) { e.Index = 4 })),
		invalid("a changed path", "signature", "bad signature", changed(3, func(e *pb.Event) { e.Path[0], e.Path[1] = e.Path[1], e.Path[0] })),
		invalid("a changed last_id", "signature", "bad signature", changed(3, func(e *pb.Event) { e.LastId = flipped(e.LastId) })),
		invalid("an index beyond the run", "event.index", "index", changed(9, func(e *pb.Event) { e.Index = 10 })),
		invalid("a first event with a prev_id", "event.index", "index", changed(0, func(e *pb.Event) { e.PrevId = hash([]byte{2}, e.Header) })),
		invalid("a later event with none", "event.index", "index", changed(1, func(e *pb.Event) { e.PrevId = nil })),
		invalid("a hash too few", "event.path", "path", changed(3, func(e *pb.Event) { e.Path = e.Path[1:] })),
		invalid("a hash too many", "event.path", "path", changed(3, func(e *pb.Event) { e.Path = append(e.Path, e.LastId) })),
		invalid("a message of Local scope", "message.scope", "Local", input(newRun(alice, [][]byte{varintField(6, 1)}).event(0))),
	}
	for _, at := range [][2]int{{0, 8}, {7, 8}, {3, 9}, {8, 9}, {9, 10}, {63, 65}, {64, 65}, {72, 73}, {512, 513}, {2500, 4096}} {
		vectors = append(vectors, valid(fmt.Sprintf("index %d of %d", at[0], at[1]), input(newRun(alice, blanks(at[1])).event(at[0]))))
	}
	return vectors
}

func judgeEvent(in object) (object, error) {
	e, err := messages.ParseEvent(in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	return object{"topic": topicOut(e.Topic), "head": headOut(e.Sig.Head), "event": eventOut(e)}, nil
}

func headVectors() []vector {
	head := func(topic []byte, edits ...func(*pb.Head)) object {
		return object{"topic": packed(topic), "bytes": packed(edited(newRun(alice, blanks(3)).head, edits...))}
	}
	return []vector{
		valid("a run's head", head(chat)),
		invalid("under another topic", "signature", "bad signature", head(owned)),
		invalid("under the same key as an owned topic", "signature", "bad signature", head(join([]byte{1}, chatKey.public))),
		invalid("a higher seq", "signature", "bad signature", head(chat, func(h *pb.Head) { h.Last.Seq++ })),
		invalid("a later time", "signature", "bad signature", head(chat, func(h *pb.Head) { h.Last.Time++ })),
		invalid("another root", "signature", "bad signature", head(chat, func(h *pb.Head) { h.Root = flipped(h.Root) })),
		invalid("a short signature", "encoding.sizes", "64", head(chat, func(h *pb.Head) { h.Sig = h.Sig[:63] })),
	}
}

// judgeHead reads a head as that of a mark, since none travels alone.
func judgeHead(in object) (object, error) {
	var head pb.Head
	d := wire.Decoder{Err: pb.Unmarshal(in.bytes("bytes"), &head)}
	mark := d.Mark(&pb.Mark{Seq: 1, Head: &head})
	if d.Err != nil {
		return nil, d.Err
	}
	if err := mark.Head.Verify(must(identity.TopicFromBytes(in.bytes("topic")))); err != nil {
		return nil, err
	}
	return object{"head": headOut(mark.Head)}, nil
}

func fork(head, other run) []byte { return pb.Marshal(&pb.Fork{Head: head.head, Run: other.bytes()}) }

func forkVectors() []vector {
	left, right := newRun(alice, payloads("a", "left")), newRun(alice, payloads("a", "right", "c"))
	other := newRun(alice, payloads("a", "b"))
	follows := func(edits ...headerEdit) run { return newRun(alice, blanks(1), edits...) }
	return []vector{
		valid("a run that holds another event", input(fork(left, right))),
		valid("a run that follows another event", input(fork(left, follows(after(other))))),
		invalid("a head from another topic", "signature", "bad signature", input(fork(newRun(alice, blanks(2), onOwned), right))),
		invalid("two publishers", "fork.overlap", "agree", input(fork(newRun(bob, blanks(2)), right))),
		invalid("a head beyond the run", "fork.overlap", "agree", input(fork(right, left))),
		invalid("a head before the run", "fork.overlap", "agree", input(fork(left, follows(after(right))))),
		invalid("a run and its own head", "fork.conflict", "agree", input(fork(left, left))),
		invalid("a run that follows the head", "fork.conflict", "agree", input(fork(left, follows(after(left))))),
		invalid("a run that follows a gap", "fork.conflict", "agree", input(fork(left, follows(func(h *pb.RunHeader) { h.First = 3 })))),
	}
}

func judgeFork(in object) (object, error) {
	f, err := messages.ParseFork(in.bytes("bytes"))
	if err != nil {
		return nil, err
	}
	return object{"head": headOut(f.Head), "other": hex32(f.Other())}, nil
}
