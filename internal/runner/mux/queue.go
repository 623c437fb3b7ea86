package mux

import (
	"github.com/hearsay/hearsay/internal/format/wire"
)

// queue holds the frames that wait for a link, and says whose turn it is. Each lane gets
// one turn's credit in a round. One that was idle may spend it at once, ahead of those with a backlog.
type queue struct {
	lanes map[wire.Lane]*lane
	// round has every lane, in the order of their turns, and early those that may go ahead.
	round, early []*lane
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
	early  bool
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
		q.lanes[id], q.round = l, append(q.round, l)
	}
	if len(l.frames) == 0 && !l.early {
		l.early, q.early = true, append(q.early, l)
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
	for ; len(q.early) > 0; q.early = q.early[1:] {
		if l := q.early[0]; l.canSend(turn) {
			return l
		}
		q.early[0].early, q.early[0] = false, nil
	}
	for len(q.round) > 0 {
		l := q.round[0]
		if l.canSend(turn) {
			return l
		}
		q.round[0], q.round = nil, q.round[1:]
		if len(l.frames) == 0 {
			delete(q.lanes, l.id)
		} else {
			l.credit, q.round = l.credit+turn, append(q.round, l)
		}
	}
	return nil
}

func (l *lane) canSend(turn int) bool {
	l.credit = min(l.credit, turn)
	return l.credit > 0 && len(l.frames) > 0
}
