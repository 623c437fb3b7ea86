package protocol

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/journal"
	"github.com/hearsay/hearsay/internal/wire"
	"github.com/hearsay/hearsay/messages"
)

const (
	// fetchTimeout is how long a node is given to answer before others are asked.
	fetchTimeout = 2 * second
	// fetchWidth is how many nodes are asked at once, after the first had nothing.
	fetchWidth = 8
	// mapQuiet is how long the map must have stood still for "nobody has it" to be believed early.
	mapQuiet = 300 * millisecond
)

// goal is a cut that a log must get past, by fetching or by a gap.
type goal struct {
	marks     []wire.Mark
	cause     wire.Cause
	born      int64
	horizon   int64
	forgotten uint64
	// optional says that nothing waits for it, so that it is dropped and not given up as a gap.
	optional bool
	madeAt   int64
}

// recovering holds the fetches in progress, one for each log.
type recovering struct {
	mend, backfill *recovery
	// backfilled says that the past has reached the main log's floor.
	backfilled bool
}

// recovery asks the topic's holders, nearest first, for what a log lacks of a goal.
type recovery struct {
	t    *topic
	log  *journal.Log
	goal *goal
	// deadline is when what is still lacking is given up.
	startedAt, deadline int64
	// left is how many events were lacking at the last look.
	left    uint64
	sources map[identity.Node]*source
	// supplier sent the last useful page, and is asked alone.
	supplier  identity.Node
	width     int
	pageBytes int
	lookAt    int64
}

type source struct {
	id       uint64
	askedAt  int64 // 0 if it has not been asked since the log last moved
	repeats  int   // of a question that has had no answer
	answered bool
	cut      *goal // what stands in its way, if it said
}

func (t *topic) goalOf(cut *wire.Cut) *goal {
	g := &goal{marks: cut.Marks, cause: cut.Cause, born: t.n.now - cut.Age, madeAt: t.n.now}
	// A horizon is not signed, so it is believed only as far back as an honest one can be, give or take clocks.
	if horizon := min(cut.Horizon, t.n.oldEnough()+int64(t.n.cfg.ForgetAfter)/2); cut.Forgotten > 0 && horizon > t.log.Horizon {
		g.horizon, g.forgotten = horizon, cut.Forgotten
	}
	for _, mark := range cut.Marks {
		g.born = max(g.born, min(mark.Time, t.n.now))
	}
	return g
}

// lacking returns the marks of g that log has not reached.
func (t *topic) lacking(log *journal.Log, g *goal) (marks []wire.Mark) {
	for _, mark := range g.marks {
		if t.lacks(log, mark.Ref()) {
			marks = append(marks, mark)
		}
	}
	return marks
}

func (t *topic) recover() {
	if t.n.Health() != nil {
		t.mend, t.backfill = nil, nil // their deadlines must not run while nothing can be stored
		return
	}
	next := cmp.Or(t.restoreGoal, t.surveyGoal())
	for _, p := range t.parents {
		switch {
		case p.cut == nil:
		case p.cut.horizon <= t.log.Horizon && len(t.lacking(t.log, p.cut)) == 0:
			p.cut = nil
			p.retry()
		case t.surveysFirst(p.cut):
		case next == nil || t.mend != nil && t.mend.goal == p.cut:
			next = p.cut
		}
	}
	t.mend = t.pursue(t.mend, t.log, next)

	next = nil
	if t.past != nil && !t.backfilled {
		if t.backfill != nil {
			next = t.backfill.goal
		} else {
			next = &goal{marks: marksOf(t.log, floorMark), cause: wire.Skipped, born: t.log.FloorBorn}
		}
		if t.backfilled = len(t.lacking(t.past, next)) == 0; t.backfilled {
			next = nil
		}
	}
	t.backfill = t.pursue(t.backfill, t.past, next)
}

