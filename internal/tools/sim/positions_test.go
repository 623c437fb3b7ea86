package sim

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/hearsay/hearsay/engine"
	"github.com/hearsay/hearsay/internal/protocol"
	"github.com/hearsay/hearsay/messages"
)

// Durable readers and saved positions, through gaps, fills, retention and crashes.
func TestDurablesAndPositionsAroundFills(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { aroundFills(t, seed) })
	}
}

func aroundFills(t *testing.T, seed uint64) {
	s := &story{world: newWorld(t, seed+1), named: map[string]*node{}, links: map[string]*cable{}}
	s.verify = false
	w := s.world
	cfg := protocol.Config{GapAfter: pick(w, []time.Duration{second, 8 * second}), CacheBytes: pick(w, []int64{1, 0}), SkipBytes: 1,
		Retention: engine.Retention{Events: pick(w, []uint64{0, 6, 15, 40})}}
	small, middling := keeping(2), keeping(12)
	small.SkipBytes, small.GapAfter = 1, second
	a, r, m, b := w.add("a", true, protocol.Config{SkipBytes: 1}).start(), w.add("r", true, small).start(), w.add("m", true, middling).start(), w.add("b", true, cfg).start()
	s.named = map[string]*node{"a": a, "r": r, "m": m, "b": b}
	cables := []*cable{w.connect(a, r), w.connect(r, b), w.connect(m, r), w.connect(a, m)}
	s.run(second)
	s.subscribe("r", fromStart)
	s.subscribe("m", fromStart)
	last := 0
	say := func() {
		count := 1 + w.random.IntN(5)
		s.say("a", numbered(last+1, last+count)...)
		last += count
	}
	if w.chance(0.5) { // a shallow floor
		for range 5 {
			say()
		}
		s.run(20 * second)
		s.subscribe("b", fromNow)
		say()
		s.run(second)
	}
	type reader struct {
		durable     string
		cursor      *protocol.Cursor
		saved       messages.Position
		savedSeq    uint64 // what was saved or acknowledged
		next        uint64 // 0 if a crash may have taken acknowledgements back
		unacked     []engine.Item
		unackedSeqs []uint64
		trail       []string
	}
	readers := []*reader{{durable: "x"}, {durable: "y"}, {}, {}, {}}
	read := func(x *reader) {
		if x.cursor == nil {
			options := engine.CursorOptions{Topic: chat.id, Durable: x.durable, Start: fromStart}
			if !x.saved.IsZero() {
				options.Start = messages.Start{After: x.saved}
			}
			b.do(func() {
				var err error
				x.cursor, err = b.open(options)
				if err != nil {
					t.Fatalf("%v after %v", err, x.trail)
				}
				must(t, b.core.Follow(chat.id, true))
			})
			x.next, x.unacked, x.unackedSeqs, x.trail = x.savedSeq+1, nil, nil, append(x.trail, fmt.Sprint("open@", x.savedSeq))
		}
		var items []engine.Item
		b.do(func() {
			var err error
			items, _, err = b.readFrom(x.cursor, pick(w, []int{1, 1, 2000}))
			must(t, err)
		})
		for _, item := range items {
			var first, end uint64
			switch {
			case item.Gap != nil && item.Gap.Publisher.IsZero():
				first, end = x.next, x.next+item.Gap.Count-1
			case item.Gap != nil:
				first, end = item.Gap.First, item.Gap.Last
			default:
				first, _ = strconv.ParseUint(string(item.Run.Payload(item.From)), 10, 64)
				end = first + uint64(item.To-item.From) - 1
			}
			x.trail = append(x.trail, fmt.Sprintf("%d-%d/%v", first, end, item.Gap != nil))
			if first != x.next {
				t.Fatalf("reader %q wants %d: %v", x.durable, x.next, x.trail)
			}
			x.next = end + 1
			x.unacked, x.unackedSeqs = append(x.unacked, item), append(x.unackedSeqs, end)
		}
	}
	for range 250 {
		x := pick(w, readers)
		switch roll := w.random.IntN(100); {
		case roll < 15:
			say()
		case roll < 35:
			if c := pick(w, cables); c.cut {
				c.heal()
			} else {
				c.sever()
			}
		case roll < 70:
			read(x)
		case roll < 88:
			for count := w.random.IntN(len(x.unacked) + 1); count > 0 && x.cursor != nil; count-- {
				item, seq := x.unacked[0], x.unackedSeqs[0]
				x.unacked, x.unackedSeqs = x.unacked[1:], x.unackedSeqs[1:]
				if x.durable != "" {
					b.do(func() { x.cursor.Ack(item) })
				}
				if !item.At.IsZero() {
					x.savedSeq = seq
					if x.durable == "" {
						x.saved = item.At
					}
				} else if x.durable != "" {
					count++ // a list of gaps is acknowledged whole
				}
				if len(x.unacked) == 0 {
					break
				}
			}
			s.run(50 * ms)
		case roll < 95:
			if x.cursor != nil {
				b.do(x.cursor.Close)
				x.cursor = nil
				if x.durable == "" && w.chance(0.3) {
					x.saved, x.savedSeq = messages.Position{}, 0
				}
			}
		default:
			b.crash()
			b.start()
			for _, x := range readers {
				x.cursor = nil
			}
		}
		s.run(pick(w, []time.Duration{0, ms, 10 * ms, second, 4 * second}))
	}
	for _, c := range cables {
		c.heal()
	}
	s.run(20 * second)
	for _, x := range readers {
		for tries := 0; x.cursor == nil || x.next <= uint64(last); tries++ {
			read(x)
			if tries > 1000 {
				t.Fatalf("reader %q is stuck before %d of %d: %v", x.durable, x.next, last, x.trail)
			}
			s.run(100 * ms)
		}
	}
}
