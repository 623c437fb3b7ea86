package protocol

import (
	"slices"

	"github.com/hearsay/hearsay/identity"
	"github.com/hearsay/hearsay/internal/wire"
)

// Watching neighbours cannot expose a node that passes nothing on when no other
// neighbour carries the topic. So now and then a follower asks some distant
// holder what it has, and fetches what the tree then fails to bring.

const (
	// surveyEvery is the least time between two surveys of a node, over all its topics.
	surveyEvery = 3 * second
	// A topic waits surveyPerPublisher between its own, for each publisher that the question must list.
	surveyPerPublisher = 5 * millisecond
)

// surveying is a topic's latest survey.
type surveying struct {
	surveyID uint64
	surveyAt int64
	surveys  int
	// surveyed is what the answer had that the log did not.
	surveyed   *goal
	surveyLack uint64
}

// surveyNext surveys the next followed topic in turn, if one is due.
func (n *Node) surveyNext() {
	if n.now < n.surveyAt || len(n.links) == 0 || n.Health() != nil {
		return
	}
	n.surveyAt = n.now + surveyEvery
	for range min(len(n.topics), 64) {
		n.surveyTurn = (n.surveyTurn + 1) % len(n.topics)
		if t := n.topics[n.surveyTurn]; t.listed == listedFollows && n.now >= t.surveyAt && t.survey(false) {
			return
		}
	}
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
	if t.surveyID = 0; page.Cut == nil {
		return
	}
	g := t.goalOf(page.Cut)
	g.optional = true
	// Its horizon is taken only in place of a later one that a parent already insists on.
	if !slices.ContainsFunc(t.parents, func(p *parent) bool { return p.cut != nil && p.cut.horizon >= g.horizon }) {
		g.horizon, g.forgotten = 0, 0
	}
	t.surveyed, t.surveyLack = g, t.count(t.log, t.lacking(t.log, g))
	t.touch()
}

// surveyGoal returns what the latest survey found, once the tree has had its chance to bring that.
func (t *topic) surveyGoal() *goal {
	g := t.surveyed
	pursued := t.mend != nil && t.mend.goal == g
	if g == nil || !pursued && !t.when(g.madeAt+busyPatience) {
		return nil
	}
	lack := t.count(t.log, t.lacking(t.log, g))
	if lack > 0 && (pursued || lack == t.surveyLack && !t.n.Backlogged()) {
		return g
	}
	if t.surveyed = nil; pursued {
		t.counters.Repairs++
		t.surveyAt = 0
		t.askBlockedAgain()
	}
	return nil
}

// askBlockedAgain drops the parents' cuts after a survey's fetch, since they count what the log lacked before it.
func (t *topic) askBlockedAgain() {
	for _, p := range t.parents {
		if p.cut != nil {
			p.cut = nil
			p.retry()
		}
	}
}

// surveysFirst reports whether a parent's cut must wait. A node that has only
// relayed forgets publishers whose events others still hold, and only a survey can name those.
func (t *topic) surveysFirst(g *goal) bool {
	if g.horizon <= t.log.Horizon || g.cause != wire.Skipped || t.surveyed == nil && t.when(g.madeAt+int64(t.n.cfg.GapAfter)) {
		return false
	}
	if t.when(t.surveyAt) && t.survey(true) {
		t.when(t.surveyAt)
	}
	return true
}
