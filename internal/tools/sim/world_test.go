package sim

import (
	"container/heap"
	"encoding/binary"
	"fmt"
	"hash"
	"hash/fnv"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
)

const (
	ms     = time.Millisecond
	second = time.Second
	epoch  = int64(1_800_000_000 * time.Second)
)

// world is the clock, and everything that is going to happen.
type world struct {
	t       testing.TB
	random  *rand.Rand
	now     int64
	agenda  agenda
	planned int
	nodes   []*node
	byID    map[identity.Node]*node
	cables  []*cable
	// verify has each frame decoded and its signatures checked, which is slower than finding it in sent.
	verify bool
	sent   map[uint64]wire.Frame
	// loss is the chance that a run or a routed frame vanishes. Gossip is always lossy.
	loss    float64
	verbose bool
	// trace sums up all that was sent, and when.
	trace hash.Hash64
}

func newWorld(t testing.TB, seed uint64) *world {
	return &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: epoch, byID: map[identity.Node]*node{}, trace: fnv.New64a(), verify: true, sent: map[uint64]wire.Frame{}}
}

type happening struct {
	at    int64
	order int
	do    func()
}

type agenda []happening

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(happening)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func (w *world) after(d time.Duration, do func()) { w.at(w.now+int64(d), do) }

func (w *world) at(when int64, do func()) {
	w.planned++
	heap.Push(&w.agenda, happening{max(when, w.now), w.planned, do})
}

func (w *world) run(d time.Duration) {
	end := w.now + int64(d)
	for len(w.agenda) > 0 && w.agenda[0].at <= end {
		next := heap.Pop(&w.agenda).(happening)
		w.now = max(next.at, w.now+1)
		next.do()
	}
	w.now = max(w.now, end)
}

// until runs the world until done, and returns how long that took. It fails the test at limit.
func (w *world) until(limit time.Duration, what string, done func() bool) time.Duration {
	w.t.Helper()
	start := w.now
	for !done() {
		if w.now-start > int64(limit) {
			w.t.Fatalf("not within %v: %s", limit, what)
		}
		w.run(max(limit/500, ms))
	}
	return time.Duration(w.now - start)
}

func (w *world) between(low, high time.Duration) time.Duration {
	return low + time.Duration(w.random.Int64N(int64(high-low)+1))
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func (w *world) seed() (seed [32]byte) {
	for i := range 4 {
		binary.BigEndian.PutUint64(seed[8*i:], w.random.Uint64())
	}
	return seed
}

func (w *world) tell(format string, args ...any) {
	if w.verbose {
		w.t.Logf("%9.4f %s", time.Duration(w.now-epoch).Seconds(), fmt.Sprintf(format, args...))
	}
}
