package bench

import (
	"context"
	"slices"
	"strings"
	"testing"
)

func TestRealNodesDeliverEverything(t *testing.T) {
	for name, w := range map[string]Workload{
		"in memory": {Nodes: 4, Events: 2001, Size: 256, Publishers: 3, Topics: 2},
		"durable":   {Nodes: 3, Events: 20, Size: 16, Publishers: 1, Topics: 1, Durable: true, Sync: true, Rate: 1000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, err := Run(t.Context(), Hearsay(), w)
			const mostOfIt = 0.5 // the last writes can be delivered before they are counted
			if err != nil || r.Lost != 0 || r.Delivered != int64(w.Events*(w.Nodes-1)) || r.WirePerPayload < mostOfIt || r.P50 <= 0 || r.P99 < r.P50 || r.Memory < MinMemory || r.EventsPerS <= 0 {
				t.Fatalf("%+v, %v", r, err)
			}
		})
	}
}

// faulty hands each payload straight to node 1, as often as copies says.
type faulty struct {
	deliver func(int, []byte)
	copies  func(number uint32) int
}

func (f faulty) Publish(_ context.Context, _, _ int, payload []byte) error {
	for range f.copies(headerOf(payload).number) {
		f.deliver(1, payload)
	}
	return nil
}
func (faulty) Flush(context.Context, int) error { return nil }
func (faulty) Sent() uint64                     { return 0 }
func (faulty) Close() error                     { return nil }

func TestItNoticesLossAndRepeats(t *testing.T) {
	t.Parallel()
	run := func(fifth int) (Result, error) {
		return Run(t.Context(), Contender{Lossy: true, Start: func(_ context.Context, _ Workload, deliver func(int, []byte)) (System, error) {
			return faulty{deliver, func(number uint32) int { return map[bool]int{true: fifth, false: 1}[number == 5] }}, nil
		}}, Workload{Nodes: 2, Events: 10, Size: 16, Publishers: 1, Topics: 1})
	}
	if r, err := run(0); err != nil || r.Lost != 1 || r.Seconds > lossyPatience.Seconds() {
		t.Errorf("with one dropped: %+v, %v", r, err)
	}
	if _, err := run(2); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("with one repeated: %v", err)
	}
}

func TestSamplesFallOnEveryTopic(t *testing.T) {
	const topics, events = 100, 100 * samplesPerRun // a fixed stride would be the number of topics
	samples, taken := newSampler(events, 0), make([]int, topics)
	for i := range events {
		if samples.take() {
			taken[i%topics]++
		}
	}
	if even := samplesPerRun / topics; slices.Min(taken) < even/2 || slices.Max(taken) > even*2 {
		t.Errorf("samples by topic: %v", taken)
	}
}

func TestEachNodeIsJoinedToItsRingNeighbour(t *testing.T) {
	dials := Workload{Nodes: 16}.Dials()
	for from, to := range dials {
		if next := (from + 1) % 16; len(to) > 5 || slices.Contains(to, from) || slices.Contains(to, next) == slices.Contains(dials[next], from) {
			t.Errorf("node %d dials %v", from, to)
		}
	}
}
