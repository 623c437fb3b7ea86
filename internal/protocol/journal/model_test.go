package journal_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/hearsay/hearsay/internal/format/seqs"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/internal/protocol/job"
	"github.com/hearsay/hearsay/internal/protocol/journal"
	"github.com/hearsay/hearsay/messages"
)

// model is what a log should be. It keeps every entry ever appended, and works the counters out from them.
type model struct {
	entries         []entry // position 1 is at index 0
	trimmed, synced int     // numbers of entries
	cut             uint64  // events trimmed from inside the first retained entry
	chains          map[*publisher]chain

	floorBorn, horizon        int64
	forgotten, floorForgotten uint64
}

type entry struct {
	kind          journal.Kind
	spans         []span
	body          []byte
	born, horizon int64
	reason        messages.GapReason
	forgotten     uint64
}

type span struct {
	p          *publisher
	from, to   uint64
	bornBefore int64
}

type chain struct {
	floor, top, synced     uint64
	born, floorBorn, topAt int64
	forked, advertised     bool
	// held are the stretches that came as events. The last, which may be empty, is still growing.
	held []seqs.Range
}

func (e entry) size() int64 { return int64(len(e.body) + 256*max(len(e.spans), 1)) }

func (e entry) count() uint64 {
	count := e.forgotten
	for _, s := range e.spans {
		count += s.to + 1 - s.from
	}
	return count
}

func totals(entries []entry) (size int64, count uint64) {
	for _, e := range entries {
		size, count = size+e.size(), count+e.count()
	}
	return size, count
}

func (m model) clone() model {
	m.entries, m.chains = slices.Clone(m.entries), maps.Clone(m.chains)
	return m
}

func (m *model) change(p *publisher, change func(*chain)) {
	c, ok := m.chains[p]
	if c.held = slices.Clone(c.held); !ok {
		c.held = []seqs.Range{{First: 1}}
	}
	change(&c)
	m.chains[p] = c
}

// jump passes over the events up to seq. A chain remembers 16 stretches before its last gap.
func (c *chain) jump(seq uint64) {
	c.held = slices.DeleteFunc(c.held, func(r seqs.Range) bool { return r.Len() == 0 })
	c.held = append(c.held[max(len(c.held)-16, 0):], seqs.Range{First: seq + 1, Last: seq})
	c.top = seq
}

func (m *model) sync(count int) {
	for ; m.synced < count; m.synced++ {
		for _, s := range m.entries[m.synced].spans {
			m.change(s.p, func(c *chain) { c.synced = s.to })
		}
	}
}

// machine drives the logs of one Disk, and their models.
type machine struct {
	owner
	now    int64
	logs   [2]*journal.Log
	models [2]model
	stored [2]model // as a restart would find them
	flight []flight // taken, and not yet stored
	reads  []func()
}

type flight struct {
	commit *journal.Commit
	models [2]model
}

func (w *machine) pick(t *rapid.T) (*journal.Log, *model) {
	i := rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "log")
	return w.logs[i], &w.models[i]
}

// born rises on the whole, though not from each call to the next.
func (w *machine) born(t *rapid.T) int64 {
	w.now += 3
	return w.now + rapid.Int64Range(0, 20).Draw(t, "born")
}

func (w *machine) appendRuns(t *rapid.T) {
	l, m := w.pick(t)
	for range rapid.IntRange(1, 3).Draw(t, "runs") {
		p := rapid.SampledFrom(publishers).Draw(t, "publisher")
		from := m.chains[p].top + 1
		run, born := p.run(from), w.born(t)
		last := rapid.Uint64Range(0, run.Last()-from).Draw(t, "short by")
		last = run.Last() - last
		l.AppendRun(l.Track(p.id, p.advert), run, last, born, w.now)
		m.change(p, func(c *chain) {
			c.top, c.born, c.topAt, c.advertised = last, max(c.born, born), w.now, true
			c.held[len(c.held)-1].Last = last
		})
		m.entries = append(m.entries, entry{kind: journal.Events, spans: []span{{p, from, last, 0}}, body: run.Bytes(), born: m.chains[p].born})
	}
}

func (w *machine) appendGap(t *rapid.T) {
	l, m := w.pick(t)
	born := w.born(t)
	e := entry{
		kind: journal.Gap, born: born, reason: messages.GapRetention,
		horizon: rapid.Int64Range(0, w.now).Draw(t, "horizon"), forgotten: rapid.Uint64Range(0, 3).Draw(t, "forgotten"),
	}
	var marks []wire.Mark
	for _, p := range publishers {
		if c, count := m.chains[p], rapid.Uint64Range(0, 4).Draw(t, "missed"); count > 0 {
			marks = append(marks, p.mark(c.top+count))
			e.spans, e.born = append(e.spans, span{p, c.top + 1, c.top + count, c.born}), max(e.born, c.born)
		}
	}
	l.AppendGap(marks, e.reason, born, e.horizon, e.forgotten)
	for _, s := range e.spans {
		m.change(s.p, func(c *chain) { c.jump(s.to); c.born = e.born })
	}
	m.entries, m.horizon, m.forgotten = append(m.entries, e), max(m.horizon, e.horizon), m.forgotten+e.forgotten
}

