package env

import "container/heap"

// Timer is one of Timers. The zero value is not set.
type Timer struct {
	Fire func()

	at int64
	// place is one more than its index in the heap.
	place int
}

// Timers is many timers, at no cost for those that are not due.
type Timers struct{ heap timerHeap }

// Set has a timer fire at a time, unless it is set for an earlier one. The caller must also tell Env.Due.
func (ts *Timers) Set(t *Timer, at int64) {
	switch {
	case at == Never:
	case t.place == 0:
		t.at = at
		heap.Push(&ts.heap, t)
	case at < t.at:
		t.at = at
		heap.Fix(&ts.heap, t.place-1)
	}
}

// Stop undoes Set.
func (ts *Timers) Stop(t *Timer) {
	if t.place > 0 {
		heap.Remove(&ts.heap, t.place-1)
	}
}

// Tick fires those that are due.
func (ts *Timers) Tick(e *Env) {
	for len(ts.heap) > 0 && e.Due(ts.heap[0].at) {
		heap.Pop(&ts.heap).(*Timer).Fire()
	}
}

type timerHeap []*Timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	*h = append(*h, x.(*Timer))
	x.(*Timer).place = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.place = nil, (*h)[:last], 0
	return t
}
