package mux

import (
	"github.com/hearsay/hearsay/internal/wire"
)

// queue holds the frames that wait for a link, and says whose turn it is. As in
// FQ-CoDel, a lane that was idle goes before those with a backlog, for one turn.
type queue struct {
	lanes       map[wire.Lane]*lane
	fresh, busy []*lane
	// runs and others are the weight of the frames that wait.
	runs, others int
}

type lane struct {
	id     wire.Lane
	frames []*waiting
	// bundle, unless nil, is being sliced. It holds the first frames.
	bundle *bundle
	// credit is the bytes left of its turn. A frame that goes whole can leave it in debt.
	credit int
}

type waiting struct {
	frame  wire.Frame
	weight int
	// encoded is filled in when the frame nears the front.
	encoded wire.Encoded
	// plain says that compressing it was tried, and did not pay.
	plain bool
	// preview carries it, if it is a *wire.Arriving.
	preview *bundle
}

func (q *queue) add(frame wire.Frame, turn int) *waiting {
	id := wire.LaneOf(frame)
	l := q.lanes[id]
	if l == nil {
		l = &lane{id: id, credit: turn}
		q.lanes[id], q.fresh = l, append(q.fresh, l)
	}
	w := &waiting{frame: frame, weight: wire.Weight(frame)}
	l.frames = append(l.frames, w)
	*q.tally(w) += w.weight
	return w
}

func (q *queue) tally(w *waiting) *int {
	if _, ok := w.frame.(*wire.Entry); ok {
		return &q.runs
	}
	return &q.others
}

// remove drops the first count frames of a lane, which have been sent.
func (q *queue) remove(l *lane, count int) {
	for _, w := range l.frames[:count] {
		*q.tally(w) -= w.weight
	}
	clear(l.frames[:count])
	l.frames = l.frames[count:]
}

// next returns the lane whose turn it is, or nil if no frame waits.
func (q *queue) next(turn int) *lane {
	for {
		list := &q.fresh
		if len(*list) == 0 {
			list = &q.busy
		}
		if len(*list) == 0 {
			return nil
		}
		l := (*list)[0]
		if l.credit > 0 && len(l.frames) > 0 {
			l.credit = min(l.credit, turn)
			return l
		}
		(*list)[0], *list = nil, (*list)[1:]
		if len(l.frames) == 0 && list == &q.busy {
			delete(q.lanes, l.id)
			continue
		}
		// A fresh lane that has emptied goes round once too, or a backlog could be fresh again and again.
		l.credit += turn
		q.busy = append(q.busy, l)
	}
}