func (w *machine) appendFork(t *rapid.T) {
	l, m := w.pick(t)
	p, born := rapid.SampledFrom(publishers).Draw(t, "publisher"), w.born(t)
	l.AppendFork(l.Track(p.id, nil), p.fork, born)
	m.change(p, func(c *chain) { c.forked = true })
	m.entries = append(m.entries, entry{kind: journal.Fork, body: p.fork.Bytes(), born: born})
}

// trim moves the floor over some whole entries, and then perhaps into a run.
func (w *machine) trim(t *rapid.T) {
	l, m := w.pick(t)
	for whole := rapid.IntRange(0, 6).Draw(t, "entries"); whole >= 0 && m.trimmed < m.synced; whole-- {
		got, err := entryAt(l, l.First)
		same(t, "Entry's error", err, nil)
		e := m.entries[m.trimmed]
		if whole > 0 {
			l.Trim(got)
			for _, s := range e.spans {
				m.change(s.p, func(c *chain) { c.floor, c.floorBorn = s.to, e.born })
			}
			m.trimmed, m.cut, m.floorForgotten = m.trimmed+1, 0, m.floorForgotten+e.forgotten
		} else {
			if e.kind != journal.Events || e.count()-m.cut == 1 {
				return
			}
			count := rapid.Uint64Range(1, e.count()-m.cut-1).Draw(t, "events")
			l.TrimEvents(got, count)
			m.change(e.spans[0].p, func(c *chain) { c.floor, c.floorBorn = c.floor+count, e.born })
			m.cut += count
		}
		m.floorBorn = max(m.floorBorn, e.born)
	}
}

func (w *machine) skip(t *rapid.T) {
	l, m := w.pick(t)
	p := rapid.SampledFrom(publishers).Draw(t, "publisher")
	c, known := m.chains[p]
	seq, born := c.top+rapid.Uint64Range(1, 5).Draw(t, "skipped"), w.born(t)
	switch {
	case c.floor != c.top:
		horizon, count := rapid.Int64Range(0, w.now).Draw(t, "horizon"), rapid.Uint64Range(0, 3).Draw(t, "forgotten")
		l.SkipForgotten(horizon, count)
		m.horizon, m.forgotten, m.floorForgotten = max(m.horizon, horizon), m.forgotten+count, m.floorForgotten+count
		return
	case !known && rapid.Bool().Draw(t, "recall"):
		l.Recall(p.mark(seq))
		born, m.forgotten, m.floorForgotten = 0, m.forgotten-min(m.forgotten, seq), m.floorForgotten-min(m.floorForgotten, seq)
	default:
		l.Skip(p.mark(seq), born)
	}
	born = max(born, c.born)
	m.change(p, func(c *chain) { c.jump(seq); c.floor, c.synced, c.born, c.floorBorn = seq, seq, born, born })
	m.floorBorn = max(m.floorBorn, born)
}

func (w *machine) forget(t *rapid.T) {
	l, m := w.pick(t)
	keep, pressed := rapid.IntRange(0, 2).Draw(t, "keep"), rapid.Bool().Draw(t, "pressed")
	before := w.now + 30 - rapid.Int64Range(0, 60).Draw(t, "age")
	spare := rapid.IntRange(-3, len(publishers)-1).Draw(t, "spare")
	spared := func(c *journal.Chain) bool { return spare >= 0 && c.Publisher == publishers[spare].id }
	when := func(p *publisher) int64 {
		if at := p.mark(m.chains[p].top).Time; !pressed || at < before {
			return at
		}
		return m.chains[p].born
	}
	var due []*publisher
	empty := 0
	for _, got := range l.Chains { // their order breaks ties
		p := publishers[slices.IndexFunc(publishers, func(p *publisher) bool { return p.id == got.Publisher })]
		if c := m.chains[p]; c.floor == c.top {
			if empty++; !spared(got) && when(p) < before && c.born < before {
				due = append(due, p)
			}
		}
	}
	slices.SortStableFunc(due, func(a, b *publisher) int { return cmp.Compare(when(a), when(b)) })
	due = due[:min(len(due), max(empty-keep, 0))]
	gone := l.Forget(keep, spared, before, pressed)
	same(t, "chains forgotten", len(gone), len(due))
	for i, p := range due {
		same(t, "publisher forgotten", gone[i].Publisher, p.id)
		top := m.chains[p].top
		m.horizon, m.forgotten, m.floorForgotten = max(m.horizon, when(p)), m.forgotten+top, m.floorForgotten+top
		delete(m.chains, p)
	}
}

