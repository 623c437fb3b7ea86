package pace

import (
	"fmt"
	"testing"
	"time"
)

// path is a bottleneck with an endless queue, and a sender that always has more.
type path struct {
	window    *Window
	rate      int64 // bytes a second
	trip      int64
	now, free int64
	sent      uint64
	landings  []landing
}

type landing struct {
	total uint64
	at    int64
}

func newPath(bits int64, trip time.Duration) *path {
	limits := Limits{Queue: int64(100 * time.Millisecond), Spare: 4 << 10, Epoch: 10 * second, First: 16 << 10, Most: 16 << 20}
	return &path{window: NewWindow(limits), rate: bits / 8, trip: int64(trip), now: 1000 * second}
}

// run returns the share of the path that was used, and the mean time that a send queued.
func (p *path) run(d time.Duration) (share float64, queue time.Duration) {
	const skew = 12345 * second
	var bytes, sends, queued int64
	for end := p.now + int64(d); p.now < end; {
		for p.window.Open() {
			size := max(p.window.Carries(second/40), 2<<10)
			p.window.Sent(size, p.now)
			sends, queued = sends+1, queued+max(p.free-p.now, 0)
			p.sent, p.free = p.sent+uint64(size), max(p.free, p.now)+int64(size)*second/p.rate
			p.landings = append(p.landings, landing{p.sent, p.free + p.trip/2})
		}
		next := p.landings[0]
		bytes += int64(next.total - p.window.acked)
		p.now, p.landings = max(p.now, next.at+p.trip/2), p.landings[1:]
		p.window.Acked(next.total, next.at+skew, p.now)
	}
	return float64(bytes) / float64(p.rate) / d.Seconds(), time.Duration(queued / sends)
}

func (p *path) require(t *testing.T, d time.Duration) {
	t.Helper()
	share, queue := p.run(d)
	// The queue that is aimed at, and three sends.
	limit := time.Duration(max(second/10, p.trip/8)*5/4 + 3*max(second/40, (2<<10)*second/p.rate))
	if share < 0.95 || queue > limit {
		t.Fatalf("%.0f%% of the path was used, with a queue of %v; want 95%% and at most %v", 100*share, queue, limit)
	}
}

func TestAPathIsFilledAndItsQueueStaysShortForHours(t *testing.T) {
	for _, bits := range []int64{32e3, 256e3, 2e6, 100e6} {
		for _, trip := range []time.Duration{time.Millisecond, 100 * time.Millisecond, 600 * time.Millisecond} {
			t.Run(fmt.Sprint(bits, " ", trip), func(t *testing.T) {
				p := newPath(bits, trip)
				p.run(10 * time.Second)
				p.require(t, time.Minute)
				p.run(2 * time.Hour)
				p.require(t, time.Minute)
			})
		}
	}
}

func TestTheWindowFollowsAPathThatChanges(t *testing.T) {
	for name, change := range map[string]func(*path){
		"slower":  func(p *path) { p.rate /= 20 },
		"faster":  func(p *path) { p.rate *= 20 },
		"longer":  func(p *path) { p.trip *= 10 },
		"shorter": func(p *path) { p.trip /= 10 },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPath(4e6, 80*time.Millisecond)
			p.run(time.Minute)
			change(p)
			p.run(45 * time.Second)
			p.require(t, time.Minute)
		})
	}
}

func TestAFalseAcknowledgementOpensNothing(t *testing.T) {
	w := NewWindow(Limits{First: 1000, Most: 1 << 20})
	w.Sent(1000, 1)
	w.Acked(1001, 2, 3)
	if w.Open() {
		t.Fatal("more was acknowledged than was sent, and the window opened")
	}
}