func (t *topic) pursue(r *recovery, log *journal.Log, g *goal) *recovery {
	if g == nil {
		return nil
	}
	if r == nil || r.goal != g {
		now := t.n.now
		r = &recovery{t: t, log: log, goal: g, startedAt: now, deadline: now + int64(t.n.cfg.GapAfter), sources: map[identity.Node]*source{}, width: 1, pageBytes: minPageBytes}
		r.concedeForgotten()
		r.left = r.remaining()
	}
	if t.when(r.lookAt) {
		r.step()
	}
	return r
}

// concedeForgotten gives up at once what cannot be asked for, because it has no name.
func (r *recovery) concedeForgotten() {
	t, g := r.t, r.goal
	if g.horizon <= r.log.Horizon {
		return
	}
	// The named publishers get their chains first, or the new horizon would shut out their older runs.
	r.makeRoom(t.lacking(r.log, g))
	for _, mark := range t.lacking(r.log, g) {
		if len(r.log.Chains) < maxPublishers {
			r.log.Track(mark.Head.Publisher, mark.Advert)
		}
	}
	t.appendGap(r.log, nil, messages.GapRetention, g.born, g.horizon, g.forgotten)
}

func (r *recovery) step() {
	t, n := r.t, r.t.n
	r.lookAt = n.now + repairCheckEvery
	t.when(r.lookAt)
	lacking := t.lacking(r.log, r.goal)
	if len(lacking) == 0 {
		return
	}
	if left := t.count(r.log, lacking); left < r.left { // a parent is sending them, ahead of any page
		r.left, r.startedAt, r.deadline = left, n.now, n.now+int64(n.cfg.GapAfter)
	}
	nodes := n.graph.Carriers(wire.KeyOf(t.id))
	if i := slices.Index(nodes, r.supplier); i > 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	waiting, silent, unasked := 0, false, false
	for _, node := range nodes {
		if s := r.sources[node]; s != nil && s.askedAt != 0 && !s.answered {
			if silent = true; n.now-s.askedAt < fetchTimeout {
				waiting++
			} else {
				r.width = fetchWidth
			}
		}
	}
	for _, again := range []bool{false, true} { // everyone is asked once before anyone twice
		for _, node := range nodes {
			s := r.sources[node]
			if s == nil {
				s = &source{id: n.random.Uint64()}
				r.sources[node] = s
			}
			first := s.askedAt == 0
			if first == again || again && n.now-s.askedAt < fetchTimeout<<s.repeats {
				continue
			}
			if waiting >= r.width {
				unasked = unasked || first
				continue
			}
			if !first && !s.answered { // the answer may only be slow, and a second would make it slower
				s.repeats = min(s.repeats+1, 4)
			}
			s.askedAt, s.answered, silent = n.now, false, true
			waiting++
			n.sendTo(node, &wire.Fetch{Topic: t.id, ID: s.id, MaxBytes: r.pageBytes, Ranges: r.ranges(lacking)}, s.repeats > 0 || r.goal.optional)
		}
	}
	// The map may still be filling in, unless it has stood still or enough time has passed.
	mapKnown := n.now-n.graphAt > mapQuiet && !n.graphStale || n.now-r.startedAt > fetchTimeout
	// A node that is reachable and has yet to answer gets longer: it may be sending a large event on a slow path.
	late := n.now >= r.deadline && (!silent && !unasked || n.now >= r.startedAt+3*int64(n.cfg.GapAfter))
	switch {
	case r.goal.optional && (late || !silent && !unasked):
		if t.surveyed = nil; r.supplier != (identity.Node{}) {
			t.askBlockedAgain()
		}
		t.touch()
	case !r.goal.optional && (late || !silent && !unasked && mapKnown):
		r.concede(lacking, nodes, late)
	}
}

func (r *recovery) ranges(lacking []wire.Mark) []wire.Range {
	ranges := make([]wire.Range, len(lacking))
	for i, mark := range lacking {
		ranges[i] = wire.Range{Publisher: mark.Head.Publisher, After: r.log.Top(mark.Head.Publisher), Until: mark.Seq}
	}
	return ranges
}