// take starts a commit, which later steps overtake.
func (w *machine) take(*rapid.T) {
	w.flight = append(w.flight, flight{w.disk.Take(), [2]model{w.models[0].clone(), w.models[1].clone()}})
}

// finish stores the oldest commit under way. Reads must be right both before and after the Disk hears of that.
func (w *machine) finish(t *rapid.T) {
	if len(w.flight) == 0 {
		w.take(t)
	}
	f := w.flight[0]
	must(w.store.Commit(f.commit.Writes))
	w.flight, w.stored = w.flight[1:], f.models
	w.check(t)
	told := map[*journal.Log]bool{}
	w.disk.Done(f.commit, func(l *journal.Log) { told[l] = true })
	for i := range w.models {
		if len(f.models[i].entries) > w.models[i].synced && !told[w.logs[i]] {
			t.Fatalf("Done did not tell of log %d", i)
		}
		w.models[i].sync(len(f.models[i].entries))
	}
	for _, row := range w.store.rows {
		if len(row.Key) < 9 {
			continue
		}
		pos, _ := binary.Uvarint(row.Value)
		if row.Key[0] == 'm' || row.Key[0] == 'r' {
			pos = binary.BigEndian.Uint64(row.Key[9:])
		} else if row.Key[0] != 'i' {
			continue
		}
		if pos <= uint64(w.stored[row.Key[8]-1].trimmed) {
			t.Fatalf("the store still has key %q of trimmed entry %d", row.Key[0], pos)
		}
	}
}

func (w *machine) flush(t *rapid.T) {
	for w.take(t); len(w.flight) > 0; {
		w.finish(t)
	}
	same(t, "Dirty", w.disk.Dirty(), false)
	same(t, "Backlog", w.disk.Backlog(), 0)
}

// crash loses all that the store does not have.
func (w *machine) crash(t *rapid.T) {
	logs, err := w.start()
	same(t, "Load's error", err, nil)
	w.flight = nil
	for i := range w.logs {
		w.logs[i] = w.disk.NewLog(uint64(i+1), topic)
		w.models[i] = w.stored[i].clone()
		w.models[i].sync(len(w.models[i].entries))
	}
	for _, l := range logs {
		w.logs[l.ID-1] = l
	}
}

