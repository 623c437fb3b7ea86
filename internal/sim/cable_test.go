package sim

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

// cable joins two nodes. While it is whole and both are up, it carries a stream.
type cable struct {
	w    *world
	a, b *node
	medium
	cut  bool
	ends [2]*end
	// filter, unless nil, stands between the ends and may drop or replace a frame.
	filter func(from *node, frame wire.Frame) wire.Frame
}

// end is one node's side of a stream.
type end struct {
	c      *cable
	node   *node
	other  *end
	open   bool
	out    *path // toward other
	wanted bool
	runs   int

	buffer bytes.Buffer
	writer *wire.Writer
	reader *wire.Reader
}

func (w *world) connect(a, b *node) *cable {
	c := &cable{w: w, a: a, b: b, medium: medium{delay: w.between(ms/10, 5*ms)}}
	w.cables, a.cables, b.cables = append(w.cables, c), append(a.cables, c), append(b.cables, c)
	c.dial()
	return c
}

func (c *cable) String() string { return c.a.name + "-" + c.b.name }

func (c *cable) dial() {
	c.w.after(c.delay+c.w.between(0, 20*ms), func() {
		if c.cut || c.stalled || c.a.core == nil || c.b.core == nil || c.ends[0] != nil && (c.ends[0].open || c.ends[1].open) {
			return
		}
		x, y := &end{c: c, node: c.a, open: true}, &end{c: c, node: c.b, open: true}
		x.other, y.other, c.ends = y, x, [2]*end{x, y}
		for _, e := range c.ends {
			e.node.ends[e.other.node] = e
			e.out = &path{w: c.w, medium: &c.medium, onRoom: e.pump, onPart: e.other.hear}
			if c.w.encode {
				e.shakeHands()
			}
		}
		for _, e := range c.ends {
			e.node.do(func() { must(c.w.t, e.node.core.LinkUp(e.other.node.id, e.other.node.cfg.Key.Engine())) })
		}
	})
}

func (e *end) shakeHands() {
	to := e.other.node
	e.writer = wire.NewWriter(&e.buffer, e.node.cfg.Key)
	e.reader = wire.NewReader(&e.buffer, to.id, e.node.id, func(wire.Advert) bool { return true })
	must(e.c.w.t, e.writer.Hello(messages.NewEngineAdvert(e.node.cfg.Key, e.node.id, time.Unix(0, e.c.w.now))))
	_, err := e.reader.Hello()
	must(e.c.w.t, err)
}

// reset breaks the stream. What was in flight is lost, and each end finds out in its own time.
func (c *cable) reset() {
	for _, e := range c.ends {
		if e == nil {
			continue
		}
		if e.out.reset(); e.open {
			c.w.after(c.w.between(0, 50*ms), e.close)
		}
	}
}

func (e *end) close() {
	if e.open {
		e.open = false
		delete(e.node.ends, e.other.node)
		e.node.do(func() { e.node.core.LinkDown(e.other.node.id) })
	}
	e.c.dial()
}

func (c *cable) sever() {
	c.cut = true
	c.reset()
}

func (c *cable) heal() {
	stalled := c.stalled
	c.cut, c.stalled = false, false
	for _, e := range c.ends {
		if e != nil && stalled {
			e.out.resume()
		}
	}
	c.dial()
}

func (e *end) pump() {
	for e.open && e.wanted && e.out.hasRoom() {
		var frames []wire.Frame
		e.wanted = false
		e.node.do(func() { frames = e.node.core.Next(e.other.node.id) })
		for _, frame := range frames {
			e.wanted = true
			e.out.send(wire.Weight(frame), func() { e.deliver(frame) })
		}
	}
}

// hear tells the node that part of a frame has come.
func (e *end) hear() {
	if n := e.node; e.open {
		n.do(func() { n.core.Heard(e.other.node.id, n.now()) })
	}
}

func (e *end) deliver(frame wire.Frame) {
	if to := e.other.node; e.other.open {
		to.do(func() {
			if frame = e.carry(frame); frame != nil {
				to.core.Receive(e.node.id, frame)
			}
		})
	}
}

func (e *end) carry(frame wire.Frame) wire.Frame {
	w := e.c.w
	w.trace.Write(binary.AppendVarint(binary.AppendVarint(nil, w.now), int64(wire.Weight(frame))))
	if e.c.filter != nil {
		if frame = e.c.filter(e.node, frame); frame == nil {
			return nil
		}
	}
	switch frame.(type) {
	case *wire.Entry, *wire.Routed:
		if w.chance(w.loss) {
			w.tell("%s loses a %T", e.c, frame)
			return nil
		}
	}
	if _, ok := frame.(*wire.Entry); ok {
		e.runs++
	}
	if w.verbose {
		if text := describe(w, frame); text != "" {
			w.tell("  %s>%s %s", e.node.name, e.other.node.name, text)
		}
	}
	if e.writer == nil {
		return frame
	}
	must(w.t, e.writer.Write(frame))
	frame, err := e.reader.Read()
	must(w.t, err)
	return frame
}

func describe(w *world, frame wire.Frame) string {
	switch f := frame.(type) {
	case *wire.Entry:
		return fmt.Sprintf("run %.13s %d-%d", f.Run.Publisher(), f.Run.First(), f.Run.Last())
	case *wire.Subscribe:
		return fmt.Sprintf("subscribe %.12s mode %d, stuck %v", f.Topic, f.Mode, f.Stuck)
	case *wire.Unsubscribe:
		return fmt.Sprintf("unsubscribe %.12s", f.Topic)
	case *wire.Cut:
		text := fmt.Sprintf("cut %.12s %v, %d forgotten,", f.Topic, f.Cause, f.Forgotten)
		for _, mark := range f.Marks {
			text += fmt.Sprintf(" %.13s %d", mark.Head.Publisher, mark.Seq)
		}
		return text
	case *wire.Routed:
		if page, ok := f.Body.(*wire.Page); ok && page.Cut != nil {
			return "page from " + w.byID[f.Path[0]].name + " with " + describe(w, page.Cut)
		}
		return fmt.Sprintf("%T from %s to %s", f.Body, w.byID[f.Path[0]].name, w.byID[f.Path[len(f.Path)-1]].name)
	}
	return ""
}
