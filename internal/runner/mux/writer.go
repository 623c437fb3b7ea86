package mux

import (
	"bufio"
	"io"
	"slices"
	"sync"

	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	// A turn is turnTime of the link, within these bounds. It is also the most that is written
	// at once, since the peer hears nothing of a write until it can decrypt the whole.
	turnTime = 25 * millisecond
	minTurn  = 2 << 10
	maxTurn  = 256 << 10
	// A lane is given batchTurns at a time, so that small frames can be compressed together.
	batchTurns = 4
	// minSlice keeps the end of a turn from being spent on a slice that is mostly framing.
	minSlice = 512
)

// Writer sends the frames of one link. Only one goroutine may use it.
type Writer struct {
	out io.Writer
	// buffer is borrowed from the first write until the flush, so an idle link has none.
	buffer *bufio.Writer
	encode func(wire.Frame) wire.Encoded
	clock  func() int64
	flow   *flow
	shared *Shared
	// paced says that the link is of version 2.
	paced bool

	queue     queue
	allowance allowance
	bundles   bundles
	pace      linkPace
}

// linkPace is what the Writer last learnt from the window.
type linkPace struct {
	rate, roundTrip, leastTrip int64
	// turn is in bytes, and so is whole, the largest frame that is not sliced.
	turn, whole int
}

// Hello sends the stream's first frame.
func (w *Writer) Hello(hello *wire.Hello) error {
	w.write(w.encode(hello))
	return w.flush()
}

// Start takes the peer's Hello. It comes before any frame is added.
func (w *Writer) Start(hello *wire.Hello) {
	w.paced, w.bundles.kept = hello.Version >= 2, map[wire.PartKey]wire.Part{}
	for _, part := range hello.Parts {
		w.bundles.kept[part.Key] = part
	}
	w.consultWindow()
}

// Add puts a frame at the end of its lane.
func (w *Writer) Add(frame wire.Frame) {
	arriving, ok := frame.(*wire.Arriving)
	if !ok {
		w.queue.add(frame, w.pace.turn)
		return
	}
	if !w.paced || w.Holds(wire.TopicLane(arriving.Topic)) { // its own run may be waiting there
		return
	}
	if b := w.bundles.preview(arriving, w.clock()); b != nil {
		b.usedAt = w.clock()
		w.queue.add(frame, w.pace.turn).preview = b
	}
}

// Holds reports whether frames wait in a lane.
func (w *Writer) Holds(id wire.Lane) bool {
	l := w.queue.lanes[id]
	return l != nil && len(l.frames) > 0
}

// Weight returns that of the runs that wait, and that of the other frames.
func (w *Writer) Weight() (runs, others int) { return w.queue.runs, w.queue.others }

// Batch returns about how many bytes an empty lane should be given.
func (w *Writer) Batch() int { return min(batchTurns*w.pace.turn, maxTurn) }

// RoundTrip returns how long the peer has lately taken to acknowledge, or 0 if it has yet to.
func (w *Writer) RoundTrip() int64 { return w.pace.roundTrip }

// Reassure has the next Send acknowledge even if nothing new has been read, so that a
// neighbour whose frame is long on its way does not think this node gone. Any goroutine may call it.
func (w *Writer) Reassure() {
	w.flow.mu.Lock()
	defer w.flow.mu.Unlock()
	w.flow.repeat = true
}

// consultWindow reports whether frames may be sent.
func (w *Writer) consultWindow() (open bool) {
	if !w.paced {
		w.pace = linkPace{turn: maxTurn}
		return true
	}
	w.flow.mu.Lock()
	defer w.flow.mu.Unlock()
	window := w.flow.window
	w.pace = linkPace{
		rate: window.Rate(), roundTrip: window.RoundTrip(), leastTrip: window.LeastTrip(),
		turn: min(max(window.Carries(turnTime), minTurn), maxTurn), whole: max(window.Carries(2*turnTime), minTurn),
	}
	w.flow.blocked = !window.Open() && w.queue.runs+w.queue.others > 0
	return window.Open()
}

// Send writes the acknowledgement that is owed and one turn of frames, as far as the
// window allows, and reports whether it wrote a frame. If it did not, it has nothing
// to do until a frame is added or the Reader says so.
func (w *Writer) Send() (wrote bool, err error) {
	now := w.clock()
	if ack := w.flow.takeAck(now); ack != nil && w.paced {
		w.write(w.encode(ack))
	}
	if !w.consultWindow() {
		return false, w.flush()
	}
	var turn []wire.Encoded
	size := 0
	for passed := 0; size < w.pace.turn && passed <= len(w.queue.lanes); {
		l := w.queue.next(w.pace.turn)
		if l == nil {
			break
		}
		if l.bundle == nil && !w.pack(l, now) {
			l.credit, passed = 0, passed+1
			continue
		}
		if l.bundle == nil && size > 0 && size+l.frames[0].encoded.Len() > w.pace.turn+minSlice {
			break
		}
		piece := w.takePiece(l, min(l.credit, w.pace.turn-size))
		turn, size, l.credit = append(turn, piece), size+piece.Len(), l.credit-piece.Len()
	}
	if w.paced && size > 0 { // before the write, whose acknowledgement may come before it returns
		w.flow.mu.Lock()
		w.flow.window.Sent(size, w.clock())
		w.flow.mu.Unlock()
	}
	for _, piece := range turn {
		w.write(piece)
	}
	return size > 0, w.flush() // which also reports an error from an earlier write
}

var writeBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferSize) }}

func (w *Writer) write(e wire.Encoded) {
	if w.buffer == nil {
		w.buffer = writeBuffers.Get().(*bufio.Writer)
		w.buffer.Reset(w.out)
	}
	_, _ = w.buffer.Write(e.Head)
	_, _ = w.buffer.Write(e.Body)
}

func (w *Writer) flush() error {
	if w.buffer == nil {
		return nil
	}
	err := w.buffer.Flush()
	w.buffer.Reset(nil)
	writeBuffers.Put(w.buffer)
	w.buffer = nil
	return err
}

// takePiece returns a lane's first frame, or a slice of about size bytes of its bundle.
func (w *Writer) takePiece(l *lane, size int) wire.Encoded {
	b := l.bundle
	if b == nil {
		defer w.queue.remove(l, 1)
		return l.frames[0].encoded
	}
	piece := w.encode(b.slice(max(size, minSlice)))
	if b.sent == len(b.body) {
		w.queue.remove(l, b.frames)
		w.bundles.finish(b)
		l.bundle = nil
	}
	return piece
}

// pack makes a lane's first frames into a bundle if they are to be compressed or sliced.
// It reports false if the first is too large to go whole and must wait for other bundles to end.
func (w *Writer) pack(l *lane, now int64) bool {
	first := l.frames[0]
	if first.preview != nil {
		l.bundle = first.preview
		return true
	}
	size := w.encoded(first).Len()
	if !w.paced {
		return true
	}
	previewed := size > minTurn && isRun(first) && w.bundles.previewOf(l.id.Topic) >= 0
	whole := size <= w.pace.whole
	if !w.bundles.hasRoom(max(size, w.Batch())) {
		return whole
	}
	frames, content, deflated := l.frames[:1], first.encoded, false
	if !first.plain && hasPayload(first) {
		batch := frames
		if !previewed {
			batch = w.batchOf(l)
		}
		if packed, ok := w.compress(batch, now); ok {
			frames, content, deflated = batch, packed, true
		}
	}
	if whole && !deflated && !previewed {
		return true
	}
	b := w.bundles.open(len(frames), content, deflated)
	sliced := len(b.body) > w.pace.turn
	if len(frames) == 1 && (previewed || sliced && !whole) {
		w.shared.resumed.Add(uint64(w.bundles.name(b)))
	}
	if sliced && slices.ContainsFunc(frames, isRun) {
		b.opening.Topic = l.id.Topic
	}
	l.bundle = b
	return true
}

// join returns frames as one head and one body. A lone frame keeps its own, which for a run can be resumed.
func join(frames []*waiting) wire.Encoded {
	if len(frames) == 1 {
		return frames[0].encoded
	}
	var pieces [][]byte
	for _, w := range frames {
		pieces = append(pieces, w.encoded.Head, w.encoded.Body)
	}
	return wire.Encoded{Body: slices.Concat(pieces...)}
}

func isRun(w *waiting) bool {
	_, ok := w.frame.(*wire.Entry)
	return ok
}

// hasPayload tells the frames that may compress from those that are all keys and hashes.
func hasPayload(w *waiting) bool {
	_, routed := w.frame.(*wire.Routed)
	return routed || isRun(w)
}

func (w *Writer) encoded(f *waiting) wire.Encoded {
	if f.encoded.Head == nil {
		f.encoded = w.encode(f.frame)
	}
	return f.encoded
}

// batchOf returns a lane's first frame, and those after it that fit in a batch with it.
func (w *Writer) batchOf(l *lane) []*waiting {
	count, weight := 1, l.frames[0].weight
	for ; count < len(l.frames) && l.frames[count].preview == nil && weight+l.frames[count].weight <= w.Batch(); count++ {
		weight += l.frames[count].weight
		w.encoded(l.frames[count])
	}
	return l.frames[:count]
}

// compress returns frames with their body deflated, if that pays.
func (w *Writer) compress(frames []*waiting, now int64) (wire.Encoded, bool) {
	size := 0
	for _, f := range frames {
		f.plain, size = true, size+f.encoded.Len()
	}
	if size < minDeflate || !w.allowance.take(size, w.pace, now) {
		return wire.Encoded{}, false
	}
	content := join(frames)
	if !looksCompressible(content.Body) {
		return wire.Encoded{}, false
	}
	packed := deflate(content.Body)
	if packed == nil || len(packed) > size/2 {
		w.allowance.chargePoorResult(size)
	}
	if packed == nil {
		return wire.Encoded{}, false
	}
	w.shared.compressed.Add(uint64(len(content.Body) - len(packed)))
	return wire.Encoded{Head: content.Head, Body: packed}, true
}