func same[T comparable](t *rapid.T, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (w *machine) check(t *rapid.T) {
	same(t, "the disk's Bytes", w.disk.Bytes, w.logs[0].Bytes+w.logs[1].Bytes)
	for i, l := range w.logs {
		checkCounters(t, l, &w.models[i])
		checkChains(t, l, &w.models[i])
		w.checkReads(t, l, &w.models[i])
	}
}

func checkCounters(t *rapid.T, l *journal.Log, m *model) {
	offset, count := totals(m.entries)
	floorOffset, floorCount := totals(m.entries[:m.trimmed])
	_, syncedCount := totals(m.entries[:m.synced])
	var events uint64
	for _, e := range m.entries[m.trimmed:] {
		if e.kind == journal.Events {
			events += e.count()
		}
	}
	same(t, "Topic", l.Topic, topic)
	same(t, "First", l.First, uint64(m.trimmed+1))
	same(t, "Synced", l.Synced, uint64(m.synced+1))
	same(t, "End", l.End, uint64(len(m.entries)+1))
	same(t, "Bytes", l.Bytes, offset-floorOffset)
	same(t, "Events", l.Events, events-m.cut)
	same(t, "Offset", l.Offset, offset)
	same(t, "Count", l.Count, count)
	same(t, "FloorCount", l.FloorCount, floorCount+m.cut)
	same(t, "SyncedCount", l.SyncedCount, syncedCount)
	same(t, "FloorBorn", l.FloorBorn, m.floorBorn)
	same(t, "Horizon", l.Horizon, m.horizon)
	same(t, "Forgotten", l.Forgotten, m.forgotten)
	same(t, "FloorForgotten", l.FloorForgotten, m.floorForgotten)
}

func checkChains(t *rapid.T, l *journal.Log, m *model) {
	retired := 0
	for _, p := range publishers {
		want, known := m.chains[p]
		c := l.Chain(p.id)
		same(t, "has a chain", c != nil, known)
		same(t, "the log's Top", l.Top(p.id), want.top)
		if !known {
			continue
		}
		if want.floor == want.top {
			retired++
		}
		same(t, "is in Chains", slices.Contains(l.Chains, c), true)
		same(t, "Floor", c.Floor, p.mark(want.floor))
		same(t, "Top", c.Top, p.mark(want.top))
		same(t, "the chain's Synced", c.Synced, p.mark(want.synced))
		same(t, "Born, FloorBorn and TopAt", [3]int64{c.Born, c.FloorBorn, c.TopAt}, [3]int64{want.born, want.floorBorn, want.topAt})
		same(t, "has forked", c.Fork == p.fork.Head.Ref, want.forked)
		same(t, "has its advert", c.Advert != nil && bytes.Equal(c.Advert.Bytes(), p.advert.Bytes()), want.advertised)
		var stored seqs.Set
		for _, r := range want.held {
			if r.Last = min(r.Last, want.synced); r.Len() > 0 {
				stored = append(stored, r)
			}
		}
		if got := c.Stored(); !slices.Equal(got, stored) {
			t.Fatalf("Stored: got %v, want %v", got, stored)
		}
	}
	same(t, "chains", len(l.Chains), len(m.chains))
	same(t, "Idle", l.Idle, retired)
}

func (w *machine) checkReads(t *rapid.T, l *journal.Log, m *model) {
	// Reading at every step would hide the states in which nothing has been read.
	if l.First == l.End || rapid.IntRange(0, 3).Draw(t, "read") == 3 {
		return
	}
	for pos := l.First; pos < l.End; pos++ {
		e, err := entryAt(l, pos)
		same(t, "Entry's error", err, nil)
		checkEntry(t, e, m, pos)
		checkContent(t, l, m, e)
	}
}

func checkEntry(t *rapid.T, e *journal.Entry, m *model, pos uint64) {
	want := m.entries[pos-1]
	offset, count := totals(m.entries[:pos])
	same(t, "Pos", e.Pos, pos)
	same(t, "Kind", e.Kind, want.kind)
	same(t, "Reason", e.Reason, want.reason)
	same(t, "Born, Horizon, Size and Offset", [4]int64{e.Born, e.Horizon, e.Size, e.Offset}, [4]int64{want.born, want.horizon, want.size(), offset})
	same(t, "Count and Forgotten", [2]uint64{e.Count, e.Forgotten}, [2]uint64{count, want.forgotten})
	same(t, "spans", len(e.Spans), len(want.spans))
	for i, s := range want.spans {
		same(t, "span", e.Spans[i], journal.Span{From: max(s.from, m.chains[s.p].floor+1), To: s.p.mark(s.to), BornBefore: s.bornBefore})
	}
}

func checkContent(t *rapid.T, l *journal.Log, m *model, e *journal.Entry) {
	want := m.entries[e.Pos-1]
	for _, s := range want.spans {
		for seq := max(s.from, m.chains[s.p].floor+1); seq <= s.to; seq++ {
			pos, err := read(func() (uint64, error) { return l.Find(l.Chain(s.p.id), seq) })
			same(t, "Find's error", err, nil)
			same(t, "Find", pos, e.Pos)
		}
	}
	if e.Kind == journal.Gap {
		return
	}
	body, err := bodyOf(l, e)
	same(t, "Body's error", err, nil)
	if e.Kind == journal.Events {
		same(t, "the run is as appended", bytes.Equal(body.Run.Bytes(), want.body), true)
	} else {
		same(t, "the fork is as appended", bytes.Equal(body.Fork.Bytes(), want.body), true)
	}
}

// startRead does the slow half of a read. Later steps overtake its finish.
func (w *machine) startRead(t *rapid.T) {
	if l, _ := w.pick(t); l.First < l.End {
		e, err := l.Entry(rapid.Uint64Range(l.First, l.End-1).Draw(t, "position"))
		if err == nil && e.Kind != journal.Gap {
			_, err = l.Body(e)
		}
		if j := job.Of(err); j != nil {
			w.reads = append(w.reads, j.Do())
		}
	}
}

func (w *machine) finishReads(*rapid.T) {
	for _, finish := range w.reads {
		finish()
	}
	w.reads = nil
}

func TestLogsAgreeWithTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &machine{owner: owner{store: &store{}, cacheBytes: rapid.SampledFrom([]int64{0, 1000, 3000}).Draw(t, "cache")}}
		for i := range w.stored {
			w.stored[i].chains = map[*publisher]chain{}
		}
		w.crash(t)
		t.Repeat(map[string]func(*rapid.T){
			"":    w.check,
			"run": w.appendRuns, "more runs": w.appendRuns, "gap": w.appendGap, "fork": w.appendFork,
			"trim": w.trim, "trim more": w.trim, "skip": w.skip, "forget": w.forget,
			"start a read": w.startRead, "finish reads": w.finishReads,
			"take": w.take, "finish": w.finish, "flush": w.flush, "crash": w.crash,
			"restart": func(t *rapid.T) { w.flush(t); w.crash(t) },
		})
	})
}
