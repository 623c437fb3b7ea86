package protocol

import (
	"cmp"
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/format/wire"
	"github.com/hearsay/hearsay/messages"
)

// Watching neighbours cannot expose a node that passes nothing on when no other
// neighbour carries the topic. So now and then a follower asks some distant
// holder what it has, and fetches what the tree then fails to bring.

const (
	// surveyEvery is the least time between two surveys of a node, over all its topics.
	surveyEvery = 3 * second
	// After one that found nothing, a node waits surveyBackoff times as long as it had been quiet, up to idleSurveyEvery.
	surveyBackoff   = 7
	idleSurveyEvery = 600 * second
	// arrivingPatience is how long word of a run on its way can put off a survey, and then fetching what it found.
	arrivingPatience = 600 * second
	// A topic waits surveyPerPublisher between its own, for each publisher that the question must list.
	surveyPerPublisher = 5 * millisecond
)

// surveying is a topic's latest survey.
type surveying struct {
	surveyID uint64
	surveyAt int64
	surveys  int
	// putOffAt is when the next was first put off, or 0.
	putOffAt int64
	// surveyed is what the answer had that the log did not.
	surveyed     *goal
	surveyLack   uint64
	surveySearch *search
}

// surveyor spaces out a node's surveys.
type surveyor struct {
	turn int
	// askedAt is that of the last survey, and clearAt that of the last one that found nothing.
	askedAt, clearAt int64
	// activeAt is when a run last came, or the map changed.
	activeAt int64
}

// due reports whether it is time for a survey. A quiet node makes ever fewer, so that its links can be quiet too.
func (s *surveyor) due(now int64) bool {
	return now-s.askedAt >= surveyEvery && now-s.clearAt >= min(surveyBackoff*max(s.clearAt-s.activeAt, 0), idleSurveyEvery)
}

// surveyNext surveys the next followed topic in turn, if one is due.
func (n *Node) surveyNext() {
	s := &n.surveyor
	if !s.due(n.now) || len(n.links) == 0 || n.Health() != nil {
		return
	}
	s.askedAt = n.now
	for range min(len(n.topics), 64) {
		s.turn = (s.turn + 1) % len(n.topics)
		t := n.topics[s.turn]
		if t.listed == listedFollows && n.now >= t.surveyAt && !t.putsOffSurvey() && t.survey(false) {
			return
		}
	}
}

// putsOffSurvey reports whether a backlog is coming, over a link that a survey would slow.
// That is only a parent's word, so it does not hold for ever.
func (t *topic) putsOffSurvey() bool {
	now := t.n.now
	t.putOffAt = cmp.Or(t.putOffAt, now)
	if now-max(t.arrivingAt, t.suppliedAt) >= surveyEvery || now-t.putOffAt >= arrivingPatience {
		t.putOffAt = 0
	}
	return t.putOffAt != 0
}

// survey asks one holder that is not already heard from: any, or when urgent each in turn, nearest first.
func (t *topic) survey(urgent bool) (asked bool) {
	n := t.n
	holders := slices.DeleteFunc(n.graph.Carriers(wire.KeyOf(t.id)), func(node identity.Node) bool {
		return slices.ContainsFunc(t.parents, func(p *parent) bool { return p.link.peer == node })
	})
	if len(holders) == 0 || t.surveyed != nil {
		return false
	}
	to := holders[n.random.IntN(len(holders))]
	t.surveyID, t.surveyAt = n.random.Uint64()|1, n.now+surveyPerPublisher*int64(len(t.log.Chains))
	if urgent {
		to, t.surveyAt = holders[t.surveys%len(holders)], n.now+fetchTimeout/2
		t.surveys++
	}
	fetch := &wire.Fetch{Topic: t.id, ID: t.surveyID, Probe: true, Open: true, Horizon: t.log.Horizon, Forgotten: t.log.Forgotten}
	for _, c := range t.log.Chains {
		fetch.Ranges = append(fetch.Ranges, wire.Range{Publisher: c.Publisher, After: c.Top.Seq, Until: never, Time: c.Top.Time})
	}
	n.sendTo(to, fetch, !urgent)
	return true
}

func (t *topic) onSurveyAnswer(page *wire.Page) {
	t.surveyID = 0
	if page.Cut == nil {
		t.n.surveyor.clearAt = t.n.now
		return
	}
	g := t.goalOf(page.Cut)
	g.optional = true
	// Its horizon is taken only in place of a later one that a parent already insists on.
	if !slices.ContainsFunc(t.parents, func(p *parent) bool { return p.cut != nil && p.cut.horizon >= g.horizon }) {
		g.horizon, g.forgotten = 0, 0
	}
	t.surveyed, t.surveyLack = g, countUpTo(t.log, t.lacking(t.log, g))
	t.touch()
}

// fetchSurveyed fetches what the latest survey found, once the tree and the topic's other search have had their chance to bring it.
func (t *topic) fetchSurveyed() {
	g := t.surveyed
	if g == nil {
		return
	}
	if t.surveySearch == nil {
		if !t.when(max(g.madeAt, min(t.arrivingAt, g.madeAt+arrivingPatience)) + busyPatience) {
			return
		}
		lack := countUpTo(t.log, t.lacking(t.log, g))
		if lack == 0 || lack != t.surveyLack || t.n.Backlogged() || t.search != nil && !t.search.exhausted {
			t.endSurvey()
			return
		}
		t.giveUpForgotten(g)
		t.surveySearch = t.newSearch(t.log, g)
	}
	s := t.surveySearch
	s.look()
	if s.left == 0 {
		t.counters.Repairs++
		t.surveyAt = 0
	}
	if s.left == 0 || s.exhausted {
		t.endSurvey()
	}
}

// endSurvey drops what the latest survey found. If some of it was fetched, it drops the
// parents' cuts too, since they count what the log lacked before.
func (t *topic) endSurvey() {
	fetched := t.surveySearch != nil && (t.surveySearch.supplier != nil || t.surveySearch.left == 0)
	t.surveyed, t.surveySearch = nil, nil
	t.touch()
	for _, p := range t.parents {
		if fetched && p.cut != nil {
			p.cut = nil
			p.retry()
		}
	}
}

// yieldSurvey stops fetching what a survey found, if the tree has just brought some of it after all.
func (t *topic) yieldSurvey(run *messages.Run) {
	if t.surveySearch != nil && t.surveyed.seqOf(run.Publisher()) >= run.First() {
		t.endSurvey()
	}
}

// surveysFirst reports whether a parent's cut must wait. A node that has only
// relayed forgets publishers whose events others still hold, and only a survey can name those.
func (t *topic) surveysFirst(g *goal) bool {
	if g.horizon <= t.log.Horizon || g.cause != wire.Skipped || t.surveyed == nil && t.when(g.madeAt+min(cmp.Or(int64(t.n.cfg.GapAfter), defaultGapAfter), defaultGapAfter)) {
		return false
	}
	if t.when(t.surveyAt) && t.survey(true) {
		t.when(t.surveyAt)
	}
	return true
}
