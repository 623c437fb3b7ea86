package sim

import (
	"testing"
	"time"
)

func slowPath(t *testing.T) (*world, *path) {
	w := newWorld(t, 1)
	return w, &path{w: w, medium: &medium{rate: 32 * kbit, delay: second, queue: 2000}}
}

func TestAWriterThatWaitsForRoomFillsAPath(t *testing.T) {
	w, p := slowPath(t)
	sent, arrived := 0, 0
	p.onRoom = func() {
		for ; p.hasRoom(); sent++ {
			place := sent
			p.send(1000, func() { equal(t, "the next to arrive", place, arrived); arrived++ })
		}
	}
	p.onRoom()
	w.run(101*second + 200*ms)
	equal(t, "kilobytes across", arrived, 400)
	if sent > arrived+7 {
		t.Fatalf("the path holds %d kB", sent-arrived)
	}
}

func TestAResetLosesWhatIsPartSent(t *testing.T) {
	w, p := slowPath(t)
	arrived, parts := 0, 0
	p.onPart = func() { parts++ }
	p.send(400, func() { arrived++ })
	p.send(8000, func() { arrived++ })
	w.run(2 * second)
	p.reset()
	w.run(time.Minute)
	equal(t, "sends that arrived", arrived, 1)
	equal(t, "part of the second came", parts > 0, true)
}

func TestAStalledPathDoesNotMakeUpForLostTime(t *testing.T) {
	w, p := slowPath(t)
	arrived := false
	p.send(40_000, func() { arrived = true })
	w.run(5 * second)
	p.stalled = true
	w.run(time.Minute)
	p.stalled = false
	p.resume()
	took := w.until(time.Minute, "it arrives", func() bool { return arrived })
	equal(t, "the time for the other half", took.Round(second), 6*second)
}
