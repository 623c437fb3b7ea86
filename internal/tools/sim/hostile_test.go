package sim

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

func TestACarrierThatDripsJunkDoesNotHoldOffAnHonestHolder(t *testing.T) {
	s := skipped(t, "a-b b-c")
	c, b := s.named["c"], s.named["b"]
	var drip func(path []identity.Node, id uint64, offset int)
	drip = func(path []identity.Node, id uint64, offset int) {
		c.do(func() {
			c.receive(b.id, &wire.Routed{Path: path, Body: &wire.Page{
				Topic: chat.id, ID: id, Offset: uint64(offset), More: true,
				Fragment: &wire.Fragment{Key: wire.PartKey{1}, Size: messages.MaxRunBytes, Offset: offset, Data: []byte{0}},
			}})
		})
		s.after(second, func() { drip(path, id, offset+1) })
	}
	started := false
	s.links["b-c"].filter = func(_ *node, frame wire.Frame) wire.Frame {
		if routed, ok := frame.(*wire.Routed); ok && routed.Path[0] == b.id {
			if page, ok := routed.Body.(*wire.Page); ok { // b's own answers; it relays a's faithfully
				if !started {
					started = true
					s.after(0, func() { drip(routed.Path, page.ID, 0) })
				}
				return nil
			}
		}
		return frame
	}
	in := s.subscribe("c", fromStart)
	s.run(time.Hour)
	if len(in.got) < 3 {
		t.Fatalf("after an hour, with a in reach, c has %v", in.got)
	}
}

func TestEmptySlicesDoNotSwitchOffSurveys(t *testing.T) {
	for _, slicing := range []bool{false, true} {
		t.Run(fmt.Sprint("slices ", slicing), func(t *testing.T) {
			s := tale(t, "a-b b-c", nil)
			in, b, c := s.subscribe("c", fromStart), s.named["b"], s.named["c"]
			s.say("a", "1")
			in.expect("1")
			s.links["b-c"].filter = func(_ *node, frame wire.Frame) wire.Frame {
				switch frame.(type) {
				case *wire.Entry, *wire.Heads:
					return nil
				}
				return frame
			}
			var tick func()
			tick = func() { // what mux.Reader makes of a slice with no data
				c.do(func() { c.receive(b.id, &wire.Arriving{Topic: chat.id, Size: 1}) })
				s.after(2*second, tick)
			}
			if slicing {
				tick()
			}
			s.say("a", "2")
			s.until(time.Hour, "c gets 2", func() bool { return len(in.got) > 0 })
		})
	}
}

func heapMiB() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc >> 20)
}

func TestTransfersHoldAtMost64MiB(t *testing.T) {
	s := tale(t, "a-b", nil)
	s.say("a", string(make([]byte, 50_000)))
	a, b := s.named["a"], s.named["b"]
	ranges := []wire.Range{{Publisher: a.cfg.Key.Engine(), Until: 1}}
	for i := 1; i < messages.MaxPublishers; i++ {
		ranges = append(ranges, wire.Range{Publisher: identity.Engine{byte(i), byte(i >> 8)}, Until: 1})
	}
	before := heapMiB()
	for id := range uint64(128) {
		a.do(func() {
			a.receive(b.id, &wire.Routed{Path: []identity.Node{b.id, a.id}, Body: &wire.Fetch{Topic: chat.id, ID: id + 1, Transfer: true, Ranges: ranges}})
		})
	}
	s.run(second)
	if grew := heapMiB() - before; grew > 80 {
		t.Fatalf("128 of the 1,024 transfers hold %d MiB", grew)
	}
	runtime.KeepAlive(s)
}

func TestHalfReceivedRunsHoldAtMost48MiB(t *testing.T) {
	s := tale(t, "a-b", nil)
	a, b := s.named["a"], s.named["b"]
	var topics []topic
	for i := range 12 {
		topics = append(topics, named(fmt.Sprint("t", i)))
		must(t, s.publish("a", topics[i], "1"))
		s.open("b", engine.CursorOptions{Topic: topics[i].id, Start: fromStart})
	}
	s.run(5 * second)
	before, e := heapMiB(), b.ends[a]
	for _, topic := range topics { // one bundle, replaced again and again, as the spec allows
		slice := wire.Encode(&wire.Slice{Bundle: 1 << 40, Size: wire.MaxFrame, Topic: topic.id, Data: make([]byte, 16<<20)}, a.cfg.Key)
		e.other.deliver(slices.Concat(slice.Head, slice.Body))
	}
	s.run(120 * second)
	if grew := heapMiB() - before; grew > 48+32 {
		t.Fatalf("%d MiB are held two minutes later, for 12 topics", grew)
	}
	runtime.KeepAlive(s)
}