// concede gives up the fewest events that let some node go on supplying. If they
// were only skipped, somebody out of reach may have them, so it waits until it is late.
func (r *recovery) concede(lacking []wire.Mark, nodes []identity.Node, late bool) {
	t := r.t
	best, cause, born := lacking, r.goal.cause, r.goal.born
	for _, node := range nodes {
		if g := r.sources[node].cut; g != nil {
			marks := intersect(t.lacking(r.log, g), lacking)
			if count := t.count(r.log, marks); count > 0 && (count < t.count(r.log, best) || count == t.count(r.log, best) && cause == wire.Skipped) {
				best, cause, born = marks, g.cause, min(g.born, r.goal.born)
			}
		}
	}
	if cause == wire.Skipped && !late {
		return
	}
	if !r.makeRoom(best) {
		t.n.refusals.OverLimit++
		return
	}
	reason := messages.GapUnavailable
	if cause == wire.Retention {
		reason = messages.GapRetention
	}
	t.appendGap(r.log, best, reason, born, 0, 0)
	r.moved()
}

// makeRoom reports whether the log can track every publisher of marks. It forgets none of them to that end.
func (r *recovery) makeRoom(marks []wire.Mark) bool {
	spare, newcomers := map[*journal.Chain]bool{}, 0
	for _, mark := range marks {
		if c := r.log.Chain(mark.Head.Publisher); c != nil {
			spare[c] = true
		} else {
			newcomers++
		}
	}
	return r.log == r.t.past || r.t.roomForPublishers(newcomers, spare)
}

// intersect returns the lower of the marks that a and b both have. Of two closed cuts, that too is closed.
func intersect(a, b []wire.Mark) (marks []wire.Mark) {
	others := make(map[identity.Engine]wire.Mark, len(b))
	for _, mark := range b {
		others[mark.Head.Publisher] = mark
	}
	for _, mark := range a {
		if other, ok := others[mark.Head.Publisher]; ok {
			if other.Seq < mark.Seq {
				mark = other
			}
			marks = append(marks, mark)
		}
	}
	return marks
}

// count returns how many events lie between log and marks.
func (t *topic) count(log *journal.Log, marks []wire.Mark) (count uint64) {
	for _, mark := range marks {
		count = min(count+mark.Seq-log.Top(mark.Head.Publisher), 1<<63)
	}
	return count
}

func (r *recovery) remaining() uint64 { return r.t.count(r.log, r.t.lacking(r.log, r.goal)) }

// moved makes every answer stale.
func (r *recovery) moved() {
	for _, s := range r.sources {
		*s = source{id: s.id}
	}
	r.startedAt, r.lookAt, r.left = r.t.n.now, 0, r.remaining()
	r.t.touch()
}

func (r *recovery) onPage(from identity.Node, page *wire.Page) {
	if r == nil || r.sources[from] == nil || r.sources[from].id != page.ID {
		return
	}
	t, s, before := r.t, r.sources[from], r.remaining()
	for _, e := range page.Entries {
		t.accept(r.log, e, from)
	}
	if r.remaining() < before { // runs that were not asked for buy their sender no time
		if took := t.n.now - s.askedAt; s.repeats > 0 || took > fetchTimeout/2 {
			r.pageBytes = max(r.pageBytes/2, minPageBytes)
		} else if took < fetchTimeout/8 {
			r.pageBytes = min(4*r.pageBytes, maxPageBytes)
		}
		r.supplier, r.width, r.deadline = from, 1, t.n.now+int64(t.n.cfg.GapAfter)
		r.moved()
		return
	}
	if len(page.Entries) > 0 && len(t.lacking(r.log, r.goal)) > 0 && s.askedAt != 0 {
		return // it answers an earlier question, or is no use; either way its time runs on
	}
	if s.answered, s.repeats, s.cut = s.askedAt != 0, 0, nil; page.Cut != nil {
		s.cut = t.goalOf(page.Cut)
	}
	r.width, r.lookAt = fetchWidth, 0
	t.touch()
}
